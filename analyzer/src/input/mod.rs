//! The one way in: what a file is, and what a folder or an archive gives.
//!
//! - [`identify`] says what a file is from its first bytes, and [`sniff`] looks through compression.
//! - An [`Intake`] takes the files that a user named or that were found in folders. It unpacks
//!   them, leaves out what would count a run twice, and hands each profile to a [`Receiver`].
//! - [`decompress`] and [`open`] serve a caller that has one file in memory.
//!
//! The caller lists the folders, since this crate opens no file. It passes over what
//! [`is_skipped_folder`] and [`is_clutter`] name, and offers a file that it reaches twice once.

mod archive;
mod buffer;
mod compression;
mod identify;
mod intake;
mod names;
mod opener;
mod receiver;
mod repeats;
mod rules;
pub(crate) mod single;

pub use buffer::Buffer;
pub use compression::Compression;
pub use identify::{Archive, Content, HEAD_BYTES, identify};
pub use intake::Intake;
pub use names::{
    OWN_PREFIX, is_clutter, is_named_for_profiles, is_set_aside, is_skipped_folder,
    is_usually_a_merge, role_by_name,
};
pub use receiver::{Arrival, Opened, Receiver};
pub use rules::{Purpose, Repeats, Rules};
pub use single::{decompress, decompress_within, open, sniff};
