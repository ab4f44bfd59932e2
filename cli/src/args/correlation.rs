use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use profmill_analyzer::Correlator;

use crate::io::folders::{Search, walk};

#[derive(Default, clap::Args)]
#[group(skip)]
pub struct CorrelationArgs {
    /// A binary built with -profile-correlate=binary; give one for each such binary
    #[arg(long, value_name = "BINARY", env = "PROFMILL_BINARY_FILE")]
    binary_file: Vec<PathBuf>,

    /// A binary or .dSYM built with -profile-correlate=debug-info; likewise
    #[arg(long, value_name = "BINARY", env = "PROFMILL_DEBUG_INFO")]
    debug_info: Vec<PathBuf>,

    /// Any limit holds: correlation gives no warnings
    #[arg(long, value_name = "N", hide = true)]
    max_debug_info_correlation_warnings: Option<u32>,
}

impl CorrelationArgs {
    pub fn correlators(&self) -> Result<Vec<Correlator>> {
        let mut correlators = Vec::new();
        for path in &self.binary_file {
            correlators.push(read_binary(path, Correlator::from_binary)?);
        }
        for path in &self.debug_info {
            let bundled = path.join("Contents/Resources/DWARF");
            let files =
                if bundled.is_dir() { walk(&bundled, Search::Usual)? } else { vec![path.clone()] };
            for file in files {
                correlators.push(read_binary(&file, Correlator::from_debug_info)?);
            }
        }
        Ok(correlators)
    }
}

/// What `parse` finds in the binary at `path`.
pub fn read_binary<T>(
    path: &Path,
    parse: impl FnOnce(&[u8]) -> profmill_analyzer::Result<T>,
) -> Result<T> {
    let parsed = fs::read(path).map_err(anyhow::Error::from).and_then(|bytes| Ok(parse(&bytes)?));
    parsed.with_context(|| path.display().to_string())
}
