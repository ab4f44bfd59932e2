//! The call tree in the formats of other tools.

use std::io::{self, Write};

use itertools::Itertools;
use serde::{Serialize, Serializer};

use super::tree::CallTree;
use crate::limits::MAX_FOLDED_STACK_DEPTH;
use crate::support::print::put;

impl CallTree {
    /// Whether [`Self::write_folded`] has to cut some stacks short.
    pub fn is_too_deep_for_folded_stacks(&self) -> bool {
        self.nodes.iter().any(|node| node.depth >= MAX_FOLDED_STACK_DEPTH)
    }

    /// Writes `main;f;g NANOSECONDS` for each node, as `flamegraph.pl` and its like read. A stack
    /// of [`MAX_FOLDED_STACK_DEPTH`] functions has the time of all that are deeper.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn write_folded(&self, out: &mut impl Write) -> io::Result<()> {
        // The format has no escapes.
        let names = self.functions.iter().map(|it| it.label.demangled.replace(';', ":"));
        let names = names.collect_vec();
        let (mut stack, mut ends) = (String::new(), Vec::new());
        for node in self.nodes.iter().filter(|node| node.depth < MAX_FOLDED_STACK_DEPTH) {
            ends.truncate(node.depth as usize);
            stack.truncate(ends.last().copied().unwrap_or(0));
            stack.extend([if node.depth == 0 { "" } else { ";" }, &names[node.function as usize]]);
            ends.push(stack.len());
            let is_cut = node.depth + 1 == MAX_FOLDED_STACK_DEPTH;
            put!(out, stack, " ", if is_cut { node.total_ns } else { node.figures.self_ns }, "\n");
        }
        Ok(())
    }

    /// What serializes as a file for speedscope. Each node is opened and closed once, so the
    /// file's size does not depend on the tree's depth.
    pub fn speedscope(&self) -> impl Serialize {
        let frames = self.functions.iter().map(|function| SpeedscopeFrame {
            name: &function.label.demangled,
            file: &self.binaries[function.binary as usize].path,
        });
        let profile = Evented {
            r#type: "evented",
            name: "All threads",
            unit: "nanoseconds",
            start_value: 0,
            end_value: self.total_ns,
            events: Events(self),
        };
        Speedscope {
            schema: "https://www.speedscope.app/file-format-schema.json",
            exporter: "profmill",
            shared: SpeedscopeFrames { frames: frames.collect() },
            profiles: [profile],
        }
    }
}

#[derive(Serialize)]
struct Speedscope<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    exporter: &'static str,
    shared: SpeedscopeFrames<'a>,
    profiles: [Evented<'a>; 1],
}

#[derive(Serialize)]
struct SpeedscopeFrames<'a> {
    frames: Vec<SpeedscopeFrame<'a>>,
}

#[derive(Serialize)]
struct SpeedscopeFrame<'a> {
    name: &'a str,
    file: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Evented<'a> {
    r#type: &'static str,
    name: &'static str,
    unit: &'static str,
    start_value: u64,
    end_value: u64,
    events: Events<'a>,
}

#[derive(Serialize)]
struct SpeedscopeEvent {
    r#type: char,
    frame: u32,
    at: u64,
}

struct Events<'a>(&'a CallTree);

impl Serialize for Events<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut nodes = self.0.nodes.iter().peekable();
        let (mut open, mut at) = (Vec::new(), 0u64);
        serializer.collect_seq(std::iter::from_fn(|| {
            if let Some(node) = nodes.next_if(|node| node.depth as usize == open.len()) {
                open.push(node);
                return Some(SpeedscopeEvent { r#type: 'O', frame: node.function, at });
            }
            let node = open.pop()?;
            at = at.saturating_add(node.figures.self_ns);
            Some(SpeedscopeEvent { r#type: 'C', frame: node.function, at })
        }))
    }
}
