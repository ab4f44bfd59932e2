//! Narrows a listing to some functions.

use bstr::ByteSlice;
use profmill_analyzer::coverage::Function;
use regex::bytes::{Regex, RegexSet};

use super::allowlist;
use crate::args::argv::percent;

#[derive(clap::Args, Default)]
#[group(skip)]
#[command(next_help_heading = "Showing only some functions")]
pub struct FunctionArgs {
    /// Those with this in their mangled name
    #[arg(long, value_name = "TEXT")]
    name: Vec<String>,

    /// Those whose mangled name matches
    #[arg(long, value_name = "REGEX")]
    name_regex: Vec<Regex>,

    /// Those whose mangled name matches an `allowlist_fun:PATTERN` line of this file
    #[arg(long, value_name = "FILE", value_parser = allowlist::read)]
    name_allowlist: Vec<RegexSet>,

    /// Those with less of their lines covered
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    line_coverage_lt: Option<f64>,

    /// Those with more of their lines covered
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    line_coverage_gt: Option<f64>,

    /// Those with less of their regions covered
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    region_coverage_lt: Option<f64>,

    /// Those with more of their regions covered
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    region_coverage_gt: Option<f64>,
}

impl FunctionArgs {
    pub fn is_given(&self) -> bool {
        self.has_names() || self.has_bounds()
    }

    fn has_names(&self) -> bool {
        !self.name.is_empty() || !self.name_regex.is_empty() || !self.name_allowlist.is_empty()
    }

    fn has_bounds(&self) -> bool {
        let below = self.line_coverage_lt.or(self.region_coverage_lt);
        below.or(self.line_coverage_gt).or(self.region_coverage_gt).is_some()
    }

    /// It must match any of the names, and any of the bounds.
    pub fn wants(&self, function: &Function) -> bool {
        let is_named = || {
            self.name.iter().any(|part| function.name().contains_str(part))
                || self.name_regex.iter().any(|pattern| pattern.is_match(function.name()))
                || self.name_allowlist.iter().any(|list| list.is_match(function.name()))
        };
        let is_in_bounds = || {
            let totals = function.totals();
            let (lines, regions) = (totals.lines.percent(), totals.regions.percent());
            self.line_coverage_lt.is_some_and(|bound| lines < bound)
                || self.line_coverage_gt.is_some_and(|bound| lines > bound)
                || self.region_coverage_lt.is_some_and(|bound| regions < bound)
                || self.region_coverage_gt.is_some_and(|bound| regions > bound)
        };
        (!self.has_names() || is_named()) && (!self.has_bounds() || is_in_bounds())
    }
}
