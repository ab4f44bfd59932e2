//! Reads and changes profile files.
//!
//! A kill can cut a write short only at a page boundary, and readers skip whatever a header calls
//! padding. So each change is first written where it counts as padding, and then takes effect
//! through one small write to a header. A file is valid at every instant and holds each run whole
//! or not at all, with no temporary file and no rename.

mod append;
mod filler;
mod locked;
mod merge;
mod profile;
mod survey;
mod writer;

pub use append::append;
pub use locked::{DIRECTORY_MODE, Locked, Opened, create_parents, empty_if_idle, open};
pub use merge::merge;
#[cfg(feature = "hip")]
pub use profile::decode_header;
pub use profile::{NewProfile, Profile};
pub use survey::{Scope, survey};
pub use writer::{Output, Scratch};

/// A write that stays within this aligned unit happens whole or not at all.
const PAGE: usize = 4096;

fn within_one_page(start: usize, end: usize) -> bool {
    end <= start / PAGE * PAGE + PAGE
}
