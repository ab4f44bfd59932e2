//! A sample profile in the words of `llvm-profdata show --sample`, or in the shape of its JSON.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;

use super::context::{bare, leaf};
use super::{Body, Location, Samples, Symbol, model};
use crate::support::print::put;
use crate::symbols::name::md5;

/// The hottest first, or only those named `only`.
fn selected<'a>(samples: &'a Samples, only: Option<&'a str>) -> impl Iterator<Item = &'a Body> {
    let hashed = only
        .filter(|_| samples.notes.has_md5_names)
        .map(|name| Symbol::of_md5(md5(name.as_bytes())));
    samples.by_total().into_iter().filter(move |function| {
        only.is_none_or(|name| name.as_bytes() == bare(&function.symbol))
            || hashed.as_ref() == Some(&function.symbol)
    })
}

/// Prints every function, or those whose name is `only`. `out` should be buffered.
///
/// # Errors
///
/// `out` fails.
pub fn show(samples: &Samples, only: Option<&str>, out: &mut impl Write) -> io::Result<()> {
    selected(samples, only).try_for_each(|function| {
        put!(out, "Function: ", bare(&function.symbol), ": ");
        show_body(function, "", out)
    })
}

fn show_body(body: &Body, indent: &str, out: &mut impl Write) -> io::Result<()> {
    if let Some(checksum @ 1..) = body.checksum {
        put!(out, "CFG checksum ", checksum, "\n");
    }
    put!(out, body.total, ", ", body.head, ", ", body.lines.len(), " sampled lines\n", indent);
    if body.lines.is_empty() {
        put!(out, "No samples collected in the function's body\n");
    } else {
        put!(out, "Samples collected in the function's body {\n");
        for line in &body.lines {
            write!(out, "{indent}  {}: {}", line.location, line.count)?;
            for (index, target) in body.targets_at(line.location).into_iter().enumerate() {
                put!(
                    out,
                    if index == 0 { ", calls: " } else { " " },
                    target.symbol.name[..],
                    ":",
                    target.count
                );
            }
            put!(out, "\n");
            show_vtables(body, line.location, indent, out)?;
        }
        put!(out, indent, "}\n");
    }
    if body.inlined.is_empty() {
        put!(out, indent, "No inlined callsites in this function\n");
        return Ok(());
    }
    put!(out, indent, "Samples collected in inlined callsites {\n");
    for calls in body.inlined.chunk_by(|a, b| a.location == b.location) {
        for call in calls {
            write!(out, "{indent}  {}: inlined callee: ", call.location)?;
            put!(out, call.body.symbol.name[..], ": ");
            show_body(&call.body, &format!("{indent}    "), out)?;
        }
        show_vtables(body, calls[0].location, indent, out)?;
    }
    put!(out, indent, "}\n");
    Ok(())
}

fn show_vtables(
    body: &Body,
    location: Location,
    indent: &str,
    out: &mut impl Write,
) -> io::Result<()> {
    let vtables = model::at(&body.vtables, location);
    if !vtables.is_empty() {
        write!(out, "{indent}  {location}: vtables: ")?;
        for vtable in vtables {
            put!(out, vtable.symbol.name[..], ":", vtable.count, " ");
        }
        put!(out, "\n");
    }
    Ok(())
}

/// The functions of a sample profile, to serialize.
#[derive(Serialize)]
pub struct SamplesJson<'a>(Vec<BodyJson<'a>>);

#[derive(Serialize)]
struct BodyJson<'a> {
    name: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<Cow<'a, str>>,
    total: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    head: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    body: Vec<PlaceJson<'a, u64>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    callsites: Vec<PlaceJson<'a, [BodyJson<'a>; 1]>>,
}

#[derive(Serialize)]
struct PlaceJson<'a, Samples> {
    line: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    discriminator: Option<u32>,
    samples: Samples,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    calls: Vec<CallJson<'a>>,
}

#[derive(Serialize)]
struct CallJson<'a> {
    function: Cow<'a, str>,
    samples: u64,
}

impl<'a> SamplesJson<'a> {
    /// Every function, or those whose name is `only`.
    pub fn new(samples: &'a Samples, only: Option<&'a str>) -> Self {
        Self(
            selected(samples, only)
                .map(|function| BodyJson { head: Some(function.head), ..BodyJson::new(function) })
                .collect(),
        )
    }
}

impl<'a> BodyJson<'a> {
    fn new(body: &'a Body) -> Self {
        let lines = body.lines.iter().map(|line| {
            let targets = body.targets_at(line.location).into_iter();
            let calls = targets.map(|target| CallJson {
                function: String::from_utf8_lossy(&target.symbol.name),
                samples: target.count,
            });
            PlaceJson::new(line.location, line.count, calls.collect())
        });
        let stack = bare(&body.symbol);
        Self {
            name: String::from_utf8_lossy(leaf(&body.symbol)),
            context: body.symbol.is_context().then(|| String::from_utf8_lossy(stack)),
            file: body.symbol.file.as_deref().map(String::from_utf8_lossy),
            total: body.total,
            head: None,
            body: lines.collect(),
            callsites: body
                .inlined
                .iter()
                .map(|call| PlaceJson::new(call.location, [Self::new(&call.body)], Vec::new()))
                .collect(),
        }
    }
}

impl<'a, Samples> PlaceJson<'a, Samples> {
    fn new(location: Location, samples: Samples, calls: Vec<CallJson<'a>>) -> Self {
        let Location { line, discriminator } = location;
        Self { line, discriminator: (discriminator != 0).then_some(discriminator), samples, calls }
    }
}
