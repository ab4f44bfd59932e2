//! Merges whatever files a user hands over, archives included, and keeps their account.

use std::collections::BTreeMap;
use std::io::{Cursor, Read, Seek};

use foldhash::HashSet;
use serde::Serialize;

use super::Download;
use crate::account::kind::Kind;
use crate::account::{Account, Fate, Input};
use crate::binary::build_id::BuildId;
use crate::counters::merge::{MergeOptions, Merger};
use crate::error::{Error, Result, error};
use crate::input::archive::{Archive, HEAD_BYTES, check_start, read_error, read_rest};
use crate::input::format::{Format, check_input_size};
use crate::samples::{self, SampleMerger};
use crate::support::inflation::Inflation;

/// Takes files one at a time, and keeps none of their bytes.
pub struct Intake {
    merger: Merger,
    /// With clones folded, to be written, and with them apart, to be listed. Samples have no
    /// build, so there are none of these if one was asked for.
    sample_mergers: Option<[SampleMerger; 2]>,
    inputs: Vec<Input>,
    /// Why an archive failed after some of its members had been added.
    spoiled: Option<Error>,
}

/// What an [`Intake`] made.
pub struct Loaded {
    /// The merge.
    pub download: Download,
    /// The fate of each file and member, in the order added.
    pub account: Account,
    /// Every build that was seen, hottest first, even if its kind could not be added to the rest.
    pub builds: Vec<Build>,
}

/// One build among the inputs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Build {
    /// Its ID.
    pub id: BuildId,
    /// What its counters mean.
    pub kind: Option<Kind>,
    /// The places in the account of the inputs that hold it.
    pub inputs: Vec<usize>,
}

impl Intake {
    /// An intake with nothing in it. If `options` picks builds, it must pick just one.
    pub fn new(options: MergeOptions) -> Self {
        let sample_mergers = options.builds.is_none().then(|| [true, false].map(SampleMerger::new));
        Self { merger: Merger::new(options), sample_mergers, inputs: Vec::new(), spoiled: None }
    }

    /// Adds a profile, or the members of an archive but those whose paths are in `except`.
    /// Returns how many inputs the account has gained.
    ///
    /// A bad file is no error, but one more input. The exception is an archive that proves bad
    /// once part of it is counted: then this and [`Self::finish`] fail, and the caller must start
    /// again and [`Self::reject`] it.
    pub fn add(&mut self, path: &str, bytes: &[u8], except: &[String]) -> Result<usize> {
        match Archive::detect(&bytes[..bytes.len().min(HEAD_BYTES)]) {
            Some(_) => self.add_stream(path, bytes.len() as u64, Cursor::new(bytes), except),
            None => Ok(self.record_one(path, Ok(bytes))),
        }
    }

    /// As [`Self::add`], for a file that may be too large to hold.
    pub fn add_stream(
        &mut self,
        path: &str,
        size: u64,
        mut reader: impl Read + Seek,
        except: &[String],
    ) -> Result<usize> {
        let mut bytes = Vec::new();
        let head = reader.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut bytes);
        let Some(archive) = Archive::detect(&bytes) else {
            let read = head.map_err(read_error).and_then(|_| {
                check_start(&bytes)?;
                check_input_size(size)?;
                read_rest(&mut reader, size, &mut bytes)
            });
            return Ok(self.record_one(path, read.map(|()| &bytes[..])));
        };
        let start = self.inputs.len();
        let except: HashSet<&str> = except.iter().map(String::as_str).collect();
        let unpacked = reader.rewind().map_err(read_error).and_then(|()| {
            archive.unpack(path, size, reader, &mut |member, bytes, inflation| {
                if !except.contains(member) {
                    self.record(member, bytes, inflation)
                }
            })
        });
        let error = match (unpacked, self.inputs.len() - start) {
            (Ok(()), 0) => return Ok(self.record_one(path, Ok(&[]))),
            (Ok(()), gained) => return Ok(gained),
            (Err(error), _) => error,
        };
        if self.inputs.drain(start..).any(|input| matches!(input.fate, Fate::Merged(_))) {
            return Err(self.spoiled.insert(error).clone());
        }
        Ok(self.reject(path, error))
    }

    /// Enters a file in the account as left out. Returns 1, the number of inputs gained.
    pub fn reject(&mut self, path: &str, error: Error) -> usize {
        self.record_one(path, Err(error))
    }

    fn record(&mut self, path: &str, bytes: Result<&[u8]>, inflation: &mut Inflation) {
        let plain = bytes.and_then(|bytes| inflation.gunzip(bytes, check_start));
        let fate = plain.map_or_else(Fate::Rejected, |(plain, ())| {
            match (samples::recognizes(&plain), &self.sample_mergers) {
                (false, _) => self.merger.add_within(&plain, 1, inflation),
                (true, None) => Fate::OtherBuild,
                (true, Some([folding, listing])) => {
                    listing.add_within(&plain, 1, &mut inflation.clone());
                    folding.add_within(&plain, 1, inflation)
                }
            }
        });
        let input = Input { path: path.into(), weight: 1, fate };
        inflation.kept += input.memory_size() as u64;
        self.inputs.push(input);
    }

    /// Returns 1, the number of inputs gained.
    fn record_one(&mut self, path: &str, bytes: Result<&[u8]>) -> usize {
        let mut inflation = Inflation::of(bytes.as_deref().unwrap_or_default());
        self.record(path, bytes, &mut inflation);
        1
    }

    /// Ends the merge. Samples and counters cannot be added, so the rarer sort is left out.
    pub fn finish(mut self) -> Result<Loaded> {
        if let Some(error) = self.spoiled {
            return Err(error);
        }
        let builds = builds(&self.inputs);
        let count =
            |sort| self.inputs.iter().filter(|input| is_sampled(input) == Some(sort)).count();
        let samples_win = count(true) > count(false);
        for input in self.inputs.iter_mut().filter(|input| is_sampled(input) == Some(!samples_win))
        {
            input.fate = Fate::Rejected(error!(
                Incompatible,
                "samples and instrumentation counters cannot be added; open them apart"
            ));
        }
        if let Some([folding, listing]) = self.sample_mergers.filter(|_| samples_win) {
            let merge = folding.finish()?;
            let account = merge.account(self.inputs);
            let download = Download::of_samples(merge, &listing.finish()?);
            return Ok(Loaded { download, account, builds });
        }
        let merge = self.merger.finish()?;
        let account = Account::new(self.inputs, &merge);
        Ok(Loaded { download: Download::of_counters(merge)?, account, builds })
    }
}

/// `None` unless it was merged.
fn is_sampled(input: &Input) -> Option<bool> {
    let Fate::Merged(counted) = &input.fate else { return None };
    Some(matches!(counted.format, Format::SampleText | Format::AutoFdo))
}

fn builds(inputs: &[Input]) -> Vec<Build> {
    let mut builds: BTreeMap<&BuildId, (u128, Build)> = BTreeMap::new();
    for (index, input) in inputs.iter().enumerate() {
        let Fate::Merged(counted) = &input.fate else { continue };
        for id in &counted.builds {
            let new = || (0, Build { id: id.clone(), kind: counted.kind, inputs: Vec::new() });
            let (counts, build) = builds.entry(id).or_insert_with(new);
            *counts = counts.saturating_add(counted.total);
            build.inputs.push(index);
        }
    }
    let mut builds: Vec<_> = builds.into_values().collect();
    builds.sort_by_key(|&(counts, _)| std::cmp::Reverse(counts));
    builds.into_iter().map(|(_, build)| build).collect()
}
