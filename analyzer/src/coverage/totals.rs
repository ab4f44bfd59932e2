//! How much of a function, a file or a report is covered.

use rayon::prelude::*;

use super::join::Coverage;
use super::mcdc::Decision;
use super::model::{Branch, File, Function, RegionKind};
use super::paths::common_folder;
use super::segments::{counted_lines, flatten};
use super::share::{Share, Totals};

impl Totals {
    /// A generic function is as covered as its best instantiation.
    pub(super) fn of_group(group: &[&Function]) -> Self {
        let each = group.iter().map(|function| function.totals());
        let best = each.fold(Self::default(), |a, b| a.combine(b, u64::max));
        Self {
            instantiations: Share::of(group.iter().map(|function| function.count() > 0)),
            ..best
        }
    }
}

impl Decision {
    pub(super) fn share(&self) -> Share {
        let varying = self.conditions.iter().filter(|condition| !condition.is_constant);
        Share::of(varying.map(|condition| condition.pair.is_some()))
    }
}

impl Function {
    /// How much of it ran.
    pub fn totals(&self) -> Totals {
        let mut totals = Totals { functions: Share::of([self.count() > 0]), ..Totals::default() };
        totals.instantiations = totals.functions;
        let code = self.regions.iter().filter(|region| region.kind == RegionKind::Code);
        totals.regions = Share::of(code.map(|region| region.count > 0));
        for (lines, count) in counted_lines(&flatten(self.regions_in(self.body).to_vec())) {
            totals.lines.add(u64::from(lines.end() - lines.start()) + 1, count > 0);
        }
        let mut add_sides = |branch: &Branch| {
            branch.sides.iter().flatten().for_each(|&count| totals.branches.add(1, count > 0));
        };
        self.branches_in(self.body).iter().for_each(&mut add_sides);
        for expansion in self.expansions_in(self.body) {
            self.visit_branches(expansion, &mut Vec::new(), &mut |_, branch| add_sides(branch));
        }
        for decision in self.decisions.iter().filter(|decision| decision.span.part == self.body) {
            let share = decision.share();
            totals.mcdc.add(share.covered, true);
            totals.mcdc.add(share.missed(), false);
        }
        totals
    }
}

/// The files that a report is of, with their totals.
pub struct Selection<'a> {
    /// Where they are from.
    pub coverage: &'a Coverage,
    /// In the order in which they were given.
    pub files: Vec<(&'a File, Totals)>,
    /// Their sum.
    pub totals: Totals,
}

impl<'a> Selection<'a> {
    /// The folder that holds all the files, with its last separator.
    pub fn root(&self) -> &'a [u8] {
        common_folder(self.files.iter().map(|(file, _)| file.path()))
    }
}

impl Coverage {
    /// Totals some of [`Self::files`].
    pub fn select<'a>(&'a self, files: impl IntoIterator<Item = &'a File>) -> Selection<'a> {
        let files: Vec<&File> = files.into_iter().collect();
        let total = |file: &'a File| {
            (file, self.groups(file).iter().map(|group| Totals::of_group(group)).sum())
        };
        let files: Vec<(&File, Totals)> = files.into_par_iter().map(total).collect();
        let totals = files.iter().map(|&(_, totals)| totals).sum();
        Selection { coverage: self, files, totals }
    }
}
