use std::io::{self, Write};

use bstr::ByteSlice;

use super::text_read::counted;
use super::{Body, Location, Samples, Target, model};
use crate::support::lines::{check_name, decimal, guard_start, is_passed_over};
use crate::support::print::put;

pub(super) fn write(samples: &Samples, out: &mut impl Write) -> io::Result<()> {
    let functions = samples.by_total();
    guard_start(out, |head| write_functions(&functions, head))?;
    write_functions(&functions, out)
}

fn write_functions(functions: &[&Body], out: &mut impl Write) -> io::Result<()> {
    for function in functions {
        check_name(&function.symbol.name, is_passed_over(&function.symbol.name))?;
        put!(out, function.symbol.name[..], ":", function.total, ":", function.head, "\n");
        write_body(function, 1, out)?;
    }
    Ok(())
}

fn indent(depth: usize, out: &mut impl Write) -> io::Result<()> {
    (0..depth).try_for_each(|_| out.write_all(b" "))
}

fn start_line(depth: usize, location: Location, out: &mut impl Write) -> io::Result<()> {
    indent(depth, out)?;
    put!(out, u32::from(location.line));
    if location.discriminator != 0 {
        put!(out, ".", location.discriminator);
    }
    out.write_all(b": ")
}

/// A target ends at its first word that ends in `:COUNT`.
fn write_target(target: &Target, out: &mut impl Write) -> io::Result<()> {
    let name = &target.symbol.name[..];
    let mut word_start = 0;
    let ends_early = memchr::memchr_iter(b' ', name)
        .any(|end| counted(&name[std::mem::replace(&mut word_start, end)..end]).is_some());
    check_name(name, ends_early)?;
    put!(out, name, ":", target.count);
    Ok(())
}

fn write_vtables(
    body: &Body,
    depth: usize,
    location: Location,
    out: &mut impl Write,
) -> io::Result<()> {
    let vtables = model::at(&body.vtables, location);
    if !vtables.is_empty() {
        start_line(depth, location, out)?;
        put!(out, "vtables ");
        for vtable in vtables {
            write_target(vtable, out)?;
            put!(out, " ");
        }
        put!(out, "\n");
    }
    Ok(())
}

fn write_body(body: &Body, depth: usize, out: &mut impl Write) -> io::Result<()> {
    for line in &body.lines {
        start_line(depth, line.location, out)?;
        put!(out, line.count);
        for target in body.targets_at(line.location) {
            put!(out, " ");
            write_target(target, out)?;
        }
        put!(out, "\n");
        write_vtables(body, depth, line.location, out)?;
    }
    for call in &body.inlined {
        let name = &call.body.symbol.name[..];
        let starts_another_line = |(word, _)| word == b"vtables" || decimal(word).is_some();
        check_name(name, name.split_once_str(" ").is_some_and(starts_another_line))?;
        start_line(depth, call.location, out)?;
        put!(out, name, ":", call.body.total, "\n");
        write_body(&call.body, depth + 1, out)?;
    }
    for vtables in body.vtables.chunk_by(|a, b| a.location == b.location) {
        let location = vtables[0].location;
        if body.lines.binary_search_by_key(&location, |line| line.location).is_err() {
            write_vtables(body, depth, location, out)?;
        }
    }
    if let Some(checksum) = body.checksum {
        indent(depth, out)?;
        put!(out, "!CFGChecksum: ", checksum, "\n");
    }
    if body.attributes != 0 {
        indent(depth, out)?;
        put!(out, "!Attributes: ", body.attributes, "\n");
    }
    Ok(())
}
