//! Adds up timer files, and writes their sum as one.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ops::AddAssign;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use itertools::Itertools;
use profmill_layout::times::{
    Binary, Body, Header, NO_PARENT, Names, Path, VERSION, VERSION_WITH_NAMES,
};
use serde::Serialize;

use super::forest::{places, preorder, translate};
use super::read::{StoredBinary, TimerBody, check_path_count};
use crate::account::format::Format;
use crate::binary::build_id::BuildId;
use crate::error::Result;
use crate::support::inflation::Inflation;
use crate::support::short_sort::ShortSort;

use crate::account::fate::{Counted, Fate};
use crate::account::kind::Kind;

/// What was measured of a function, on one path or on all. Sums stop at the largest `u64`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Figures {
    /// How often it was called.
    pub calls: u64,
    /// The time in it and not in the timed functions that it called.
    pub self_ns: u64,
    /// Calls below it that the runtime had no room to tell apart. Their time is in `self_ns`.
    #[serde(rename = "folded_calls")]
    pub pathless_calls: u64,
}

impl AddAssign for Figures {
    fn add_assign(&mut self, more: Self) {
        self.calls = self.calls.saturating_add(more.calls);
        self.self_ns = self.self_ns.saturating_add(more.self_ns);
        self.pathless_calls = self.pathless_calls.saturating_add(more.pathless_calls);
    }
}

/// Which call a [`Path`] stands for, without its figures.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Step {
    pub parent: u32,
    pub binary: u32,
    pub offset: u64,
}

/// What the files say of a binary besides its ID.
#[derive(Clone, Default)]
pub(super) struct KnownBinary {
    /// Where it was loaded from: of several places, the first in order.
    pub path: Vec<u8>,
    /// See [`Names`].
    names: Vec<u8>,
}

impl KnownBinary {
    /// The name of the function at `offset`, if this is a JIT's code.
    pub fn name(&self, offset: u64) -> Option<&[u8]> {
        let (before, rest) =
            self.names.split_at_checked(usize::try_from(offset).ok()?.checked_sub(1)?)?;
        before.last().is_none_or(|&byte| byte == 0).then_some(())?;
        CStr::from_bytes_until_nul(rest).ok().map(CStr::to_bytes)
    }
}

/// The sum of any number of timer files, from any programs.
#[derive(Clone, Default)]
pub struct Times {
    pub(super) binaries: IndexMap<BuildId, KnownBinary, RandomState>,
    /// A parent comes before its children.
    pub(super) paths: IndexMap<Step, Figures, RandomState>,
}

impl Times {
    /// Adds a file that is not compressed `weight` times: all of it or none.
    /// The builds of its fate are the programs that ran, and its total is their nanoseconds.
    pub fn add(&mut self, plain: &[u8], weight: u64) -> Fate {
        self.add_within(plain, weight, &mut Inflation::of(plain)).unwrap_or_else(Fate::Rejected)
    }

    pub(crate) fn add_within(
        &mut self,
        plain: &[u8],
        weight: u64,
        inflation: &mut Inflation,
    ) -> Result<Fate> {
        let (known, parts) = (self.paths.len(), TimerBody::read_all(plain, inflation)?);
        let more: usize = parts.iter().map(|part| part.paths().len()).sum();
        if more == 0 {
            return Ok(Fate::Empty);
        }
        check_path_count(self.paths.len() + more)?;
        self.paths.reserve(more.saturating_sub(self.paths.len()));
        let version = parts.iter().map(|part| part.version).max().unwrap_or(VERSION);
        let mut counted = Counted::new(Format::Times, version as u32, Some(Kind::Timers));
        parts.iter().for_each(|part| self.add_part(part, weight, &mut counted));
        inflation.kept += ((self.paths.len() - known) * size_of::<(Step, Figures)>()) as u64;
        let binaries = parts.iter().flat_map(|part| &part.binaries);
        inflation.kept += binaries.map(|binary| binary.names.len() as u64).sum::<u64>();
        counted.builds = counted.builds.into_iter().unique().collect();
        Ok(Fate::Merged(counted))
    }

    fn add_part(&mut self, part: &TimerBody, weight: u64, counted: &mut Counted) {
        let binaries = part.binaries.iter().map(|binary| self.binary(binary)).collect_vec();
        let mut added = Vec::with_capacity(part.paths().len());
        for path in part.paths() {
            let step = Step {
                parent: translate(&added, path.parent),
                binary: binaries[path.binary as usize],
                offset: path.offset,
            };
            let figures = Figures {
                calls: path.calls.saturating_mul(weight),
                self_ns: path.self_ns.saturating_mul(weight),
                pathless_calls: path.pathless_calls.saturating_mul(weight),
            };
            if step.parent == NO_PARENT {
                counted.builds.push(self.id(step.binary).clone());
            }
            counted.total += u128::from(figures.self_ns);
            // Runs of one program mostly list their paths in one order, and guessing saves a hash.
            let next = added.last().map_or(0, |last| last + 1);
            added.push(match self.paths.get_index_mut(next as usize) {
                Some((known, sum)) if *known == step => {
                    *sum += figures;
                    next
                }
                _ => self.add_path(step, figures),
            });
        }
    }

    fn binary(&mut self, &StoredBinary { id, path, names }: &StoredBinary) -> u32 {
        let entry = self.binaries.entry(BuildId::new(id));
        let index = entry.index();
        let known = entry.or_insert_with(|| KnownBinary { path: path.to_vec(), names: Vec::new() });
        if path < known.path.as_slice() {
            known.path = path.to_vec();
        }
        if names > known.names.as_slice() {
            known.names = names.to_vec();
        }
        index as u32
    }

    fn add_path(&mut self, step: Step, figures: Figures) -> u32 {
        let entry = self.paths.entry(step);
        let index = entry.index();
        *entry.or_default() += figures;
        index as u32
    }

    /// Takes out the runs of `earlier`, which this sum has too.
    pub fn subtract(&mut self, earlier: &Self) {
        let binaries =
            earlier.binaries.keys().map(|id| self.binaries.get_index_of(id)).collect_vec();
        let mut found: Vec<Option<u32>> = Vec::with_capacity(earlier.paths.len());
        for (step, old) in &earlier.paths {
            let mut subtract = || {
                let parent = found.get(step.parent as usize).copied().unwrap_or(Some(NO_PARENT))?;
                let step = Step { parent, binary: binaries[step.binary as usize]? as u32, ..*step };
                let (index, _, figures) = self.paths.get_full_mut(&step)?;
                figures.calls = figures.calls.saturating_sub(old.calls);
                figures.self_ns = figures.self_ns.saturating_sub(old.self_ns);
                figures.pathless_calls = figures.pathless_calls.saturating_sub(old.pathless_calls);
                Some(index as u32)
            };
            let index = subtract();
            found.push(index);
        }
    }

    pub(super) fn id(&self, binary: u32) -> &BuildId {
        self.binaries.get_index(binary as usize).expect("a known binary").0
    }

    /// Whether nothing was added.
    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// The programs and libraries that it names, each with the path that it was loaded from.
    pub fn binaries(&self) -> impl Iterator<Item = (&BuildId, &[u8])> {
        self.binaries.iter().map(|(id, known)| (id, known.path.as_slice()))
    }

    /// Whether all of its figures are zero.
    pub fn is_blank(&self) -> bool {
        self.paths.values().all(|figures| *figures == Figures::default())
    }

    /// How many processes ran.
    pub fn runs(&self) -> u64 {
        let programs = self.paths.iter().filter(|(step, _)| step.parent == NO_PARENT);
        programs.fold(0, |runs, (_, figures)| runs.saturating_add(figures.calls))
    }

    /// The times of each program, with those of the libraries that it called.
    pub fn by_program(&self) -> BTreeMap<BuildId, Self> {
        let mut programs: Vec<(BuildId, Self)> = Vec::new();
        // The program of each path, and its index there.
        let mut moved: Vec<(usize, u32)> = Vec::with_capacity(self.paths.len());
        for (step, &figures) in &self.paths {
            let (id, known) = (self.id(step.binary), &self.binaries[step.binary as usize]);
            let (program, parent) = moved.get(step.parent as usize).copied().unwrap_or_else(|| {
                programs.push((id.clone(), Self::default()));
                (programs.len() - 1, NO_PARENT)
            });
            let times = &mut programs[program].1;
            // A JIT's code is a program, so its names are copied once.
            let names = if parent == NO_PARENT { &known.names[..] } else { &[] };
            let binary =
                times.binary(&StoredBinary { id: id.as_bytes(), path: &known.path, names });
            let step = Step { parent, binary, ..*step };
            moved.push((program, times.add_path(step, figures)));
        }
        programs.into_iter().collect()
    }

    /// The indices of the binaries, by ID.
    pub(super) fn binaries_in_order(&self) -> Vec<u32> {
        let mut order = Vec::from_iter(0..self.binaries.len() as u32);
        order.short_sort_by_key(|&binary| self.id(binary));
        order
    }

    /// The sum as a timer file. The order in which files were added does not show in it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let binary_places = places(&self.binaries_in_order());
        let parents = self.paths.keys().map(|step| step.parent).collect_vec();
        let order = preorder(&parents, |path| {
            let step = self.paths.keys()[path as usize];
            (binary_places[step.binary as usize], step.offset)
        });
        self.encode(order)
    }

    /// As [`Self::to_bytes`] but much faster, with the paths in the order in which they were added.
    pub fn to_unsorted_bytes(&self) -> Vec<u8> {
        self.encode(Vec::from_iter(0..self.paths.len() as u32))
    }

    /// `order` has the index of each path, after that of its parent.
    fn encode(&self, order: Vec<u32>) -> Vec<u8> {
        let binaries = self.binaries_in_order();
        let (binary_places, path_places) = (places(&binaries), places(&order));
        let mut out = vec![0; Header::SIZE];
        out.extend(Body { binaries: binaries.len() as u32, paths: order.len() as u32 }.encode());
        for &binary in &binaries {
            let (id, path) = (self.id(binary).as_bytes(), &self.binaries[binary as usize].path);
            out.extend(Binary { id_size: id.len() as u32, path_size: path.len() as u32 }.encode());
            out.extend(id.iter().chain(path));
        }
        out.reserve(order.len() * Path::SIZE);
        for path in order {
            let step = self.paths.keys()[path as usize];
            let Figures { calls, self_ns, pathless_calls } = self.paths[path as usize];
            let parent = translate(&path_places, step.parent);
            let (binary, offset) = (binary_places[step.binary as usize], step.offset);
            out.extend(Path { parent, binary, offset, calls, self_ns, pathless_calls }.encode());
        }
        let mut version = VERSION;
        if self.binaries.values().any(|known| !known.names.is_empty()) {
            version = VERSION_WITH_NAMES;
            for names in binaries.iter().map(|&binary| &self.binaries[binary as usize].names) {
                out.extend(Names { size: names.len() as u32 }.encode());
                out.extend(names);
            }
        }
        let header = Header { version, ..Header::new(Header::SIZE, out.len() - Header::SIZE) };
        out[..Header::SIZE].copy_from_slice(&header.encode());
        out
    }
}
