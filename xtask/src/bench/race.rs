//! Runs commands in turn and keeps the best time of each.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;
use xshell::Shell;

use super::table::{Figure, Row};

/// Rounds go on until there have been this many and this much time has passed.
const LEAST_ROUNDS: usize = 3;
const LEAST_TIME: Duration = Duration::from_secs(4);

/// Ours is short, so it runs this often in a round to get the same chance of a quiet moment.
const OUR_RUNS_PER_ROUND: usize = 3;

pub struct Bench<'a> {
    pub shell: &'a Shell,
    pub profmill: PathBuf,
    filters: &'a [String],
    /// The page that gets each new figure.
    page: Option<PathBuf>,
    rows: RefCell<Vec<Row>>,
}

/// One comparison. Commands are split at spaces, and run in the bench's folder.
pub struct Case<'a> {
    pub name: &'a str,
    /// The least ratio that the project promises, if it promises one.
    pub target: Option<f64>,
    pub ours: String,
    /// The peer's variants, such as thread counts. The fastest counts.
    pub peers: Vec<String>,
    /// The files or folders that both read.
    pub inputs: &'a [&'a str],
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub time: Duration,
    /// Unknown if it is below the benchmark's own memory.
    peak_bytes: Option<u64>,
}

impl<'a> Bench<'a> {
    pub fn new(
        shell: &'a Shell,
        profmill: PathBuf,
        filters: &'a [String],
        page: Option<PathBuf>,
    ) -> Self {
        Self { shell, profmill, filters, page, rows: RefCell::default() }
    }

    pub fn wants(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(filter))
    }

    /// Times a case, then has `check` compare what the two sides wrote.
    pub fn race(
        &self,
        case: &Case,
        check: impl FnOnce(&Shell) -> Result<&'static str>,
    ) -> Result<()> {
        println!("Timing {}", case.name);
        let files = self.files(case.inputs)?;
        let start = Instant::now();
        let (mut reads, mut ours, mut peers) = (Vec::new(), Vec::new(), Vec::new());
        while reads.len() < LEAST_ROUNDS || start.elapsed() < LEAST_TIME {
            reads.push(plain_read(&files));
            for _ in 0..OUR_RUNS_PER_ROUND {
                ours.push(self.measure(&case.ours)?);
            }
            for peer in &case.peers {
                peers.push(self.measure(peer)?);
            }
        }
        let result =
            check(self.shell).with_context(|| format!("{}: the results differ", case.name))?;
        let best = |costs: Vec<Cost>| {
            costs.into_iter().min_by_key(|cost| cost.time).context("nothing ran")
        };
        let read = Figure::from(reads.into_iter().min().unwrap_or_default());
        let floor =
            if files.is_empty() { String::new() } else { format!("; a plain read takes {read}") };
        let row = Row::beside(case.name, best(peers)?, best(ours)?).target(case.target);
        self.add(row.note(format!("{result}{floor}")))
    }

    pub fn add(&self, row: Row) -> Result<()> {
        // A later case may fail before the table is printed.
        println!("{row}");
        if let Some(page) = &self.page {
            fs::write(page, row.written_into(&fs::read_to_string(page)?))?;
        }
        self.rows.borrow_mut().push(row);
        Ok(())
    }

    pub fn print(&self) -> Result<()> {
        let rows = self.rows.borrow();
        ensure!(!rows.is_empty(), "no case has that in its name");
        println!("\n{}", Row::HEADING);
        rows.iter().for_each(|row| println!("{row}"));
        Ok(())
    }

    pub fn measure(&self, line: &str) -> Result<Cost> {
        let mut words = line.split_whitespace();
        let program = words.next().context("an empty command")?;
        let mut command =
            Command::new(if program == "profmill" { &self.profmill } else { Path::new(program) });
        command
            .args(words)
            .current_dir(self.shell.current_dir())
            // Node would spend half of its start on these, if the machine sets them.
            .env_remove("NODE_EXTRA_CA_CERTS")
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let inherited = lower_own_peak()?;
        let start = Instant::now();
        let usage = command.spawn()?.wait4()?;
        let time = start.elapsed();
        ensure!(usage.status.success(), "{line}: {}", usage.status);
        Ok(Cost { time, peak_bytes: Some(usage.rusage.maxrss).filter(|&peak| peak > inherited) })
    }

    fn files(&self, inputs: &[&str]) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for path in inputs.iter().map(|input| self.shell.current_dir().join(input)) {
            files.extend(if path.is_dir() { self.shell.read_dir(path)? } else { vec![path] });
        }
        Ok(files)
    }
}

/// A child's peak memory starts at its parent's, so this makes ours as low as it can be. Returns
/// that in bytes, with a margin for starting the child.
fn lower_own_peak() -> Result<u64> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only gives free pages back to the kernel.
    unsafe {
        libc::malloc_trim(0)
    };
    fs::write("/proc/self/clear_refs", "5")?;
    Ok(peak_bytes(std::process::id())? + (1 << 20))
}

pub fn peak_bytes(process: u32) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let field = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next());
    Ok(field.context("no peak memory")?.parse::<u64>()? * 1024)
}

/// The floor: reading the files on every core and doing nothing with them.
fn plain_read(files: &[PathBuf]) -> Duration {
    let next = AtomicUsize::new(0);
    let start = Instant::now();
    thread::scope(|scope| {
        for _ in 0..cores() {
            scope.spawn(|| {
                let mut buffer = vec![0; 256 << 10];
                while let Some(path) = files.get(next.fetch_add(1, Ordering::Relaxed)) {
                    let mut file = File::open(path).expect("an input");
                    while file.read(&mut buffer).expect("a readable input") > 0 {}
                }
            });
        }
    });
    start.elapsed()
}

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

impl From<Cost> for Figure {
    fn from(cost: Cost) -> Self {
        cost.peak_bytes.into_iter().fold(cost.time.into(), Self::with_peak)
    }
}
