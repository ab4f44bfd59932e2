//! Collects profiles and merges them by build, counting each upload exactly once.
//!
//! A [`Service`] keeps all of its state in a [`store::Store`], so any number of processes may
//! serve one store at once, and any of them may die at any moment. Its methods block.
//!
//! - `intake` checks an upload and puts it in its build's inbox.
//! - `fold` adds uploads up into a segment, and commits that in the build's `manifest`.
//! - `download` folds what is pending, then adds up the segments.
//! - `upkeep` repairs what crashes and lost events leave behind, and deletes builds.
//! - [`http`] puts those behind the routes whose bodies [`api`] declares, and [`client`] calls them.

pub mod api;
mod builds;
pub mod client;
mod download;
mod error;
mod fold;
pub mod http;
mod intake;
pub mod keys;
pub mod limits;
mod manifest;
mod names;
mod reports;
pub mod server;
pub mod store;
mod sum;
mod unpack;
mod upkeep;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, bail};
use parking_lot::Mutex;
use profmill_analyzer::threads as parallel;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use download::{Download, Selection};
pub use error::{Error, Result};
pub use fold::Pending;
pub use names::{BuildKey, Label, UploadId, random_name, sha256};
pub use sum::unwritten_binary_ids;

use crate::store::Store;

/// The version of everything in a store.
const STORE_FORMAT: u32 = 1;

pub struct Service {
    store: Arc<dyn Store>,
    settings: Settings,
    store_id: OnceLock<String>,
    /// Held while a large upload is in memory.
    large_upload: Mutex<()>,
    /// Folds of one build are safe side by side, but within a process all but one would be wasted.
    folding: [Mutex<()>; 32],
}

/// What differs between a laptop, Lambda and the tests.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Whether large bodies go to and from the store by presigned URL, as Lambda needs.
    pub presign: bool,
    /// How many objects one job reads at once.
    pub readers: usize,
    /// How long a download folds pending uploads before it asks its caller to come back.
    pub patience: Duration,
    /// A build with this many segments has a quarter of them folded into one.
    pub max_segments: usize,
    /// A build with this many uploads takes no more.
    pub max_uploads: u64,
    /// Hears of uploads that are set aside, and of sweeps that fail.
    pub log: fn(String),
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            presign: false,
            readers: std::thread::available_parallelism().map_or(1, usize::from),
            patience: Duration::from_secs(20),
            max_segments: 32,
            max_uploads: limits::MAX_UPLOADS_PER_BUILD,
            log,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Marker {
    id: String,
}

/// A JSON object with the version of its format.
#[derive(Serialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    contents: T,
}

impl Service {
    pub fn new(store: Arc<dyn Store>, settings: Settings) -> Self {
        Self {
            store,
            settings,
            store_id: OnceLock::new(),
            large_upload: Mutex::default(),
            folding: Default::default(),
        }
    }

    /// The store's random ID. The first call checks its format, or sets up an empty one.
    /// Call this before anything else.
    pub fn open(&self) -> anyhow::Result<&str> {
        if let Some(id) = self.store_id.get() {
            return Ok(id);
        }
        let mut marker = self.store.get(keys::MARKER)?;
        if marker.is_none() {
            // The sweeps delete files, so they must never be let loose among someone's own.
            if self.store.list("", None, 1)?.is_empty() {
                self.store.create(keys::MARKER, encode(&Marker { id: random_name() }))?;
            }
            marker = self.store.get(keys::MARKER)?;
        }
        let marker = marker.context("it is not empty, and not a profmill store")?;
        let Marker { id } = decode(keys::MARKER, &marker)?;
        Ok(self.store_id.get_or_init(|| id))
    }
}

fn encode(contents: &impl Serialize) -> bytes::Bytes {
    let versioned = Versioned { format: STORE_FORMAT, contents };
    serde_json::to_vec(&versioned).expect("plain data").into()
}

fn decode<T: DeserializeOwned>(key: &str, bytes: &[u8]) -> anyhow::Result<T> {
    #[derive(Deserialize)]
    struct Head {
        format: u32,
    }
    let damaged = || format!("{key} is damaged");
    let Head { format } = serde_json::from_slice(bytes).with_context(damaged)?;
    if format != STORE_FORMAT {
        bail!(
            "{key} has store format {format}, and this profmill knows {STORE_FORMAT}; upgrade it"
        );
    }
    serde_json::from_slice(bytes).with_context(damaged)
}

/// Writes a line to stderr, which on Lambda is the function's log.
pub fn log(message: impl std::fmt::Display) {
    let line = format!("profmill: {}\n", names::printable(&message.to_string()));
    // A closed stderr must not stop the service.
    let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
}

/// The HTTP clients are built without cryptography of their own, and use the process's.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds far faster")]
fn use_ring_for_tls() {
    // This fails only if one is already chosen.
    let _ = rustls::crypto::ring::default_provider().install_default();
}
