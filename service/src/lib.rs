//! Collects profiles and line coverage, and adds them up by build or by label, counting each upload
//! exactly once.
//!
//! A [`Service`] keeps all of its state in a [`store::Store`], so any number of processes may
//! serve one store at once, and any of them may die at any moment. Its methods block.
//!
//! - In: `check` reads an upload, and `upload` stores it with its `record`. `presigned` does the
//!   same for one that goes straight to the store. `series` keeps two senders from sending one
//!   file, and `source` keeps a commit's source beside its coverage.
//! - Out: `index` finds records, `selection` and `choice` say which count, `adding` adds them up,
//!   and `download` keeps the result. `builds`, `uploads` and `reports` list, delete and report.
//! - Around those: `open`, `migration` and `upkeep` look after the store, and `memory` after the
//!   process.
//! - [`http`] puts all that behind the routes whose bodies [`api`] declares, and [`client`] calls
//!   them.

mod adding;
pub mod api;
mod builds;
pub mod bundle;
mod check;
mod choice;
pub mod client;
mod connection;
mod container;
mod download;
mod error;
pub mod http;
mod index;
pub mod keys;
mod kind;
pub mod limits;
mod log;
mod marker;
mod memory;
mod metrics;
mod migration;
mod names;
mod open;
pub mod openapi;
mod presigned;
mod record;
mod reports;
mod selection;
mod series;
pub mod server;
mod service;
mod settings;
pub mod source;
pub mod store;
mod stored;
mod sum;
mod upkeep;
mod upload;
mod uploads;

pub use check::build_key;
pub use connection::client_for;
pub use download::{Delivery, Download};
pub use error::{Error, Result};
pub use log::{log, printable};
pub use memory::footprint;
pub use names::{
    BuildKey, DownloadId, Label, RefPattern, SeriesVersion, Shard, UploadId, random_name, sha256,
};
pub use selection::Selection;
pub use service::Service;
pub use settings::{Settings, SettingsArgs};
pub use sum::{gzip, unwritten_binary_ids};
pub use upload::Envelope;
