//! Reads and changes profile files.
//!
//! A kill can cut a write short only at a page boundary, and readers skip whatever a header calls
//! padding. So each change is first written where it counts as padding, and then takes effect
//! through one small write to a header. A file is valid at every instant and holds each run whole
//! or not at all, with no temporary file and no rename.

#[cfg(not(freestanding))]
mod append;
#[cfg(not(freestanding))]
mod filler;
#[cfg(not(freestanding))]
mod locked;
#[cfg(not(freestanding))]
mod merge;
mod profile;
#[cfg(not(freestanding))]
#[cfg_attr(windows, path = "no_reserve.rs")]
mod reserve;
#[cfg(not(freestanding))]
mod survey;
mod writer;

#[cfg(not(freestanding))]
pub use append::append;
#[cfg(not(freestanding))]
pub use locked::{DIRECTORY_MODE, Earlier, Locked, Opened, create_parents, open};
#[cfg(not(freestanding))]
pub use merge::merge;
#[cfg(not(freestanding))]
pub use profile::decode_header;
pub use profile::{NewProfile, Profile};
#[cfg(not(freestanding))]
pub use reserve::Reserve;
#[cfg(not(freestanding))]
pub use survey::{Scope, survey};
pub use writer::{Output, Scratch};

/// A write that stays within this aligned unit happens whole or not at all.
const PAGE: usize = 4096;

fn within_one_page(start: usize, end: usize) -> bool {
    end <= start / PAGE * PAGE + PAGE
}
