//! What the file system says of a file. The upload journal stores it, so its fields must stay.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// Differs after any write to a file, if the one before was at least a clock tick earlier.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    pub modified: Option<SystemTime>,
    pub identity: Identity,
}

/// Stays the same while a file is rewritten or moved, but not if it is deleted and made again.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    inode: u64,
    pub born: Option<SystemTime>,
}

impl Stamp {
    /// Take it before reading the file, so that a write in between shows next time.
    pub fn of(path: &Path) -> io::Result<Self> {
        fs::metadata(path).map(Self::from)
    }
}

impl From<Metadata> for Stamp {
    fn from(file: Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(&file);
        #[cfg(not(unix))]
        let inode = 0;
        let identity = Identity { inode, born: file.created().ok() };
        Self { size: file.len(), modified: file.modified().ok(), identity }
    }
}
