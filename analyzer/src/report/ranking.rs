use std::cmp::Reverse;

use foldhash::HashMap;
use profmill_layout::Flags;

use crate::counters::profile::{Function, Profile};
use crate::support::pool::prelude::*;
use crate::symbols::clones::Origin;
use crate::symbols::name::md5;

/// Which records make up a row of a report.
#[derive(Clone, Copy, Debug)]
pub struct Grouping {
    /// Count each clone as its parent.
    pub fold_clones: bool,
    /// Take an IR profile's context-sensitive records. They are taken anyway if it has no others.
    pub context_sensitive: bool,
}

impl Default for Grouping {
    fn default() -> Self {
        Self { fold_clones: true, context_sensitive: false }
    }
}

/// A profile's functions as people think of them, hottest first.
pub struct Ranking<'a> {
    /// The profile.
    pub(crate) profile: &'a Profile,
    /// How the groups were made.
    pub(crate) grouping: Grouping,
    /// By falling counts, then by name. Those that never ran keep the profile's order.
    pub(crate) groups: Vec<Group<'a>>,
    /// The counts of all groups.
    pub(crate) total: u128,
}

/// One function: every record of its name, and of its clones.
pub(crate) struct Group<'a> {
    /// Its name, without clone suffixes if those are folded.
    pub name: &'a [u8],
    /// The MD5 of `name`, by which to find it in another ranking.
    pub key: u64,
    /// The sum of its records' counters.
    pub counts: u128,
    /// In the profile's order.
    pub records: Vec<&'a Function>,
}

impl<'a> Ranking<'a> {
    /// Ranks the functions of a merged or indexed profile.
    pub fn new(profile: &'a Profile, grouping: Grouping) -> Self {
        let context_sensitive = grouping.context_sensitive || profile.pass(false).next().is_none();
        let in_pass = || profile.pass(context_sensitive);
        let parent = |function: &'a Function| {
            let parent = Origin::of_if(grouping.fold_clones, function.name.as_bytes()).parent;
            (parent.len() < function.name.as_bytes().len()).then(|| (parent, md5(parent)))
        };
        // Namesakes are neighbours, so only the few groups with clones need looking up.
        let mut with_clones: HashMap<u64, Option<usize>> =
            in_pass().filter_map(parent).map(|(_, key)| (key, None)).collect();
        let mut groups: Vec<Group> = Vec::with_capacity(profile.functions.len());
        for function in in_pass() {
            let as_clone = if with_clones.is_empty() { None } else { parent(function) };
            let (name, key) = as_clone.unwrap_or((function.name.as_bytes(), function.name.md5()));
            let slot = match with_clones.get_mut(&key) {
                Some(slot) => *slot.get_or_insert(groups.len()),
                None => {
                    groups.len() - usize::from(groups.last().is_some_and(|last| last.key == key))
                }
            };
            if slot == groups.len() {
                groups.push(Group { name, key, counts: 0, records: Vec::with_capacity(1) });
            }
            groups[slot].counts += function.total();
            groups[slot].records.push(function);
        }
        // Those that never ran go to the end, in their order.
        let mut first_unrun = groups.len();
        for index in (0..groups.len()).rev() {
            if groups[index].counts == 0 {
                first_unrun -= 1;
                groups.swap(index, first_unrun);
            }
        }
        let ran = &mut groups[..first_unrun];
        ran.par_sort_unstable_by_key(|group| (Reverse(group.counts), group.name));
        let total = ran.iter().map(|group| group.counts).sum();
        Self { profile, grouping, groups, total }
    }

    /// Whether counter 0 counts calls. IR instrumentation puts it on any edge unless told
    /// otherwise, and a single-byte counter counts runs.
    pub fn knows_calls(&self) -> bool {
        let flags = self.profile.flags;
        !flags.has(Flags::SINGLE_BYTE) && (!flags.has(Flags::IR) || flags.has(Flags::ENTRY_FIRST))
    }

    /// How often the function of `group` was called, if the profile says.
    pub(crate) fn calls(&self, group: &Group) -> Option<u64> {
        let is_piece = |record: &Function| {
            Origin::of_if(self.grouping.fold_clones, record.name.as_bytes()).is_piece
        };
        let entries = group
            .records
            .iter()
            .filter(|record| !is_piece(record))
            .filter_map(|record| record.counts().first());
        self.knows_calls().then(|| entries.copied().fold(0, u64::saturating_add))
    }

    /// The part of all counts that `group` has.
    pub(crate) fn share(&self, group: &Group) -> f64 {
        super::share(group.counts, self.total)
    }

    /// The records of all groups.
    pub(crate) fn records(&self) -> impl Iterator<Item = &'a Function> {
        self.groups.iter().flat_map(|group| group.records.iter().copied())
    }

    pub(super) fn by_key(&self) -> HashMap<u64, &Group<'a>> {
        self.groups.iter().map(|group| (group.key, group)).collect()
    }
}

impl Group<'_> {
    /// Its largest counter.
    pub fn max_count(&self) -> u64 {
        self.records.iter().flat_map(|record| record.counts()).copied().max().unwrap_or(0)
    }
}
