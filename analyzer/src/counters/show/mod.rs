//! `show`: one profile in the words of `llvm-profdata show`, which callers parse, or as JSON.

mod json;
mod listing;
mod sites;

use std::io::{self, Read, Write};

pub use json::ShowJson;

use self::listing::Listing;
use crate::counters::indexed;
use crate::counters::profile::ProfileFile;
use crate::counters::profile::{Function, NamesByMd5};
use crate::counters::summary::DEFAULT_CUTOFFS;
use crate::error::Result;

/// What to show. Each field is the `llvm-profdata show` flag of that name.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "the command's help explains each")]
pub struct ShowOptions {
    pub all_functions: bool,
    pub function: Option<String>,
    pub counts: bool,
    pub covered: bool,
    pub text: bool,
    pub showcs: bool,
    pub ic_targets: bool,
    pub memop_sizes: bool,
    pub show_vtables: bool,
    pub value_cutoff: u64,
    pub list_below_cutoff: bool,
    pub topn: usize,
    pub hot_func_list: bool,
    pub detailed_summary: bool,
    pub detailed_summary_cutoffs: Vec<u32>,
    pub binary_ids: bool,
    pub profile_version: bool,
    pub temporal_profile_traces: bool,
}

impl ShowOptions {
    fn selects(&self, function: &Function) -> bool {
        self.all_functions
            || self.function.as_ref().is_some_and(|part| function.name.contains(part))
    }

    /// Whether any function's name is searched or printed.
    fn needs_names(&self) -> bool {
        let lists = [self.all_functions, self.covered, self.list_below_cutoff, self.hot_func_list];
        lists.contains(&true) || self.function.is_some() || self.topn > 0
    }

    /// Whether names are printed that a function refers to by their MD5.
    fn needs_symbols(&self) -> bool {
        self.text || self.ic_targets || self.show_vtables || self.temporal_profile_traces
    }

    fn cutoffs(&self) -> &[u32] {
        if self.detailed_summary_cutoffs.is_empty() {
            &DEFAULT_CUTOFFS
        } else {
            &self.detailed_summary_cutoffs
        }
    }
}

/// Prints `file` as `llvm-profdata show` 22 does. `out` should be buffered.
///
/// ```
/// use profmill_analyzer::{ShowOptions, read, show};
///
/// let file = read(b"main\n0x1234\n2\n1\n5\n", Vec::new())?;
/// let mut text = Vec::new();
/// show(&file, &ShowOptions { covered: true, ..ShowOptions::default() }, &mut text)?;
/// assert_eq!(text, b"main\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// `out` fails, or `options` ask for hot functions without a cutoff that shows them.
pub fn show(file: &ProfileFile, options: &ShowOptions, out: &mut impl Write) -> io::Result<()> {
    let profile = &file.profile;
    let symbols = if options.needs_symbols() { profile.symbols() } else { NamesByMd5::default() };
    let mut listing = Listing::start(options, profile.flags, &symbols, out)?;
    profile.functions.iter().try_for_each(|function| listing.add(function, out))?;
    listing.finish(file, out)
}

/// As [`show`] of [`indexed::read`], but where `options` allow, each function is printed as it is
/// read and then forgotten. So a bad profile may be printed in part.
///
/// # Errors
///
/// The outer error is about the profile, and the inner about `out`.
pub fn show_indexed(
    source: impl Read,
    size: u64,
    options: &ShowOptions,
    out: &mut impl Write,
) -> Result<io::Result<()>> {
    if options.needs_symbols() {
        return Ok(show(&indexed::read(source, size)?, options, out));
    }
    let (mut stream, symbols) = (indexed::Stream::new(source, size)?, NamesByMd5::default());
    stream.skips_names = !options.needs_names();
    let mut listing = match Listing::start(options, stream.flags(), &symbols, out) {
        Ok(listing) => listing,
        Err(error) => return Ok(Err(error)),
    };
    let mut functions = Vec::new();
    while stream.read_bucket(&mut functions)? {
        if let Err(error) = functions.iter().try_for_each(|function| listing.add(function, out)) {
            return Ok(Err(error));
        }
        functions.clear();
    }
    Ok(listing.finish(&stream.finish()?, out))
}
