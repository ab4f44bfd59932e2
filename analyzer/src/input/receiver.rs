//! What goes into an [`Intake`](super::Intake), and what comes out.

use std::io::{self, Read};

use crate::account::fate::{Fate, Role};
use crate::account::format::Format;
use crate::support::inflation::Inflation;

/// A file that is offered to an [`Intake`](super::Intake).
#[derive(Clone, Copy, Debug)]
pub struct Arrival<'a> {
    /// What its user calls it.
    pub path: &'a str,
    /// How many times it is to count.
    pub weight: u64,
    /// The outermost of the given folders that it was found in, or `None` if it was named.
    pub folder: Option<&'a str>,
}

/// A profile, decompressed and out of its archive.
pub struct Opened<'a> {
    /// What the account calls it.
    pub path: &'a str,
    /// The file that it is, or that it came in.
    pub arrival: Arrival<'a>,
    /// Its format.
    pub format: Format,
    /// All of it.
    pub bytes: &'a [u8],
    /// Whether those are not the bytes of that file.
    pub was_packed: bool,
    pub(crate) inflation: &'a mut Inflation,
}

/// Takes what an [`Intake`](super::Intake) finds. A [`Merger`](crate::Merger) is one.
pub trait Receiver {
    /// Adds all of a profile or none of it.
    fn add(&self, profile: Opened) -> Fate;

    /// May keep a binary or a source file that is packed, which the caller cannot open itself.
    /// This is called only for [`Purpose::Project`](super::Purpose::Project).
    ///
    /// # Errors
    ///
    /// An error fails the archive that the file is in.
    fn keep(&self, _path: &str, _role: Role, _contents: &mut dyn Read) -> io::Result<()> {
        Ok(())
    }
}
