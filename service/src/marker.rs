//! The one object that says what a store is.

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::keys;
use crate::service::Service;
use crate::stored::Step;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Marker {
    pub id: String,
    /// Rises after a stored upload's record has changed, which outdates all packs of records.
    /// Format 1 had none.
    pub generation: Option<u64>,
    pub migration: Option<Migration>,
}

/// The way from format 1.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Migration {
    pub began: DateTime<Utc>,
    /// The key of the last card that is done.
    pub after: Option<String>,
    pub is_done: bool,
}

impl Service {
    pub(crate) fn marker(&self) -> Result<Marker> {
        self.read(keys::MARKER)?.context("the store has lost its profmill-store.json")
    }

    pub(crate) fn change_marker(&self, change: impl Fn(&mut Marker)) -> Result<Marker> {
        self.update(keys::MARKER, |marker: Option<Marker>| {
            let mut marker = marker.context("the store has lost its profmill-store.json")?;
            change(&mut marker);
            Ok(Step::Write(marker.clone(), marker))
        })
    }

    /// Call this between changing records and deleting the objects that they named.
    pub(crate) fn outdate_packs(&self) -> Result<()> {
        let raise = |marker: &mut Marker| {
            marker.generation = Some(marker.generation.unwrap_or_default().wrapping_add(1));
        };
        self.change_marker(raise).map(drop)
    }
}
