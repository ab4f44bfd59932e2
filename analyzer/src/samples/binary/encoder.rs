//! Encodes the parts that both formats have.

use std::collections::BTreeSet;
use std::io;

use bstr::ByteSlice;
use foldhash::HashMap;

use crate::samples::context::{self, Frame};
use crate::samples::summary::SampleSummary;
use crate::samples::{Body, Location, Samples, Symbol, Target, model};

/// The tables of a file, by which its bodies name functions.
pub(super) struct Encoder<'a> {
    /// In order.
    pub names: Vec<&'a [u8]>,
    places: HashMap<&'a [u8], u64>,
    /// In order, each caller before its callees, as a compiler needs to find them.
    pub contexts: Vec<Vec<Frame<'a>>>,
    context_places: HashMap<&'a [u8], u64>,
    pub has_vtables: bool,
}

#[inline]
pub(super) fn number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

pub(super) fn location(out: &mut Vec<u8>, location: Location) {
    number(out, location.line.into());
    number(out, location.discriminator.into());
}

pub(super) fn strings<'a>(
    out: &mut Vec<u8>,
    names: impl Iterator<Item = &'a [u8]>,
) -> io::Result<()> {
    for name in names {
        if name.contains(&0) {
            let problem = format!("the binary formats cannot hold the name {:?}", name.as_bstr());
            return Err(io::Error::other(problem));
        }
        out.extend_from_slice(name);
        out.push(0);
    }
    Ok(())
}

pub(super) fn summary(out: &mut Vec<u8>, samples: &Samples) {
    let summary = SampleSummary::of(samples);
    let totals =
        [summary.total, summary.max_count, summary.max_head, summary.lines, summary.functions];
    let cutoffs =
        summary.cutoffs.iter().flat_map(|it| [it.share.into(), it.min_count, it.counters]);
    let numbers = totals.into_iter().chain([summary.cutoffs.len() as u64]).chain(cutoffs);
    numbers.for_each(|value| number(out, value));
}

impl<'a> Encoder<'a> {
    pub fn new(samples: &'a Samples) -> io::Result<Self> {
        let (mut places, mut contexts, mut has_vtables) =
            (HashMap::default(), BTreeSet::new(), false);
        for function in &samples.functions {
            let mut add = |name: &'a [u8]| _ = places.insert(name, 0);
            if function.symbol.is_context() {
                let frames = context::frames(&function.symbol).ok_or_else(|| {
                    io::Error::other(format!(
                        "{:?} is no calling context",
                        function.symbol.name.as_bstr()
                    ))
                })?;
                frames.iter().for_each(|frame| add(frame.function));
                contexts.insert((frames, &function.symbol.name[..]));
            } else {
                add(&function.symbol.name);
            }
            function.visit(&mut |body| {
                has_vtables |= !body.vtables.is_empty();
                body.targets
                    .iter()
                    .chain(&body.vtables)
                    .for_each(|target| add(&target.symbol.name));
                body.inlined.iter().for_each(|call| add(&call.body.symbol.name));
            });
        }
        let mut names = Vec::from_iter(places.keys().copied());
        names.sort_unstable();
        places.extend(names.iter().copied().zip(0..));
        let context_places = contexts.iter().map(|&(_, name)| name).zip(0..).collect();
        let contexts = contexts.into_iter().map(|(frames, _)| frames).collect();
        Ok(Self { names, places, contexts, context_places, has_vtables })
    }

    pub fn place(&self, name: &[u8]) -> u64 {
        self.places[name]
    }

    /// The number by which the file knows an outermost function.
    pub fn outer_place(&self, symbol: &Symbol) -> u64 {
        if symbol.is_context() {
            self.context_places[&symbol.name[..]]
        } else {
            self.place(&symbol.name)
        }
    }

    pub fn function(&self, out: &mut Vec<u8>, function: &Body) {
        number(out, function.head);
        number(out, self.outer_place(&function.symbol));
        self.body(out, function);
    }

    fn body(&self, out: &mut Vec<u8>, body: &Body) {
        number(out, body.total);
        number(out, body.lines.len() as u64);
        for line in &body.lines {
            location(out, line.location);
            number(out, line.count);
            self.targets(out, model::at(&body.targets, line.location));
        }
        number(out, body.inlined.len() as u64);
        for call in &body.inlined {
            location(out, call.location);
            number(out, self.place(&call.body.symbol.name));
            self.body(out, &call.body);
        }
        if self.has_vtables {
            let calls = body.vtables.chunk_by(|a, b| a.location == b.location);
            number(out, calls.clone().count() as u64);
            for vtables in calls {
                location(out, vtables[0].location);
                self.targets(out, vtables);
            }
        }
    }

    fn targets(&self, out: &mut Vec<u8>, targets: &[Target]) {
        number(out, targets.len() as u64);
        for target in targets {
            number(out, self.place(&target.symbol.name));
            number(out, target.count);
        }
    }
}
