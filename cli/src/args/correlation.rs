//! The options that say where binaries are: by path, or by build ID.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use profmill_analyzer::{BuildId, Cause, Correlator, Correlators, Error};

use crate::io::binary_search::{BinarySearch, Wanted};
use crate::io::debuginfod::Debuginfod;
use crate::io::folders::{Search, walk};

/// Where a system's packages put debug files, and where LLVM looks unless it is told a folder.
const SYSTEM_DEBUG_FOLDER: &str = "/usr/lib/debug";

#[derive(Default, clap::Args)]
#[group(skip)]
pub struct CorrelationArgs {
    /// A binary built with -profile-correlate=binary; give one for each such binary
    #[arg(long, value_name = "BINARY", env = "PROFMILL_BINARY_FILE")]
    binary_file: Vec<PathBuf>,

    /// A binary or .dSYM built with -profile-correlate=debug-info; likewise
    #[arg(long, value_name = "BINARY", env = "PROFMILL_DEBUG_INFO")]
    debug_info: Vec<PathBuf>,

    /// Find binaries by build ID in this folder, under .build-id/ or anywhere else in it
    #[arg(long, value_name = "FOLDER", env = "PROFMILL_DEBUG_FILE_DIRECTORY")]
    debug_file_directory: Vec<PathBuf>,

    /// Fetch binaries by build ID from the servers in DEBUGINFOD_URLS
    #[arg(long, env = "PROFMILL_DEBUGINFOD")]
    debuginfod: bool,

    /// Find the binaries of correlated profiles by build ID, by default in /usr/lib/debug; each
    /// binary shows which kind it is
    #[arg(long, value_name = "KIND", env = "PROFMILL_CORRELATE", value_parser = ["binary", "debug-info"])]
    correlate: Option<String>,

    /// Any limit holds: correlation gives no warnings
    #[arg(long, value_name = "N", hide = true)]
    max_debug_info_correlation_warnings: Option<u32>,
}

impl CorrelationArgs {
    pub fn correlators(&self) -> Result<Correlators> {
        let mut given = Vec::new();
        for path in &self.binary_file {
            given.push(read_binary(path, Correlator::from_binary)?);
        }
        for file in self.debug_files()? {
            given.push(read_binary(&file, Correlator::from_debug_info)?);
        }
        let given = Correlators::from(given);
        Ok(match self.binary_search()? {
            Some(search) => given.with_finder(move |id| find_correlator(&search, id)),
            None => given,
        })
    }

    /// The files that `--debug-info` stands for.
    pub fn debug_files(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for path in &self.debug_info {
            let bundled = path.join("Contents/Resources/DWARF");
            let is_bundle = bundled.is_dir();
            files.extend(if is_bundle {
                walk(&bundled, Search::Usual)?
            } else {
                vec![path.clone()]
            });
        }
        Ok(files)
    }

    /// `None` unless the user asked for binaries to be found by their IDs.
    pub fn binary_search(&self) -> Result<Option<BinarySearch>> {
        let mut folders = self.debug_file_directory.clone();
        if let Some(missing) = folders.iter().find(|folder| !folder.is_dir()) {
            bail!("--debug-file-directory {}: there is no such folder", missing.display());
        }
        if folders.is_empty() && (self.debuginfod || self.correlate.is_some()) {
            folders.push(SYSTEM_DEBUG_FOLDER.into());
        }
        let servers = self.debuginfod.then(Debuginfod::from_environment).transpose()?;
        Ok((!folders.is_empty()).then(|| BinarySearch::new(folders, servers)))
    }
}

fn find_correlator(search: &BinarySearch, id: &BuildId) -> Result<Option<Correlator>, Error> {
    let found =
        search.find(id, Wanted::DebugInfo, |path| read_binary(path, Correlator::from_either));
    found.map_err(|error| {
        let cause = error.downcast_ref().map_or(Cause::Unreadable, Error::cause);
        Error::new(cause, format!("{error:#}"))
    })
}

/// What `parse` finds in the binary at `path`.
pub fn read_binary<T>(
    path: &Path,
    parse: impl FnOnce(&[u8]) -> profmill_analyzer::Result<T>,
) -> Result<T> {
    let parsed = fs::read(path).map_err(anyhow::Error::from).and_then(|bytes| Ok(parse(&bytes)?));
    parsed.with_context(|| path.display().to_string())
}
