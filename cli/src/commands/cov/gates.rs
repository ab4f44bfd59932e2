//! Fails a CI job whose coverage is too low, or cannot be trusted.

use anyhow::{Result, ensure};
use profmill_analyzer::coverage::{MismatchKind, Review, Rules, Selection, Share};
use serde::Deserialize;

use crate::io::messages::{count, some_of};

#[derive(Clone, Copy, Default, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[group(skip)]
#[command(next_help_heading = "Gates")]
pub struct GateArgs {
    /// Fail if less than this share of lines ran
    #[arg(long = "fail-under-lines", value_name = "PERCENT", env = "PROFMILL_FAIL_UNDER_LINES")]
    lines: Option<Percent>,

    /// Likewise, of any one file's lines
    #[arg(
        long = "fail-under-file-lines",
        value_name = "PERCENT",
        env = "PROFMILL_FAIL_UNDER_FILE_LINES"
    )]
    file_lines: Option<Percent>,

    /// Likewise, of the lines that --diff changes
    #[arg(
        long = "fail-under-changed-lines",
        value_name = "PERCENT",
        env = "PROFMILL_FAIL_UNDER_CHANGED_LINES"
    )]
    pub changed_lines: Option<Percent>,

    /// Likewise, of functions
    #[arg(
        long = "fail-under-functions",
        value_name = "PERCENT",
        env = "PROFMILL_FAIL_UNDER_FUNCTIONS"
    )]
    functions: Option<Percent>,

    /// Likewise, of regions
    #[arg(
        long = "fail-under-regions",
        value_name = "PERCENT",
        env = "PROFMILL_FAIL_UNDER_REGIONS"
    )]
    regions: Option<Percent>,

    /// Likewise, of branches
    #[arg(
        long = "fail-under-branches",
        value_name = "PERCENT",
        env = "PROFMILL_FAIL_UNDER_BRANCHES"
    )]
    branches: Option<Percent>,

    /// Likewise, of MC/DC conditions
    #[arg(long = "fail-under-mcdc", value_name = "PERCENT", env = "PROFMILL_FAIL_UNDER_MCDC")]
    mcdc: Option<Percent>,
}

/// From 0 to 100.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Percent(pub f64);

impl std::str::FromStr for Percent {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        crate::args::argv::percent(text.trim()).map(Self)
    }
}

impl TryFrom<f64> for Percent {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        number.to_string().parse()
    }
}

impl GateArgs {
    /// These, and where they set nothing, `others`.
    pub fn or(self, others: Self) -> Self {
        Self {
            lines: self.lines.or(others.lines),
            file_lines: self.file_lines.or(others.file_lines),
            changed_lines: self.changed_lines.or(others.changed_lines),
            functions: self.functions.or(others.functions),
            regions: self.regions.or(others.regions),
            branches: self.branches.or(others.branches),
            mcdc: self.mcdc.or(others.mcdc),
        }
    }

    pub fn check(&self, selection: &Selection, review: &Review) -> Result<()> {
        let (totals, changed) = (selection.totals, review.changed_lines());
        let gates = [
            ("lines", self.lines, totals.lines),
            ("functions", self.functions, totals.functions),
            ("regions", self.regions, totals.regions),
            ("branches", self.branches, totals.branches),
            ("mcdc", self.mcdc, totals.mcdc),
            // A change need not touch any code.
            (
                "changed-lines",
                self.changed_lines.filter(|_| changed.is_some_and(|it| it.count > 0)),
                changed.unwrap_or_default(),
            ),
        ];
        let mut failures = Vec::new();
        for (measure, least, share) in gates {
            let Some(Percent(least)) = least.filter(|&least| is_under(share, least)) else {
                continue;
            };
            failures.push(match share {
                Share { count: 0, .. } => format!("--fail-under-{measure} {least}: the report has none to cover"),
                Share { covered, count } => format!(
                    "--fail-under-{measure} {least}: only {covered} of {count} are covered ({:.2}%)",
                    (covered * 10_000 / count) as f64 / 100.0
                ),
            });
        }
        if let Some(least) = self.file_lines {
            let files = selection.files.iter();
            let low =
                files.filter(|(_, totals)| totals.lines.count > 0 && is_under(totals.lines, least));
            let low: Vec<_> = low.map(|(file, _)| file.name_text()).collect();
            let gate = format!("--fail-under-file-lines {}", least.0);
            failures.extend((!low.is_empty()).then(|| format!("{gate}: {}", some_of(&low))));
            failures.extend(
                selection.files.is_empty().then(|| format!("{gate}: the report has none to cover")),
            );
        }
        let others = [self.file_lines, changed.and(self.changed_lines)];
        if gates.iter().map(|gate| gate.1).chain(others).any(|least| least.is_some()) {
            let doubts = doubts(selection).into_iter();
            failures.extend(doubts.map(|doubt| format!("the gates cannot be judged with {doubt}")));
        }
        ensure!(failures.is_empty(), "{}", failures.join("; "));
        Ok(())
    }
}

/// What may have raised the totals, and so could pass a gate that should fail.
fn doubts(selection: &Selection) -> Vec<String> {
    let (coverage, fit) = (selection.coverage, selection.coverage.fit());
    let stale = fit.mismatches.iter().filter(|it| it.kind == MismatchKind::Stale).count();
    let changed = selection.files.iter().filter(|(file, _)| file.is_changed());
    let changed: Vec<String> = changed.map(|(file, _)| file.name_text()).collect();
    let is_mixed = !fit.missing_builds.is_empty() && coverage.rules() == Rules::Profmill;
    let doubts = [
        (stale > 0).then(|| count(stale, "stale function")),
        (!changed.is_empty())
            .then(|| format!("source that changed after the build ({})", some_of(&changed))),
        is_mixed.then(|| {
            "a merge that has runs of other builds, which may be old ones: name their binaries, \
             give the raw profiles, or trust them with --any-build"
                .into()
        }),
    ];
    doubts.into_iter().flatten().collect()
}

/// The allowance keeps rounding from failing a share that is exactly at its gate.
fn is_under(share: Share, Percent(least): Percent) -> bool {
    share.percent() + 1e-9 < least
}
