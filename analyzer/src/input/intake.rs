//! Takes any files, and hands on the profiles in them.

use std::io::{Read, Seek};
use std::sync::Mutex;

use foldhash::HashMap;

use super::buffer::Buffer;
use super::names::role_by_name;
use super::opener::{self, Outcome};
use super::receiver::{Arrival, Receiver};
use super::repeats::Findings;
use super::rules::{Rules, Way};
use crate::account::fate::{Fate, Input};
use crate::error::{Error, Result};
use crate::support::parallel::lock;

/// Decides what files give, for any number of threads at once.
///
/// It hands on each profile as it meets it, and may learn only later that it should not have: an
/// archive fails halfway, or a merge turns out to lie beside its runs. So after the last file, ask
/// [`Self::must_start_again`].
///
/// ```
/// use std::io::Cursor;
///
/// use profmill_analyzer::Merger;
/// use profmill_analyzer::input::{Arrival, Buffer, Intake};
///
/// let files: [(&str, &[u8]); 2] = [("ci/a.proftext", b"main\n1\n1\n5\n"), ("ci/test.log", b"ok\n")];
/// let (mut intake, mut buffer) = (Intake::default(), Buffer::default());
/// let (merger, inputs) = loop {
///     let (merger, mut inputs) = (Merger::default(), Vec::new());
///     for (path, bytes) in files {
///         let arrival = Arrival { path, weight: 1, folder: Some("ci") };
///         let open = || Ok((Cursor::new(bytes), bytes.len() as u64));
///         inputs.extend(intake.take(arrival, open, &mut buffer, &merger));
///     }
///     if !intake.must_start_again() {
///         break (merger, inputs);
///     }
/// };
/// let tally = merger.finish()?.account(inputs).tally();
/// assert_eq!((tally.merged, tally.not_a_profile, tally.rejected), (1, 1, 0));
/// # Ok::<(), profmill_analyzer::Error>(())
/// ```
#[derive(Default)]
pub struct Intake {
    rules: Rules,
    findings: Mutex<Findings>,
    failures: Mutex<Failures>,
}

/// The archives that failed after some of their members had been handed on.
#[derive(Default)]
struct Failures {
    by_path: HashMap<String, Error>,
    is_any_new: bool,
}

impl Intake {
    /// An intake that has seen nothing.
    pub fn new(rules: Rules) -> Self {
        Self { rules, ..Self::default() }
    }

    /// Takes one file, and returns its fate or, for an archive, that of each member. `open` gives
    /// the file and its size. It is not called if the name settles what the file is.
    pub fn take<R: Read + Seek>(
        &self,
        arrival: Arrival,
        open: impl FnOnce() -> Result<(R, u64)>,
        buffer: &mut Buffer,
        receiver: &dyn Receiver,
    ) -> Vec<Input> {
        let Arrival { path, weight, folder } = arrival;
        let way = if folder.is_some() { Way::Found } else { Way::Named };
        let alone = |fate| vec![Input { path: path.into(), weight, fate }];
        if let Some(role) = role_by_name(path).filter(|_| way == Way::Found) {
            return alone(Fate::NotAProfile(role));
        }
        if let Some(error) = self.failure_of(path) {
            return alone(Fate::Rejected(error));
        }
        let (mut reader, size) = match open() {
            Ok(file) => file,
            Err(error) => return alone(self.rules.judge_unread(path, way, error)),
        };
        match opener::open(
            arrival,
            (&mut reader, size),
            buffer,
            receiver,
            &self.rules,
            &self.findings,
        ) {
            Outcome::Fates(inputs) if inputs.is_empty() => alone(Fate::Empty),
            Outcome::Fates(inputs) => inputs,
            Outcome::Failed(error) => alone(Fate::Rejected(error)),
            Outcome::FailedHalfway(error) => {
                let mut failures = lock(&self.failures);
                failures.by_path.insert(path.into(), error.clone());
                failures.is_any_new = true;
                alone(Fate::Rejected(error))
            }
        }
    }

    /// Why the archive at `path` failed after some of its members had been handed on, if it did.
    pub fn failure_of(&self, path: &str) -> Option<Error> {
        lock(&self.failures).by_path.get(path).cloned()
    }

    /// Whether something was handed on that must not count. If so, the caller offers all the files
    /// again, with a new receiver, and this intake leaves that out.
    pub fn must_start_again(&mut self) -> bool {
        lock(&self.findings).take_back() | std::mem::take(&mut lock(&self.failures).is_any_new)
    }

    /// Readies it for files that have changed since it saw them. It still knows which folders have
    /// had runs, since those stay counted when their files are deleted.
    pub fn forget_files(&mut self) {
        lock(&self.findings).forget_files();
        lock(&self.failures).by_path.clear();
    }
}
