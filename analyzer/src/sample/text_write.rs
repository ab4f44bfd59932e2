use std::io::{self, Write};

use super::{Body, Location, Samples, model};
use crate::print::put;

pub(super) fn write(samples: &Samples, out: &mut impl Write) -> io::Result<()> {
    let misread = |name: &[u8]| {
        name.first().is_none_or(|first| b"# ".contains(first))
            || memchr::memchr2(b'\n', b'\r', name).is_some()
    };
    if samples.any_body(|body| {
        misread(&body.symbol.name) || body.targets.iter().any(|target| misread(&target.symbol.name))
    }) {
        return Err(io::Error::other(
            "the text format cannot hold a name that is empty, starts with # or a space, or has a line break",
        ));
    }
    for function in samples.by_total() {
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
            put!(out, vtable.symbol.name[..], ":", vtable.count, " ");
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
            put!(out, " ", target.symbol.name[..], ":", target.count);
        }
        put!(out, "\n");
        write_vtables(body, depth, line.location, out)?;
    }
    for call in &body.inlined {
        start_line(depth, call.location, out)?;
        put!(out, call.body.symbol.name[..], ":", call.body.total, "\n");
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
