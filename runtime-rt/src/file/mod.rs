//! Reads and changes profile files.
//!
//! A kill can cut a write short only at a page boundary, and readers skip whatever a header calls
//! padding. So each change is first written where it counts as padding, and then takes effect
//! through one small write to a header. A file is valid at every instant and holds each run whole
//! or not at all, with no temporary file and no rename.

#[cfg(not(target_arch = "wasm32"))]
mod append;
#[cfg(not(target_arch = "wasm32"))]
mod filler;
#[cfg(not(target_arch = "wasm32"))]
mod locked;
#[cfg(not(target_arch = "wasm32"))]
mod merge;
mod profile;
#[cfg(not(target_arch = "wasm32"))]
mod survey;
mod writer;

#[cfg(not(target_arch = "wasm32"))]
pub use append::append;
#[cfg(not(target_arch = "wasm32"))]
pub use locked::{DIRECTORY_MODE, Locked, Opened, create_parents, empty_if_idle, open};
#[cfg(not(target_arch = "wasm32"))]
pub use merge::merge;
#[cfg(feature = "hip")]
pub use profile::decode_header;
pub use profile::{NewProfile, Profile};
#[cfg(not(target_arch = "wasm32"))]
pub use survey::{Scope, survey};
pub use writer::{Output, Scratch};

/// A write that stays within this aligned unit happens whole or not at all.
const PAGE: usize = 4096;

fn within_one_page(start: usize, end: usize) -> bool {
    end <= start / PAGE * PAGE + PAGE
}
