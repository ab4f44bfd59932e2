//! The analyzer's reports on stored builds.

use profmill_analyzer::report::{Diff, Grouping, Ranking, Top};
use profmill_analyzer::{Family, Profile};

use crate::api::{DownloadQuery, ReportQuery, Sender};
use crate::error::{Error, Result};
use crate::index::row_limit;
use crate::names::BuildKey;
use crate::selection::Selection;
use crate::service::Service;
use crate::sum::Total;

const DEFAULT_ROWS: usize = 20;

impl Service {
    /// # Errors
    /// As [`Self::download`], or if the build has no functions to list.
    pub fn top(&self, caller: &Sender, build: &BuildKey, query: &ReportQuery) -> Result<Top> {
        let limit = row_limit(query.limit, DEFAULT_ROWS)?;
        let (_, profile) = self.profile(caller, build, query)?;
        Ok(Top::new(&Ranking::new(&profile, query.grouping()), limit))
    }

    /// # Errors
    /// As [`Self::top`], or if the two are of different kinds.
    pub fn diff(
        &self,
        caller: &Sender,
        base: &BuildKey,
        new: &BuildKey,
        query: &ReportQuery,
    ) -> Result<Diff> {
        let limit = row_limit(query.limit, DEFAULT_ROWS)?;
        let profiles = [self.profile(caller, base, query)?, self.profile(caller, new, query)?];
        if profiles[0].0 != profiles[1].0 {
            return Err(Error::Conflict("samples cannot be compared with counters".into()));
        }
        let [base, new] = profiles.each_ref().map(|(_, it)| Ranking::new(it, query.grouping()));
        Diff::new(&base, &new, limit).map_err(|error| Error::Conflict(error.to_string()))
    }

    /// Its clones are still apart, so that a report can list them.
    fn profile(
        &self,
        caller: &Sender,
        build: &BuildKey,
        query: &ReportQuery,
    ) -> Result<(Family, Profile)> {
        let ReportQuery { refs, repository, before, stale, .. } = query.clone();
        let query = &DownloadQuery { refs, repository, before, stale, ..Default::default() };
        let selection = Selection { caller, build: Some(build), query };
        let (total, _) = self.with_selected(selection, |selected, deadline| {
            let pieces = &selected.choice.pieces;
            self.adder(pieces, deadline).total(pieces)
        })?;
        let unfit = |what: &str, command: &str| {
            Error::Conflict(format!("that build has {what}; download it for `profmill {command}`"))
        };
        match total {
            Total::Profile(merged) => {
                Ok((merged.family(), merged.into_profile().map_err(|_| unfit("times", "times"))?))
            }
            Total::Lines(_) => Err(unfit("line coverage", "cov")),
        }
    }
}

impl ReportQuery {
    fn grouping(&self) -> Grouping {
        Grouping { fold_clones: !self.no_fold_clones, context_sensitive: self.cs }
    }
}
