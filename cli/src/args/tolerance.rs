//! How many bad inputs a command puts up with, and what it says of them.

use anyhow::{Result, anyhow, ensure};
use profmill_analyzer::input::is_set_aside;
use profmill_analyzer::{Account, Conflict, Fate, Input};

use crate::io::messages::{self, advice, count, some_of};

#[derive(Default, clap::Args)]
#[group(skip)]
pub struct ToleranceArgs {
    /// When bad inputs fail the command; otherwise each is left out whole [default: any]
    #[arg(long, value_name = "MODE", env = "PROFMILL_FAILURE_MODE")]
    failure_mode: Option<FailureMode>,

    /// Leave out up to N bad inputs, and fail if there are more
    #[arg(long, value_name = "N", env = "PROFMILL_MAX_REJECTED")]
    max_rejected: Option<usize>,

    /// Fail unless at least N inputs are merged; empty and bad ones do not count
    #[arg(long, value_name = "N", env = "PROFMILL_EXPECT_INPUTS")]
    expect_inputs: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FailureMode {
    /// If any input is bad
    Any,
    /// If no input is good
    All,
    /// Never
    Warn,
}

impl ToleranceArgs {
    pub fn expects_inputs(&self) -> bool {
        self.expect_inputs.is_some()
    }

    /// Names every bad input, and fails if there are too many or too few good ones.
    pub fn judge(&self, account: &Account) -> Result<()> {
        let verdict = self.verdict(account);
        for (input, error) in account.rejected() {
            let say = if verdict.is_ok() { messages::warning } else { messages::error };
            say(format_args!("{}: {error}{}", input.path, advice(error)));
        }
        verdict.map_err(|reason| anyhow!("only {} could be merged{reason}", account.tally()))?;
        warn_of_losses(account);
        Ok(())
    }

    fn verdict(&self, account: &Account) -> Result<()> {
        let tally = account.tally();
        let unless_bounded =
            if self.max_rejected.is_some() { FailureMode::All } else { FailureMode::Any };
        match self.failure_mode.unwrap_or(unless_bounded) {
            FailureMode::Any => {
                ensure!(tally.rejected == 0, "; --failure-mode=all leaves out the bad ones")
            }
            FailureMode::All => ensure!(tally.rejected == 0 || tally.merged > 0, ""),
            FailureMode::Warn => {}
        }
        if let Some(most) = self.max_rejected {
            ensure!(tally.rejected <= most, ", and --max-rejected is {most}");
        }
        if let Some(least) = self.expect_inputs {
            ensure!(tally.merged >= least, ", and --expect-inputs is {least}");
        }
        Ok(())
    }
}

fn warn_of_losses(account: &Account) {
    let is_lost_pool = |input: &&Input| input.fate == Fate::Empty && is_set_aside(&input.path);
    for Input { path, .. } in account.inputs.iter().filter(is_lost_pool) {
        messages::warning(format_args!(
            "{path}: the runtime set this damaged pool aside, and the runs in it are lost"
        ));
    }
    for (input, counted) in account.merged().filter(|(_, counted)| !counted.dropped.is_empty()) {
        let functions = some_of(&counted.dropped);
        messages::warning(format_args!(
            "{}: left out for a counter above 2^56: {functions}",
            input.path
        ));
    }
    let conflicts = [
        (Conflict::Counters, "counter", "records with fewer counters"),
        (Conflict::Bitmap, "MC/DC bitmap", "smaller bitmaps"),
        (Conflict::ValueSites, "value site", "values of records with fewer sites"),
        (Conflict::Checksum, "checksum", "colder versions"),
    ];
    for (conflict, what, lost) in conflicts {
        let mismatches = account.mismatches.iter().filter(|mismatch| mismatch.conflict == conflict);
        let names: Vec<_> = mismatches.map(|mismatch| &mismatch.function).collect();
        if !names.is_empty() {
            messages::warning(format_args!(
                "{what} mismatch in {} ({}): the inputs are from different builds, and the {lost} were left out",
                count(names.len(), "function"),
                some_of(&names)
            ));
        }
    }
    if !account.saturated.is_empty() {
        let functions = some_of(&account.saturated);
        messages::warning(format_args!(
            "counter overflow: sums stopped at 2^64 - 3 in {functions}"
        ));
    }
}
