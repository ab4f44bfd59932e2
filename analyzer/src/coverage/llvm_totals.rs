//! Totals as llvm-cov makes them, in `CoverageSummaryInfo.cpp`: for each function on its own.

use itertools::Itertools;

use super::model::{Branch, Coverage, Decision, File, Function, RegionKind};
use super::segments::{counted_lines, flatten};
use super::share::{Share, Totals};

impl Coverage {
    /// A generic function is as covered as its best instantiation.
    pub(super) fn llvm_totals(&self, file: &File) -> Totals {
        let of_generic = |all: &Vec<&Function>| {
            let each = all.iter().dedup_by(|a, b| a.ran_like(b)).map(|function| function.totals());
            let best = each.fold(Totals::default(), |a, b| a.combine(b, u64::max));
            Totals { instantiations: Share::of(all.iter().map(|one| one.count() > 0)), ..best }
        };
        self.instantiations_by_start(file).iter().map(of_generic).sum()
    }
}

impl Decision {
    pub(super) fn share(&self) -> Share {
        let varying = self.conditions.iter().filter(|condition| !condition.is_constant);
        Share::of(varying.map(|condition| condition.pair.is_some()))
    }
}

impl Function {
    /// Whether the two surely have the same totals. That is far quicker to tell than those.
    fn ran_like(&self, other: &Self) -> bool {
        let mut regions = self.regions.iter().zip(&other.regions);
        [self, other].iter().all(|it| it.branches.is_empty() && it.decisions.is_empty())
            && self.body == other.body
            && self.has_regions_of(other)
            && regions.all(|(a, b)| (a.count > 0) == (b.count > 0))
    }

    /// How much of this one instantiation ran, with nothing excluded.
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
