//! Fails a CI job whose coverage is too low.

use anyhow::{Result, ensure};
use profmill_analyzer::coverage::{MismatchKind, Selection, Share};

use crate::io::messages::{count, some_of};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Gates")]
pub struct GateArgs {
    /// Fail if less than this share of lines ran
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, env = "PROFMILL_FAIL_UNDER_LINES")]
    fail_under_lines: Option<f64>,

    /// Likewise, of any one file's lines
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, env = "PROFMILL_FAIL_UNDER_FILE_LINES")]
    fail_under_file_lines: Option<f64>,

    /// Likewise, of functions
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, env = "PROFMILL_FAIL_UNDER_FUNCTIONS")]
    fail_under_functions: Option<f64>,

    /// Likewise, of regions
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, env = "PROFMILL_FAIL_UNDER_REGIONS")]
    fail_under_regions: Option<f64>,

    /// Likewise, of branches
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, env = "PROFMILL_FAIL_UNDER_BRANCHES")]
    fail_under_branches: Option<f64>,

    /// Likewise, of MC/DC conditions
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, env = "PROFMILL_FAIL_UNDER_MCDC")]
    fail_under_mcdc: Option<f64>,
}

impl GateArgs {
    pub fn check(&self, selection: &Selection) -> Result<()> {
        let totals = selection.totals;
        let gates = [
            ("lines", self.fail_under_lines, totals.lines),
            ("functions", self.fail_under_functions, totals.functions),
            ("regions", self.fail_under_regions, totals.regions),
            ("branches", self.fail_under_branches, totals.branches),
            ("mcdc", self.fail_under_mcdc, totals.mcdc),
        ];
        let mut failures = Vec::new();
        for (measure, least, share) in gates {
            let Some(least) = least.filter(|&least| is_under(share, least)) else { continue };
            failures.push(match share {
                Share { count: 0, .. } => format!("--fail-under-{measure} {least}: the report has none to cover"),
                Share { covered, count } => format!(
                    "--fail-under-{measure} {least}: only {covered} of {count} are covered ({:.2}%)",
                    (covered * 10_000 / count) as f64 / 100.0
                ),
            });
        }
        if let Some(least) = self.fail_under_file_lines {
            let files = selection.files.iter();
            let low =
                files.filter(|(_, totals)| totals.lines.count > 0 && is_under(totals.lines, least));
            let low: Vec<_> = low.map(|(file, _)| file.path_text()).collect();
            failures.extend(
                (!low.is_empty())
                    .then(|| format!("--fail-under-file-lines {least}: {}", some_of(&low))),
            );
        }

        // Stale functions may be left out of the totals, which could pass a gate that should fail.
        let is_gated =
            self.fail_under_file_lines.is_some() || gates.iter().any(|gate| gate.1.is_some());
        let mismatches = selection.coverage.fit().mismatches.iter();
        let stale = mismatches.filter(|mismatch| mismatch.kind == MismatchKind::Stale).count();
        if is_gated && stale > 0 {
            failures.push(format!(
                "the gates cannot be judged with {}",
                count(stale, "stale function")
            ));
        }
        ensure!(failures.is_empty(), "{}", failures.join("; "));
        Ok(())
    }
}

/// The allowance keeps rounding from failing a share that is exactly at its gate.
fn is_under(share: Share, least: f64) -> bool {
    share.percent() + 1e-9 < least
}

pub fn parse_percent(text: &str) -> Result<f64, &'static str> {
    crate::args::argv::percent(text.trim())
}
