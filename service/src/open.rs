//! Sets up an empty store, or brings an older one to the current format.

use std::time::Instant;

use anyhow::Context;
use chrono::Utc;

use crate::error::{Error, Result};
use crate::keys;
use crate::marker::{Marker, Migration};
use crate::names::random_name;
use crate::service::{Opened, Service};
use crate::store::probe;
use crate::stored::encode;

impl Service {
    /// The store's random ID. The first call checks the store, and sets it up or migrates it.
    ///
    /// # Errors
    /// If it is no store or a newer one. [`Error::NotReady`] if a migration needs another call.
    pub fn open(&self) -> Result<&str> {
        self.open_by(self.deadline())
    }

    /// [`Self::open`], which works on a migration until `deadline`.
    ///
    /// # Errors
    /// Likewise.
    pub fn open_by(&self, deadline: Instant) -> Result<&str> {
        if let Some(opened) = self.opened.get() {
            return Ok(&opened.id);
        }
        let mut marker = self.find_marker()?;
        if marker.generation.is_none() {
            // From this write on, release 0.1.0 refuses the store.
            marker = self.change_marker(|marker| {
                if marker.generation.is_none() {
                    let migration = Migration { began: Utc::now(), after: None, is_done: false };
                    (marker.generation, marker.migration) = (Some(0), Some(migration));
                }
            })?;
        }
        if let Some(migration) = marker.migration.as_ref().filter(|it| !it.is_done) {
            self.migrate(migration.after.clone(), deadline)?;
        }
        let opened = Opened { id: marker.id, was_format_1: marker.migration.is_some() };
        Ok(&self.opened.get_or_init(|| opened).id)
    }

    /// [`Self::open`] for a server that is starting: it tries the store's conditional writes
    /// first, and sees a migration to its end.
    ///
    /// # Errors
    /// If it is no store, a newer one, or one that would lose uploads.
    pub fn start(&self) -> anyhow::Result<()> {
        self.find_marker()?;
        probe(&*self.store, &keys::cached(random_name(), "probe"))?;
        loop {
            match self.open() {
                Err(Error::NotReady { reason, .. }) => self.log(reason),
                opened => return Ok(opened.map(drop)?),
            }
        }
    }

    fn find_marker(&self) -> anyhow::Result<Marker> {
        if let Some(marker) = self.read(keys::MARKER)? {
            return Ok(marker);
        }
        // The sweeps delete files, so they must never be let loose among someone's own.
        if self.store.list("", None, 1)?.is_empty() {
            let marker = Marker { id: random_name(), generation: Some(0), migration: None };
            self.store.create(keys::MARKER, encode(&marker))?;
        }
        self.read(keys::MARKER)?.context("it is not empty, and not a profmill store")
    }
}
