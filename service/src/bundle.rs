//! Many builds' profiles in one upload, so that they count together or not at all.
//!
//! A bundle is the line `profmill-bundle 1`, a line with a JSON array that describes its
//! members, and then the members themselves, each a gzipped profile.

use std::collections::BTreeSet;
use std::ops::Range;

use profmill_analyzer::{Cause, Result};
use serde::{Deserialize, Serialize};

use crate::error::refusal;
use crate::names::BuildKey;

const MAGIC: &[u8] = b"profmill-bundle 1\n";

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

/// A bundle of these members, each with its `size` bytes.
pub fn write(members: &[(Member, Vec<u8>)]) -> Vec<u8> {
    let table = Vec::from_iter(members.iter().map(|(member, _)| member));
    let table = serde_json::to_vec(&table).expect("plain data");
    let contents = members.iter().map(|(_, bytes)| &bytes[..]);
    Vec::from_iter([MAGIC, &table, b"\n"].into_iter().chain(contents)).concat()
}

pub(crate) fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// The builds of a bundle. Anything else has none.
pub(crate) fn builds(bytes: &[u8]) -> Vec<BuildKey> {
    let members = is_bundle(bytes).then(|| read(bytes).ok()).flatten();
    members.into_iter().flatten().map(|(member, _)| member.build).collect()
}

/// The members of a bundle, and where each lies.
pub(crate) fn read(bytes: &[u8]) -> Result<Vec<(Member, Range<usize>)>> {
    let damaged = |what: &dyn std::fmt::Display| {
        refusal(Cause::Damaged, format!("damaged: in its list of builds, {what}"))
    };
    let table = bytes[MAGIC.len()..].split(|&byte| byte == b'\n').next().unwrap_or_default();
    let members: Vec<Member> = serde_json::from_slice(table).map_err(|error| damaged(&error))?;
    let builds = BTreeSet::from_iter(members.iter().map(|member| &member.build));
    if builds.is_empty() || builds.len() < members.len() {
        return Err(damaged(&"there is none, or one is named twice"));
    }
    let mut end = MAGIC.len() + table.len() + 1;
    let placed = Vec::from_iter(members.into_iter().map(|member| {
        let start = end;
        end = end.saturating_add(member.size);
        (member, start..end)
    }));
    if end != bytes.len() {
        return Err(damaged(&"the sizes do not add up to the upload's"));
    }
    Ok(placed)
}
