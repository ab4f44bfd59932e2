use std::borrow::Cow;
use std::cmp::{Ordering, Reverse};
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use bstr::ByteSlice;
use profmill_layout::{Flags, ValueKind};

use super::SampleFormat;
use crate::clones::Origin;
use crate::limits::MAX_COUNT;
use crate::name::{Name, md5};
use crate::profile::{Extras, Function, Profile};
use crate::values::SiteValue;

/// A sample profile. Every list in it is sorted and has no repeats.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Samples {
    /// By name.
    pub functions: Vec<Body>,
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

    pub(super) fn is_context(&self) -> bool {
        self.name.starts_with(b"[") && self.name.ends_with(b"]")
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

    /// Gives every clone its parent's name, so that [`Self::normalize`] adds them.
    pub(super) fn fold_clones(&mut self) {
        self.visit_mut(&mut |body| {
            if fold(&mut body.symbol) {
                body.head = 0;
            }
            body.targets.iter_mut().for_each(|target| _ = fold(&mut target.symbol));
            // A piece that was inlined back into its parent is simply more of the parent's lines.
            let (own_name, checksum) = (body.symbol.name.clone(), body.checksum);
            let is_own_piece = |call: &mut Inlined| {
                Origin::of(&call.body.symbol.name) == Origin { parent: &own_name, is_piece: true }
                    && call.body.checksum == checksum
            };
            for mut piece in body.inlined.extract_if(.., is_own_piece).collect::<Vec<_>>() {
                piece.body.fold_clones();
                body.absorb(&mut Self { total: 0, ..piece.body });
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

/// Takes the clone suffixes off `symbol`, and tells whether it named a split-off piece.
fn fold(symbol: &mut Symbol) -> bool {
    if !symbol.is_context() {
        let Origin { parent, is_piece } = Origin::of(&symbol.name);
        if parent.len() < symbol.name.len() {
            symbol.name = parent.into();
        }
        return is_piece;
    }
    let stack = &symbol.name[1..symbol.name.len() - 1];
    let (callers, leaf) = stack.rsplit_once_str(" @ ").unwrap_or((b"", stack));
    let mut folded = b"[".to_vec();
    for frame in callers.split_str(" @ ").filter(|frame| !frame.is_empty()) {
        let (name, location) = frame.split_at(frame.rfind_byte(b':').unwrap_or(frame.len()));
        folded.extend([Origin::of(name).parent, location, b" @ "].concat());
    }
    let Origin { parent, is_piece } = Origin::of(leaf);
    symbol.name = [&folded, parent, b"]"].concat().into();
    is_piece
}

impl Samples {
    pub(super) fn normalize(&mut self) {
        sum_equal(&mut self.functions, |a, b| a.key().cmp(&b.key()), Body::absorb);
        self.functions.iter_mut().for_each(Body::normalize);
    }

    pub(super) fn any_body(&self, test: impl Fn(&Body) -> bool) -> bool {
        let mut found = false;
        self.functions.iter().for_each(|function| function.visit(&mut |body| found |= test(body)));
        found
    }

    /// These samples without what `format` has no room for.
    pub(super) fn coarsened(&self, format: SampleFormat) -> Cow<'_, Self> {
        let keeps_files = format == SampleFormat::Gcc3;
        let discriminator_mask =
            if format == SampleFormat::Text { u32::MAX } else { u16::MAX.into() };
        let too_fine = |body: &Body| {
            let mut locations = body
                .lines
                .iter()
                .map(|line| line.location)
                .chain(body.inlined.iter().map(|call| call.location));
            let has_files = body.symbol.file.is_some()
                || body.targets.iter().any(|target| target.symbol.file.is_some());
            has_files && !keeps_files
                || locations.any(|location| location.discriminator > discriminator_mask)
        };
        if !self.any_body(too_fine) {
            return Cow::Borrowed(self);
        }
        let mut samples = self.clone();
        for function in &mut samples.functions {
            function.visit_mut(&mut |body| {
                body.symbol.file.take_if(|_| !keeps_files);
                for target in &mut body.targets {
                    target.symbol.file.take_if(|_| !keeps_files);
                    target.location.discriminator &= discriminator_mask;
                }
                body.lines
                    .iter_mut()
                    .for_each(|line| line.location.discriminator &= discriminator_mask);
                body.inlined
                    .iter_mut()
                    .for_each(|call| call.location.discriminator &= discriminator_mask);
            });
        }
        samples.normalize();
        Cow::Owned(samples)
    }

    /// Hottest first, as LLVM lists them.
    pub(super) fn by_total(&self) -> Vec<&Body> {
        let mut functions: Vec<&Body> = self.functions.iter().collect();
        functions.sort_by_key(|function| Reverse(function.total));
        functions
    }

    /// These samples in the form that [`report`](crate::report) takes: each function has its total
    /// as its one counter, and all its call targets at one site. It is of no use to a compiler.
    pub fn to_profile(&self) -> Profile {
        let full_name = |symbol: &Symbol| match &symbol.file {
            Some(file) => [file, &b";"[..], &symbol.name].concat(),
            None => symbol.name.to_vec(),
        };
        let mut targets = BTreeSet::new();
        let function = |function: &Body| {
            let mut extras = Extras::default();
            let sites = &mut extras.sites[ValueKind::CallTarget as usize];
            function.visit(&mut |body| {
                for target in &body.targets {
                    let name = full_name(&target.symbol);
                    sites.count = 1;
                    sites.values.push(SiteValue {
                        site: 0,
                        value: md5(&name),
                        count: target.count,
                    });
                    targets.insert(name);
                }
            });
            let counters = vec![function.total.min(MAX_COUNT)];
            Function {
                name: Name::new(full_name(&function.symbol)),
                hash: 0,
                counters,
                extras: extras.boxed(),
            }
        };
        let functions = self.functions.iter().map(function).collect();
        // The IR flag says what is true here too: counter 0 is not the number of calls.
        Profile {
            flags: Flags::IR,
            functions,
            other_names: targets.into_iter().map(Name::new).collect(),
            ..Profile::default()
        }
    }
}
