//! Lets one command at a time use a folder of ours.

use std::fmt::Display;
use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

use super::messages;

/// Holds `folder` for as long as the result lives. If another has it, this says that it waits for `whom`.
pub fn wait_for(folder: &Path, whom: impl Display) -> io::Result<File> {
    let file = File::create(folder.join("lock"))?;
    // On Windows, locking a file that this handle holds already would wait forever.
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            messages::status(format_args!("waiting for {whom}"));
            file.lock()?;
        }
        locked => locked?,
    }
    Ok(file)
}
