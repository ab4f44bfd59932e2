//! How a merge of samples is written.

use std::path::PathBuf;

use anyhow::Result;
use profmill_analyzer::content_lines;
use profmill_analyzer::samples::{SampleFormat, SampleMerge};

use crate::io::text_file;

/// What GCC 12 to 15 read.
const USUAL_GCOV_VERSION: u32 = 2;

#[derive(clap::Args)]
#[group(skip)]
pub struct SampleArgs {
    /// Write samples in LLVM's extensible binary format, and counters indexed as by default
    #[arg(long, overrides_with_all = ["plain_binary", "gcc"])]
    extbinary: bool,

    /// Write samples in LLVM's older binary format. So does --binary with no executable after it
    #[arg(long, overrides_with = "gcc")]
    plain_binary: bool,

    /// Write samples in GCC's AutoFDO format [default: the inputs' format]
    #[arg(long)]
    pub gcc: bool,

    /// Its version: 1 up to GCC 11, 2 for GCC 12 to 15, 3 for GCC 16 [default: the inputs', or 2]
    #[arg(long, value_name = "N", env = "PROFMILL_GCOV_VERSION", value_parser = clap::value_parser!(u32).range(1..=3))]
    gcov_version: Option<u32>,

    /// Compress the sections of extbinary
    #[arg(long)]
    compress_all_sections: bool,

    /// Store only the MD5 of each name in extbinary
    #[arg(long)]
    use_md5: bool,

    /// Mark extbinary as partial, so that a function without samples is not taken as cold
    #[arg(long)]
    gen_partial_profile: bool,

    /// Add to the symbol list of extbinary: a file with one function on each line
    #[arg(long, value_name = "FILE")]
    prof_sym_list: Option<PathBuf>,

    /// Leave out the symbol lists of the inputs
    #[arg(long)]
    drop_profile_symbol_list: bool,

    /// Vtables are always written
    #[arg(long, hide = true)]
    extbinary_write_vtable_type_prof: bool,
}

impl SampleArgs {
    /// The format for a merge whose inputs call for `inputs`.
    pub fn format(&self, inputs: SampleFormat) -> SampleFormat {
        let needs_sections =
            self.use_md5 || self.gen_partial_profile || self.prof_sym_list.is_some();
        let gcc = self.gcov_version.or(inputs.gcc_version()).unwrap_or(USUAL_GCOV_VERSION);
        match () {
            _ if self.plain_binary => SampleFormat::Binary,
            _ if self.gcc || self.gcov_version.is_some() && !self.extbinary => {
                SampleFormat::gcc(gcc).unwrap_or(inputs)
            }
            _ if self.compress_all_sections => SampleFormat::CompressedExtBinary,
            _ if self.extbinary => SampleFormat::ExtBinary,
            _ if needs_sections => inputs.max(SampleFormat::ExtBinary),
            _ => inputs,
        }
    }

    /// Makes the changes that are asked for. As in LLVM, they are for extbinary alone.
    pub fn apply(&self, SampleMerge { samples, format, .. }: &mut SampleMerge) -> Result<()> {
        if self.drop_profile_symbol_list {
            samples.notes.symbol_list.clear();
        }
        if !self.format(*format).is_extensible() {
            return Ok(());
        }
        if let Some(path) = &self.prof_sym_list {
            let text = text_file::read(path)?;
            samples.notes.symbol_list.extend(content_lines(&text).map(|(_, name)| name.into()));
        }
        samples.notes.is_partial |= self.gen_partial_profile;
        if self.use_md5 {
            samples.hash_names();
        }
        Ok(())
    }
}
