//! A merge that is made for a viewer by a program which reads the same files faster.

use serde::Serialize;

use super::download::Download;
use super::loader::{Build, builds};
use crate::account::Account;
use crate::account::fate::{Fate, Input};
use crate::account::format::Format;
use crate::error::Cause;
use crate::merge::merged::Merge;
use crate::merge::output::Output;

/// From this release on, an indexed file holds the IDs of its builds.
const FIRST_LLVM_WITH_IDS: u32 = 16;

/// All that a [`Loader`](super::Loader) would have made of the same files.
#[derive(Serialize)]
pub struct Handover {
    account: Account,
    builds: Vec<Build>,
    /// The merge as an indexed file. It is not serialized.
    #[serde(skip)]
    pub profile: Vec<u8>,
}

impl Handover {
    /// `None` unless one indexed file can stand for `merge` in every view and every download.
    pub fn new(merge: Merge, inputs: Vec<Input>) -> Option<Self> {
        // A viewer merges timer files apart, and looks among the files for correlated binaries.
        let is_left_to_viewer = |input: &Input| match &input.fate {
            Fate::Merged(counted) => counted.format == Format::Times,
            Fate::Rejected(error) => error.cause() == Cause::NeedsBinary,
            _ => false,
        };
        if inputs.iter().any(is_left_to_viewer) {
            return None;
        }
        let builds = builds(&inputs);
        let (download, account) = Download::new(merge, inputs).ok()?;
        let output = download.merged().usual_output();
        let Output::Indexed { version, is_a_guess: false, .. } = output else { return None };
        let is_whole = version.oldest_llvm() >= FIRST_LLVM_WITH_IDS && output.losses().is_empty();
        let profile = is_whole.then(|| output.to_bytes())?.ok()?;
        Some(Self { account, builds, profile })
    }
}
