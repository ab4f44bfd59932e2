//! Many builds' profiles in one upload, so that they count together or not at all.
//!
//! A bundle is a [`container`] whose first line is `profmill-bundle 1`, of gzipped profiles.

use std::collections::BTreeSet;
use std::ops::Range;

use profmill_analyzer::Result;
use serde::{Deserialize, Serialize};

use crate::container::{self, Listed};
use crate::names::BuildKey;

/// One build's profile in a bundle.
#[derive(Serialize, Deserialize)]
pub struct Member {
    pub build: BuildKey,
    /// In hex: those that the profile's version has no room for.
    pub binary_ids: Vec<String>,
    pub size: usize,
    /// Its size once inflated.
    pub plain_size: u64,
}

impl Listed for Member {
    const MAGIC: &[u8] = b"profmill-bundle 1\n";

    fn size(&self) -> usize {
        self.size
    }
}

/// A bundle of these members, each with its `size` bytes.
pub fn write(members: &[(Member, Vec<u8>)]) -> Vec<u8> {
    container::write(members)
}

pub(crate) fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(Member::MAGIC)
}

/// The builds of a bundle. Anything else has none.
pub(crate) fn builds(bytes: &[u8]) -> Vec<BuildKey> {
    let members = is_bundle(bytes).then(|| read(bytes).ok()).flatten();
    members.into_iter().flatten().map(|(member, _)| member.build).collect()
}

/// The members of a bundle, and where each lies.
pub(crate) fn read(bytes: &[u8]) -> Result<Vec<(Member, Range<usize>)>> {
    let members = container::read::<Member>(bytes, bytes.len())?;
    let builds = BTreeSet::from_iter(members.iter().map(|(member, _)| &member.build));
    if builds.is_empty() || builds.len() < members.len() {
        return Err(container::damaged("there is no build, or one is named twice"));
    }
    Ok(members)
}
