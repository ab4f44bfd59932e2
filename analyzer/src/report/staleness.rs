//! Whether a profile is still fit to optimize today's code with, and if not, why.

use std::cmp::Reverse;

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use profmill_layout::Flags;
use serde::Serialize;

use super::loss::hot_threshold;
use super::{Grouping, Label, Ranking, share};
use crate::binary::{Binary, SectionName};
use crate::counters::profile::{Function, Profile};
use crate::error::Result;
use crate::symbols::name::Name;
use crate::symbols::name_section;
use crate::words::count;

/// An edit changes a function or two. When this many change, and they are most of the hot ones,
/// the build has changed.
const MANY_CHANGED: usize = 3;

/// How much of a profile a compiler would still use. It looks a function up by its exact
/// name and hash, so clones are not folded here.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Match {
    /// The part of the hot counts that is in functions that still match.
    pub matched_share: f64,
    /// How many functions have a hot counter.
    pub hot_functions: usize,
    /// How many of those no longer match.
    pub stale_functions: usize,
    /// The hottest of those.
    pub stale: Vec<Stale>,
    /// What most likely made them stale, a sentence for each cause.
    pub causes: Vec<String>,
}

/// A hot function whose counts would be ignored.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Stale {
    /// Its name.
    #[serde(flatten)]
    pub label: Label,
    /// Its part of the hot counts.
    pub share: f64,
    /// Why.
    pub reason: Staleness,
}

/// Why a function's counts would be ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Staleness {
    /// Its control flow has changed.
    Changed,
    /// No function has its name.
    Missing,
    /// It is static, and today's function of that name was compiled under another path.
    OtherPath,
    /// No function has its name, and the profile is of binaries that were not given.
    OtherBinary,
    /// One side has front-end instrumentation, and the other IR.
    OtherKind,
}

/// Holds a profile against today's code: its instrumented binaries, or any profile of those that
/// is not sparse.
pub struct Matcher<'a> {
    profile: &'a Profile,
    /// With their hot counts, hottest first.
    hot: Vec<(&'a Function, u128)>,
    hot_names: HashSet<u64>,
    /// Today's hashes of those names.
    hashes: HashMap<u64, Vec<u64>>,
    /// Today's static functions that have a hot one's symbol, under whatever path.
    statics: HashMap<&'a [u8], Option<Name>>,
    /// How many binaries today's code is.
    binaries: usize,
    is_of_other_kind: bool,
}

impl<'a> Matcher<'a> {
    /// Finds the hot functions of `profile`.
    ///
    /// # Errors
    ///
    /// It has no counts.
    pub fn new(profile: &'a Profile) -> Result<Self> {
        let ranking = Ranking::new(profile, Grouping { fold_clones: false, ..Grouping::default() });
        let threshold = hot_threshold(&ranking, "the profile")?;
        let with_hot_counts = |record: &'a Function| {
            let hot = record.counts().iter().filter(|&&count| count >= threshold);
            (record, hot.map(|&count| u128::from(count)).sum::<u128>())
        };
        let mut hot =
            ranking.records().map(with_hot_counts).filter(|&(_, counts)| counts > 0).collect_vec();
        hot.sort_by_key(|&(_, counts)| Reverse(counts));
        Ok(Self {
            profile,
            hot_names: hot.iter().map(|(record, _)| record.name.md5()).collect(),
            statics: hot
                .iter()
                .filter_map(|(record, _)| Some((split(&record.name)?.1, None)))
                .collect(),
            hot,
            hashes: HashMap::default(),
            binaries: 0,
            is_of_other_kind: false,
        })
    }

    /// Adds the functions of a profile to today's code.
    pub fn add_profile(&mut self, today: &Profile) {
        let hashes = today.functions.iter().map(|function| (function.name.md5(), function.hash));
        self.add(hashes, Some(today.flags), today.binary_ids.len().max(1));
        self.add_names(today.functions.iter().map(|function| &function.name));
    }

    /// Adds the functions of an executable or a library to today's code.
    ///
    /// # Errors
    ///
    /// It is damaged, or has no profile records.
    pub fn add_binary(&mut self, bytes: &[u8]) -> Result<()> {
        let mut binary = Binary::parse(bytes)?;
        self.add(binary.hashes_of(&self.hot_names)?.into_iter(), binary.profile_flags(), 1);
        for section in binary
            .all(SectionName::NAMES)?
            .into_iter()
            .filter(|_| !binary.is_windows())
            .collect_vec()
        {
            if self.lacks_statics() {
                self.add_names(name_section::decode(section, &mut binary.1)?.iter());
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        hashes: impl Iterator<Item = (u64, u64)>,
        flags: Option<Flags>,
        binaries: usize,
    ) {
        for (name, hash) in hashes.filter(|(name, _)| self.hot_names.contains(name)) {
            self.hashes.entry(name).or_default().push(hash);
        }
        self.is_of_other_kind |=
            flags.is_some_and(|flags| flags.has(Flags::IR) != self.profile.flags.has(Flags::IR));
        self.binaries += binaries;
    }

    /// Looking through all of today's names is slow, and of no use unless one is missing.
    fn lacks_statics(&self) -> bool {
        let mut missing =
            self.hot.iter().filter(|(record, _)| !self.hashes.contains_key(&record.name.md5()));
        missing.any(|(record, _)| split(&record.name).is_some())
    }

    fn add_names<'n>(&mut self, names: impl Iterator<Item = &'n Name>) {
        for name in names.take(if self.lacks_statics() { usize::MAX } else { 0 }) {
            // A namesake that the profile has too is another function, and has not moved.
            if let Some(today) = split(name).and_then(|(_, symbol)| self.statics.get_mut(symbol))
                && !self.hot_names.contains(&name.md5())
            {
                today.get_or_insert_with(|| name.clone());
            }
        }
    }

    /// The verdict, with up to `limit` stale functions.
    pub fn finish(self, limit: usize) -> Match {
        let stale = self
            .hot
            .iter()
            .filter_map(|&(record, counts)| Some((record, counts, self.staleness(record)?)));
        let stale = stale.collect_vec();
        let all: u128 = self.hot.iter().map(|&(_, counts)| counts).sum();
        let row = |&(record, counts, reason): &(&Function, u128, Staleness)| Stale {
            label: Label::new(record.name.as_bytes()),
            share: share(counts, all),
            reason,
        };
        let by_reason = stale.iter().map(|&(record, _, reason)| (reason, record)).into_group_map();
        let reasons = stale.iter().map(|&(.., reason)| reason).unique();
        Match {
            matched_share: share(
                all - stale.iter().map(|&(_, counts, _)| counts).sum::<u128>(),
                all,
            ),
            hot_functions: self.hot.len(),
            stale_functions: stale.len(),
            stale: stale.iter().take(limit).map(row).collect(),
            causes: reasons.filter_map(|reason| self.cause(reason, &by_reason[&reason])).collect(),
        }
    }

    fn staleness(&self, record: &Function) -> Option<Staleness> {
        Some(match self.hashes.get(&record.name.md5()) {
            Some(hashes) if hashes.contains(&record.hash) => return None,
            _ if self.is_of_other_kind => Staleness::OtherKind,
            Some(_) => Staleness::Changed,
            None if self.moved_to(record).is_some() => Staleness::OtherPath,
            None if self.profile.binary_ids.len() > self.binaries => Staleness::OtherBinary,
            None => Staleness::Missing,
        })
    }

    /// The path in the name of a static function, in the profile and today.
    fn moved_to<'s>(&'s self, record: &'s Function) -> Option<[&'s [u8]; 2]> {
        let (old, symbol) = split(&record.name)?;
        Some([old, split(self.statics.get(symbol)?.as_ref()?)?.0])
    }

    fn cause(&self, reason: Staleness, functions: &[&Function]) -> Option<String> {
        let (number, these) = (functions.len(), count(functions.len(), "hot function"));
        Some(match reason {
            Staleness::OtherKind => {
                let [own, today] = if self.profile.flags.has(Flags::IR) {
                    ["IR", "front-end"]
                } else {
                    ["front-end", "IR"]
                };
                format!(
                    "The profile is of {own} instrumentation, and today's code has {today}. Build it as for the profile."
                )
            }
            Staleness::OtherPath => {
                let [old, new] = self.moved_to(functions[0])?.map(|path| path.as_bstr());
                format!(
                    "The name of a static function includes its path as the compiler was given it, and that of {these} \
                     has changed, as from {old:?} to {new:?}. Compile with the same paths, relative ones for example."
                )
            }
            Staleness::OtherBinary => format!(
                "The profile is of {} binaries and today's code of {}, so {these} may be in a library that was not given.",
                self.profile.binary_ids.len(),
                self.binaries
            ),
            Staleness::Changed if number >= MANY_CHANGED && 2 * number > self.hot.len() => format!(
                "{these} of {} have other control flow, which is more than an edit explains. \
                 Today's code is probably built with other flags, or by another compiler.",
                self.hot.len()
            ),
            Staleness::Changed | Staleness::Missing => return None,
        })
    }
}

/// The path and the symbol of a static function, which is `PATH;SYMBOL` or `PATH:SYMBOL`.
fn split(name: &Name) -> Option<(&[u8], &[u8])> {
    name.as_bytes().rsplit_once_str(";").or_else(|| name.as_bytes().rsplit_once_str(":"))
}
