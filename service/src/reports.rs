//! The analyzer's reports on stored builds.

use profmill_analyzer::report::{Diff, Grouping, Ranking, Top};
use profmill_analyzer::{Merged, Profile};

use crate::Service;
use crate::api::{DownloadQuery, ReportQuery};
use crate::builds::row_limit;
use crate::download::Selection;
use crate::error::{Error, Result};
use crate::names::BuildKey;

const DEFAULT_ROWS: usize = 20;

impl Service {
    pub fn top(&self, build: BuildKey, query: &ReportQuery) -> Result<Top> {
        let limit = row_limit(query.limit, DEFAULT_ROWS)?;
        let profile = profile_of(self.total_for(build, query)?)?;
        Ok(Top::new(&Ranking::new(&profile, query.grouping()), limit))
    }

    pub fn diff(&self, base: BuildKey, new: BuildKey, query: &ReportQuery) -> Result<Diff> {
        let limit = row_limit(query.limit, DEFAULT_ROWS)?;
        let totals = [self.total_for(base, query)?, self.total_for(new, query)?];
        let are_alike = totals[0].family() == totals[1].family();
        let [base, new] = totals.map(profile_of);
        let profiles = [base?, new?];
        if !are_alike {
            return Err(Error::Conflict("samples cannot be compared with counters".into()));
        }
        let [base, new] =
            profiles.each_ref().map(|profile| Ranking::new(profile, query.grouping()));
        Diff::new(&base, &new, limit).map_err(|error| Error::Conflict(error.to_string()))
    }

    fn total_for(&self, build: BuildKey, query: &ReportQuery) -> Result<Merged> {
        let wait = DownloadQuery { before: query.before, stale: query.stale, ..Default::default() };
        Ok(self.total(&Selection::Build(build), &wait)?.0)
    }
}

fn profile_of(total: Merged) -> Result<Profile> {
    let advice = "that build has times; download it, and give it to `profmill times`";
    total.into_profile().map_err(|_| Error::Conflict(advice.into()))
}

impl ReportQuery {
    fn grouping(&self) -> Grouping {
        Grouping { fold_clones: !self.no_fold_clones, context_sensitive: self.cs }
    }
}
