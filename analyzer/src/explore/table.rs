//! The table of functions. Every order is sorted once, so a query only filters. Demangling all
//! names can take longer than the merge, so the first rows do not wait for it.

use std::cell::{OnceCell, RefCell};

use itertools::Either;
use serde::{Deserialize, Serialize};

use super::scopes::{Scopes, Scoping, segments};
use super::search::NameSearch;
use super::{Explorer, Page};
use crate::report::{Group, Uniformity, clamped, share};
use crate::symbols::demangle::Demangled;

/// How many names one step of [`Explorer::prepare`] demangles.
const NAMES_PER_STEP: usize = 128;

/// What to sort functions by. Names rise and numbers fall, unless reversed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Column {
    /// See [`Row::counts`].
    #[default]
    Counts,
    /// See [`Row::calls`].
    Calls,
    /// See [`Row::max_count`].
    MaxCount,
    /// See [`Row::demangled`].
    Name,
}

/// Which functions to list, and in what order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    /// Words that must all be in the readable name or file, in either case.
    pub search: String,
    /// Only the functions of this crate, namespace or file.
    pub scope: Option<(Scoping, String)>,
    /// What to sort by.
    pub sort: Column,
    /// Turns the order around.
    pub reverse: bool,
    /// The [`Row::rank`] of each function whose clones are to follow it.
    pub expanded: Vec<u32>,
}

/// A function, or one of the clones that were folded into it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Row {
    /// The function's place among all, from 0 for the hottest.
    pub rank: u32,
    /// As the compiler wrote it.
    pub name: String,
    /// As people read it.
    pub demangled: String,
    /// That, cut in three around the function's own name.
    pub segments: [String; 3],
    /// The source file of a `static` function.
    pub file: Option<String>,
    /// How often it was called, if the profile says.
    pub calls: Option<u64>,
    /// Its largest counter.
    pub max_count: u64,
    /// The sum of its counters.
    pub counts: u64,
    /// Its part of all counts.
    pub share: f64,
    /// For GPU code, how little its waves diverged.
    pub uniformity: Option<Uniformity>,
    /// How many rows it expands to.
    pub clones: usize,
    /// Whether this is one of those rows.
    pub is_clone: bool,
}

#[derive(Default)]
pub(super) struct FunctionTable {
    /// The start of `names`, until that is whole.
    first_names: RefCell<Vec<Demangled>>,
    /// By rank, like all that follows.
    names: OnceCell<Vec<Demangled>>,
    search: OnceCell<NameSearch>,
    /// The ranks in the order of each [`Column`].
    orders: [OnceCell<Vec<u32>>; 4],
    scopes: [OnceCell<Scopes>; 3],
    /// Scrolling asks for page after page of one query.
    last: RefCell<Option<(Query, Vec<VisibleRow>)>>,
}

#[derive(Clone, Copy)]
struct VisibleRow {
    rank: u32,
    clone: Option<u32>,
}

impl Explorer<'_> {
    /// Does one step of the work that the first search or sort would otherwise wait for, and
    /// returns whether any is left. No answer depends on it.
    pub fn prepare(&self) -> bool {
        if self.table.names.get().is_none() && self.demangle_more(NAMES_PER_STEP) {
            return true;
        }
        let columns = [Column::Calls, Column::MaxCount, Column::Name];
        let unsorted =
            columns.into_iter().find(|&it| self.table.orders[it as usize].get().is_none());
        unsorted.map(|column| self.order(column)).is_some()
    }

    /// Returns whether there were any names left.
    fn demangle_more(&self, most: usize) -> bool {
        let mut names = self.table.first_names.borrow_mut();
        let rest = &self.ranking.groups[names.len()..];
        names.extend(rest.iter().take(most).map(|group| Demangled::new(group.name)));
        !rest.is_empty()
    }

    pub(super) fn names(&self) -> &[Demangled] {
        self.table.names.get_or_init(|| {
            self.demangle_more(usize::MAX);
            self.table.first_names.take()
        })
    }

    fn search(&self) -> &NameSearch {
        self.table.search.get_or_init(|| NameSearch::new(self.names().iter()))
    }

    pub(super) fn scopes(&self, scoping: Scoping) -> &Scopes {
        self.table.scopes[scoping as usize].get_or_init(|| Scopes::new(self.names(), scoping))
    }

    fn order(&self, column: Column) -> &[u32] {
        let groups = &self.ranking.groups;
        let ranks = || Vec::from_iter(0..groups.len() as u32);
        let falling = |key: &dyn Fn(&Group) -> u64| {
            let mut ranks = ranks();
            ranks.sort_by_cached_key(|&rank| !key(&groups[rank as usize]));
            ranks
        };
        self.table.orders[column as usize].get_or_init(|| match column {
            Column::Counts => ranks(),
            Column::Calls => falling(&|group| self.ranking.calls(group).unwrap_or(0)),
            Column::MaxCount => falling(&|group| group.max_count()),
            Column::Name => self.search().alphabetical(),
        })
    }

    fn lines(&self, query: &Query) -> Vec<VisibleRow> {
        let groups = &self.ranking.groups;
        let mut matches = match &*query.search {
            "" => vec![true; groups.len()],
            words => self.search().matches(words),
        };
        if let Some((scoping, name)) = &query.scope {
            let scopes = self.scopes(*scoping);
            let wanted = scopes.names.get_index_of(name);
            for (matched, &scope) in matches.iter_mut().zip(&scopes.of_function) {
                *matched &= Some(scope as usize) == wanted;
            }
        }
        let order = self.order(query.sort).iter().copied();
        let order = if query.reverse { Either::Left(order.rev()) } else { Either::Right(order) };
        let mut lines = Vec::new();
        for rank in order.filter(|&rank| matches[rank as usize]) {
            lines.push(VisibleRow { rank, clone: None });
            if query.expanded.contains(&rank) {
                let clones = 0..groups[rank as usize].clones().len() as u32;
                lines.extend(clones.map(|clone| VisibleRow { rank, clone: Some(clone) }));
            }
        }
        lines
    }

    /// Up to `limit` rows of the answer to `query`, from `offset` on.
    pub fn functions(&self, query: Query, offset: usize, limit: usize) -> Page<Row> {
        let mut last = self.table.last.borrow_mut();
        last.take_if(|(answered, _)| *answered != query);
        let (_, lines) = last.get_or_insert_with(|| (query.clone(), self.lines(&query)));
        Page::of(lines, offset, limit, |&VisibleRow { rank, clone }| match clone {
            None => self.row(rank),
            Some(clone) => self.clone_row(rank, clone),
        })
    }

    pub(super) fn row(&self, rank: u32) -> Row {
        let group = &self.ranking.groups[rank as usize];
        Row { clones: group.clones().len(), ..self.group_row(rank, group) }
    }

    fn clone_row(&self, rank: u32, clone: u32) -> Row {
        let parent = &self.ranking.groups[rank as usize];
        let name = parent.clones().swap_remove(clone as usize).label.name;
        let mut records = parent.records.clone();
        records.retain(|record| record.name.to_text() == name);
        let counts = records.iter().map(|record| record.total()).sum();
        let group = Group { name: name.as_bytes(), key: 0, counts, records };
        Row { is_clone: true, ..self.group_row(rank, &group) }
    }

    fn group_row(&self, rank: u32, group: &Group) -> Row {
        let Demangled { name: demangled, file } = Demangled::new(group.name);
        Row {
            rank,
            name: String::from_utf8_lossy(group.name).into_owned(),
            segments: segments(&demangled),
            demangled,
            file,
            calls: self.ranking.calls(group),
            max_count: group.max_count(),
            counts: clamped(group.counts),
            share: share(group.counts, self.ranking.total),
            uniformity: group.uniformity(),
            clones: 0,
            is_clone: false,
        }
    }
}
