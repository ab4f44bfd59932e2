//! What differs between a laptop, Lambda and the tests.

use std::time::Duration;

use crate::log::log;
use crate::names::RefPattern;

#[derive(Clone, Debug)]
pub struct Settings {
    /// Whether large bodies go to and from the store by presigned URL, as Lambda needs.
    pub presign: bool,
    /// How many profiles one job reads at once, if memory allows.
    pub readers: usize,
    /// The bytes of memory that all jobs together may use for profiles.
    pub memory: u64,
    /// How long a request works through a backlog before it asks its caller to come back.
    pub patience: Duration,
    /// The uploads of CI jobs on these refs are in everyone's downloads.
    pub trusted: Vec<RefPattern>,
    /// The sweep deletes uploads that are older than this.
    pub retention: Option<Duration>,
    /// Hears of each upload, rejection and deletion, and of work that fails.
    pub log: fn(String),
}

/// The settings that whoever runs a service chooses.
#[derive(clap::Args)]
#[group(skip)]
pub struct SettingsArgs {
    /// The CI uploads of these branches or refs are in everyone's downloads; `*` ends a prefix
    #[arg(
        long,
        value_name = "BRANCH,...",
        env = "PROFMILL_TRUSTED_BRANCH",
        value_delimiter = ',',
        default_values = TRUSTED_BRANCHES
    )]
    trusted_branch: Vec<RefPattern>,

    /// Delete uploads once they are this many days old [default: never]
    #[arg(
        long,
        value_name = "DAYS",
        env = "PROFMILL_RETENTION_DAYS",
        value_parser = clap::value_parser!(u32).range(1..=36500)
    )]
    retention_days: Option<u32>,

    /// The memory to use for profiles, in MiB [default: half of the machine's or container's]
    #[arg(
        long,
        value_name = "MIB",
        env = "PROFMILL_MEMORY",
        value_parser = clap::value_parser!(u32).range(64..)
    )]
    memory: Option<u32>,
}

const TRUSTED_BRANCHES: [&str; 2] = ["main", "master"];

impl Default for Settings {
    fn default() -> Self {
        Self {
            presign: false,
            readers: std::thread::available_parallelism().map_or(1, usize::from),
            memory: machine_memory() / 2,
            patience: Duration::from_secs(20),
            trusted: TRUSTED_BRANCHES.iter().flat_map(|name| name.parse()).collect(),
            retention: None,
            log,
        }
    }
}

impl SettingsArgs {
    /// `defaults`, changed by these arguments.
    pub fn apply(self, defaults: Settings) -> Settings {
        Settings {
            trusted: self.trusted_branch,
            retention: self.retention_days.map(|days| Duration::from_hours(24) * days),
            memory: self.memory.map_or(defaults.memory, |mib| u64::from(mib) << 20),
            ..defaults
        }
    }
}

/// The least of what Linux says of the machine and of the container. Other systems count as 8 GiB.
fn machine_memory() -> u64 {
    let first_number = |path: &str| {
        let text = std::fs::read_to_string(path).ok()?;
        text.split_whitespace().find_map(|word| word.parse::<u64>().ok())
    };
    let machine = first_number("/proc/meminfo").map_or(8 << 30, |kib| kib << 10);
    let caps = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    caps.into_iter().filter_map(first_number).fold(machine, u64::min)
}
