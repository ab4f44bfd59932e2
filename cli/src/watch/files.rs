//! Tells whether a program is done with a profile, and takes it out of programs' reach.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::io::random::random_name;
use crate::io::stamp::Stamp;

const CLAIMED_PREFIX: &str = "profmill-claimed-";

/// Whether any process has `path` open or mapped for writing, as `%c` does all its life.
pub fn is_open_for_writing(path: &Path) -> Result<bool> {
    // Reading it will say why it cannot be opened.
    let Ok(file) = File::open(path) else { return Ok(false) };
    os::has_writer(&file).with_context(|| {
        format!("cannot tell whether {} is in use: --watch needs Linux, a local file system, and the files' owner or root", path.display())
    })
}

/// Renames each file to a name of its own, and tells whether they all still are as stamped,
/// with no writer. If not, the renamed ones are taken up like any other file in a later round.
pub fn claim_all<'a>(
    files: impl Iterator<Item = (&'a mut PathBuf, Stamp)>,
    settle: Duration,
) -> Result<bool> {
    let mut claimed = Vec::new();
    let mut intact = true;
    for (path, stamp) in files {
        match claim(path).with_context(|| format!("cannot take over {}", path.display()))? {
            Some(new_path) => *path = new_path,
            None => intact = false,
        }
        claimed.push((path, stamp));
    }
    // A program may have found a file under its old name just before that went.
    std::thread::sleep(settle);
    for (path, stamp) in claimed {
        intact = intact && !is_open_for_writing(path)? && Stamp::of(path).ok() == Some(stamp);
    }
    Ok(intact)
}

/// The new path, or `None` if the file is busy or gone.
fn claim(path: &Path) -> io::Result<Option<PathBuf>> {
    if path
        .file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(CLAIMED_PREFIX.as_bytes()))
    {
        return Ok(Some(path.to_owned()));
    }
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    // A `%m` writer holds its lock while it adds to the file or puts a new one in its place.
    if !os::try_lock_out_writers(&file)? || Stamp::of(path).ok() != Some(file.metadata()?.into()) {
        return Ok(None);
    }
    let claimed = path.with_file_name(format!("{CLAIMED_PREFIX}{}.profraw", random_name()));
    match fs::rename(path, &claimed) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        renamed => renamed.map(|()| Some(claimed)),
    }
}

#[cfg(target_os = "linux")]
mod os {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;

    use rustix::fs::{FlockOperation, fcntl_lock};
    use rustix::io::Errno;

    /// The kernel grants a read lease only if there is no writer. Closing the file ends it.
    pub fn has_writer(file: &File) -> io::Result<bool> {
        // SAFETY: both calls take only integers, and no code here has a use for SIGIO, which
        // would end the process if a writer came while the lease is held.
        let leased = unsafe {
            libc::signal(libc::SIGIO, libc::SIG_IGN);
            libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) == 0
        };
        match io::Error::last_os_error() {
            _ if leased => Ok(false),
            error if error.kind() == io::ErrorKind::WouldBlock => Ok(true),
            error => Err(error),
        }
    }

    pub fn try_lock_out_writers(file: &File) -> io::Result<bool> {
        match fcntl_lock(file, FlockOperation::NonBlockingLockShared) {
            Err(Errno::AGAIN | Errno::ACCESS) => Ok(false),
            locked => Ok(locked.map(|()| true)?),
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    use std::fs::File;
    use std::io;

    pub fn has_writer(_: &File) -> io::Result<bool> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn try_lock_out_writers(_: &File) -> io::Result<bool> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
