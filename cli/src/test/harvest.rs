//! Takes in each profile once its program has ended, and deletes it, so that the disk holds only
//! those of the tests that are running.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use profmill_analyzer::record::Recorder;

use super::runs::{self, OUTSIDE, Runs};

const POLL: Duration = Duration::from_millis(20);

/// What a run of the tests left.
#[derive(Default)]
pub struct Harvest {
    pub recorder: Recorder,
    /// How many tests started.
    pub tests: usize,
    /// How many profiles were taken in.
    pub profiles: usize,
    /// For each profile that could not be, whose it is and why.
    pub losses: Vec<String>,
}

/// Takes in the profiles in `runs` and `strays` while `run_tests` goes on.
pub fn during<T>(
    runs: &Runs,
    strays: &Path,
    run_tests: impl FnOnce() -> Result<T>,
) -> Result<(T, Harvest)> {
    let (running, ended) = mpsc::channel::<()>();
    let folders = [runs.profiles(), strays.to_owned()];
    thread::scope(|scope| {
        let intake = scope.spawn(move || -> Result<Harvest> {
            let (mut harvest, mut buffer) = (Harvest::default(), Vec::new());
            while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                for profile in files_in(&folders)?.iter().filter(|it| is_in_use(it) == Some(false))
                {
                    harvest.take(profile, &runs.test_of(profile), &mut buffer)?;
                }
            }
            for profile in files_in(&folders)? {
                // A server that outlives the test that started it may have served others.
                let outlives = is_in_use(&profile) == Some(true);
                let test = if outlives { OUTSIDE.into() } else { runs.test_of(&profile) };
                harvest.take(&profile, &test, &mut buffer)?;
            }
            for (test, verdict) in runs.verdicts()? {
                harvest.recorder.judge(&test, verdict);
                harvest.tests += 1;
            }
            Ok(harvest)
        });
        let result = run_tests();
        drop(running);
        let harvest = intake.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Ok((result?, harvest?))
    })
}

impl Harvest {
    fn take(&mut self, profile: &Path, test: &str, buffer: &mut Vec<u8>) -> Result<()> {
        buffer.clear();
        File::open(profile)
            .and_then(|mut file| file.read_to_end(buffer))
            .with_context(|| profile.display().to_string())?;
        match self.recorder.add(test, buffer) {
            Ok(()) => self.profiles += 1,
            Err(error) => self.losses.push(format!("a profile of {test} is left out: {error}")),
        }
        fs::remove_file(profile).with_context(|| profile.display().to_string())
    }
}

fn files_in(folders: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for folder in folders {
        for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
            files.push(entry?.path());
        }
    }
    Ok(files)
}

/// Whether a process may still write to `profile`, or `None` if the system cannot tell.
#[cfg(target_os = "linux")]
fn is_in_use(profile: &Path) -> Option<bool> {
    use std::os::fd::AsRawFd;

    /// The C library declares it for some targets only.
    const F_SETSIG: libc::c_int = 10;

    // A process that has ended has no executable, even before its parent has waited for it.
    if fs::read_link(format!("/proc/{}/exe", runs::process_of(profile)?)).is_ok() {
        return Some(true);
    }
    // A child that it forked may live on. Linux grants a lease only on a file that nobody else has
    // open or mapped. Should somebody open it meanwhile, the signal is one that does nothing.
    let file = File::open(profile).ok()?;
    // SAFETY: both calls take a descriptor that is open, and an integer.
    let is_refused = unsafe {
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG);
        libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_WRLCK) != 0
    };
    Some(is_refused && std::io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN))
}

#[cfg(not(target_os = "linux"))]
fn is_in_use(profile: &Path) -> Option<bool> {
    runs::process_of(profile).and(None)
}
