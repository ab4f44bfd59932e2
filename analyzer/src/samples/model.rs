use std::cmp::{Ordering, Reverse};
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use crate::account::kind::SampleKind;
use crate::support::short_sort::ShortSort;

/// A sample profile. Every list in it is sorted and has no repeats.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Samples {
    /// By name.
    pub functions: Vec<Body>,
    /// What it says of itself.
    pub notes: Notes,
}

/// What LLVM's extensible format says of a profile as a whole. No other format has room for it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notes {
    /// Each name is the MD5 of the real one, in decimal.
    pub has_md5_names: bool,
    /// Some of the names behind those have a `.__uniq.` suffix, which a compiler must then keep.
    pub has_unique_suffixes: bool,
    /// It is of shared code, so a function without samples need not be cold.
    pub is_partial: bool,
    /// Its discriminators are flow-sensitive.
    pub is_flow_sensitive: bool,
    /// Its attributes say which calls to inline.
    pub is_pre_inlined: bool,
    /// All functions of the sampled binary. One that is here and has no samples is cold.
    pub symbol_list: BTreeSet<Arc<[u8]>>,
}

/// A function's name. In a context-sensitive profile it is a call stack, `[main:3 @ parse]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol {
    /// Mangled.
    pub name: Arc<[u8]>,
    /// Its source file, which tells static namesakes apart.
    pub file: Option<Arc<[u8]>>,
}

/// A place in a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// Lines since the function's first.
    pub line: u16,
    /// Tells apart the blocks on one line.
    pub discriminator: u32,
}

/// The samples of a function, or of one inlined copy of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Body {
    /// Whose they are.
    pub symbol: Symbol,
    /// All samples, with those of inlined calls.
    pub total: u64,
    /// Samples of its entry. Zero for an inlined copy.
    pub head: u64,
    /// When it was first sampled, or zero.
    pub timestamp: u64,
    /// The hash of its control flow, if locations are pseudo-probes and not lines.
    pub checksum: Option<u64>,
    /// LLVM's notes on inlining a context.
    pub attributes: u32,
    /// Its own samples.
    pub lines: Vec<Line>,
    /// The functions that its lines called.
    pub targets: Vec<Target>,
    /// The vtables that its virtual calls went through.
    pub vtables: Vec<Target>,
    /// The calls that were inlined into it.
    pub inlined: Vec<Inlined>,
}

/// The samples at one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    /// Where.
    pub location: Location,
    /// How many.
    pub count: u64,
}

/// How often a call went to one function, or through one vtable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// Where the call is.
    pub location: Location,
    /// Where it went.
    pub symbol: Symbol,
    /// How often.
    pub count: u64,
}

/// An inlined call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inlined {
    /// Where the call was.
    pub location: Location,
    /// The samples of the callee there.
    pub body: Body,
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.discriminator {
            0 => write!(formatter, "{}", self.line),
            discriminator => write!(formatter, "{}.{discriminator}", self.line),
        }
    }
}

impl Symbol {
    pub(super) fn new(name: &[u8]) -> Self {
        Self { name: name.into(), file: None }
    }

    pub(super) fn of_md5(md5: u64) -> Self {
        Self::new(itoa::Buffer::new().format(md5).as_bytes())
    }

    /// Whether it names a whole chain of calls, as in a context-sensitive profile.
    pub fn is_context(&self) -> bool {
        self.name.starts_with(b"[") && self.name.ends_with(b"]")
    }
}

impl Notes {
    /// Those of the sum of two profiles. One whole profile shows what is cold, so the sum is
    /// partial only if both are.
    pub(super) fn add(&mut self, other: Self) {
        self.has_unique_suffixes |= other.has_unique_suffixes;
        self.is_partial &= other.is_partial;
        self.is_flow_sensitive |= other.is_flow_sensitive;
        self.is_pre_inlined |= other.is_pre_inlined;
        self.symbol_list.extend(other.symbol_list);
    }

    /// Those that change what a compiler does, by name.
    pub(crate) fn names(&self) -> Vec<&'static str> {
        let notes = [
            (!self.symbol_list.is_empty(), "symbol list"),
            (self.is_partial, "mark as a partial profile"),
            (self.is_flow_sensitive, "mark for flow-sensitive discriminators"),
            (self.has_md5_names, "mark for MD5 names"),
        ];
        notes.into_iter().filter_map(|(applies, name)| applies.then_some(name)).collect()
    }
}

/// Sorts `items`, and adds each to the first of its equals.
fn sum_equal<T>(
    items: &mut Vec<T>,
    order: impl Fn(&T, &T) -> Ordering,
    mut add: impl FnMut(&mut T, &mut T),
) {
    if items.is_sorted_by(|a, b| order(a, b).is_lt()) {
        return;
    }
    items.sort_by(&order);
    items.dedup_by(|repeat, first| {
        let equal = order(first, repeat).is_eq();
        if equal {
            add(first, repeat);
        }
        equal
    });
}

impl Body {
    /// Bodies with different checksums number their probes differently, so they stay apart.
    pub(super) fn key(&self) -> (&Symbol, Option<u64>) {
        (&self.symbol, self.checksum)
    }

    /// Takes over the samples of `other`, leaving the lists for [`Self::normalize`].
    pub(super) fn absorb(&mut self, other: &mut Self) {
        self.total = self.total.saturating_add(other.total);
        self.head = self.head.saturating_add(other.head);
        self.timestamp = [self.timestamp, other.timestamp]
            .into_iter()
            .filter(|&time| time != 0)
            .min()
            .unwrap_or(0);
        self.attributes |= other.attributes;
        self.lines.append(&mut other.lines);
        self.targets.append(&mut other.targets);
        self.vtables.append(&mut other.vtables);
        self.inlined.append(&mut other.inlined);
    }

    /// Sorts every list and adds up its repeats.
    pub(super) fn normalize(&mut self) {
        sum_equal(
            &mut self.lines,
            |a, b| a.location.cmp(&b.location),
            |sum, line| sum.count = sum.count.saturating_add(line.count),
        );
        for targets in [&mut self.targets, &mut self.vtables] {
            let order =
                |a: &Target, b: &Target| (a.location, &a.symbol).cmp(&(b.location, &b.symbol));
            sum_equal(targets, order, |sum, target| {
                sum.count = sum.count.saturating_add(target.count)
            });
        }
        let order =
            |a: &Inlined, b: &Inlined| (a.location, a.body.key()).cmp(&(b.location, b.body.key()));
        sum_equal(&mut self.inlined, order, |sum, call| sum.body.absorb(&mut call.body));
        self.inlined.iter_mut().for_each(|call| call.body.normalize());
    }

    /// How many bodies, lines and targets it has, at all depths.
    pub(super) fn entries(&self) -> usize {
        let inlined: usize = self.inlined.iter().map(|call| call.body.entries()).sum();
        1 + self.lines.len() + self.targets.len() + self.vtables.len() + inlined
    }

    /// Calls `visit` on this body, then on each that is inlined into it at any depth.
    pub(super) fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.inlined.iter().for_each(|call| call.body.visit(visit));
    }

    pub(super) fn visit_mut(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        self.inlined.iter_mut().for_each(|call| call.body.visit_mut(visit));
    }

    pub(super) fn scale(&mut self, weight: u64) {
        self.visit_mut(&mut |body| {
            let lines = body.lines.iter_mut().map(|line| &mut line.count);
            let targets =
                body.targets.iter_mut().chain(&mut body.vtables).map(|target| &mut target.count);
            for count in [&mut body.total, &mut body.head].into_iter().chain(lines).chain(targets) {
                *count = count.saturating_mul(weight);
            }
        });
    }

    /// The targets at `location`, commonest first.
    pub(super) fn targets_at(&self, location: Location) -> Vec<&Target> {
        let mut targets: Vec<&Target> = at(&self.targets, location).iter().collect();
        targets.sort_by_key(|target| Reverse(target.count));
        targets
    }
}

/// Those of the sorted `targets` that are at `location`.
pub(super) fn at(targets: &[Target], location: Location) -> &[Target] {
    let rest = &targets[targets.partition_point(|target| target.location < location)..];
    &rest[..rest.partition_point(|target| target.location == location)]
}

impl Samples {
    /// How it locates and names its samples, whatever format it was in.
    pub(super) fn kind(&self) -> SampleKind {
        let first = self.functions.first();
        SampleKind {
            context_sensitive: first.is_some_and(|function| function.symbol.is_context()),
            pseudo_probes: first.is_some_and(|function| function.checksum.is_some()),
            md5_names: self.notes.has_md5_names,
            for_gcc: false,
        }
    }

    pub(super) fn normalize(&mut self) {
        sum_equal(&mut self.functions, |a, b| a.key().cmp(&b.key()), Body::absorb);
        self.functions.iter_mut().for_each(Body::normalize);
    }

    pub(super) fn any_body(&self, test: impl Fn(&Body) -> bool) -> bool {
        let mut found = false;
        self.functions.iter().for_each(|function| function.visit(&mut |body| found |= test(body)));
        found
    }

    /// Hottest first, as LLVM lists them.
    pub(super) fn by_total(&self) -> Vec<&Body> {
        let mut functions: Vec<&Body> = self.functions.iter().collect();
        functions.short_sort_by_key(|function| Reverse(function.total));
        functions
    }
}
