//! Writes results so that a file is either the old one or the whole new one.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use profmill_analyzer::input::OWN_PREFIX;
use serde::Serialize;
use tempfile::TempPath;

use crate::io::platform::{IGNORES_CASE, RealPath, is_windows_device};
use crate::io::read::STDIO;

/// Large enough to make system calls rare, small enough to stay in the second-level cache.
const BUFFER_BYTES: usize = 256 << 10;

pub type Writer = BufWriter<Box<dyn Write>>;

/// A result that is written in full but not yet in its place. Dropping it leaves no trace.
#[must_use]
pub struct Staged(Option<(TempPath, PathBuf)>);

impl Staged {
    /// Where its bytes are now, unless they went to a pipe or a device.
    pub fn path(&self) -> Option<&Path> {
        self.0.as_ref().map(|(temporary, _)| &**temporary)
    }

    /// As [`Self::publish`], and the file then survives a crash of the machine.
    pub fn publish_durably(self) -> Result<()> {
        let Some((temporary, path)) = &self.0 else { return Ok(()) };
        let path = path.clone();
        // Windows syncs only a file that is open for writing.
        let file = OpenOptions::new().read(true).write(cfg!(windows)).open(temporary);
        file.and_then(|file| file.sync_all()).with_context(|| cannot_write(&path))?;
        self.publish()?;
        sync_folder(path.parent().unwrap_or(&path)).with_context(|| cannot_write(&path))
    }

    pub fn publish(self) -> Result<()> {
        let Some((mut temporary, path)) = self.0 else { return Ok(()) };
        // On Windows, `persist` would fail on a long path, and on a file that is being read.
        fs::rename(&temporary, &path).with_context(|| cannot_write(&path))?;
        temporary.disable_cleanup(true);
        Ok(())
    }
}

/// Writes to `path`, or to stdout for `-`.
pub fn write(path: &Path, contents: impl FnOnce(&mut Writer) -> io::Result<()>) -> Result<()> {
    stage(path, contents)?.publish()
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, |out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        writeln!(out)
    })
}

/// Does all of [`write`] that can run out of space.
pub fn stage(path: &Path, contents: impl FnOnce(&mut Writer) -> io::Result<()>) -> Result<Staged> {
    let stage = || -> io::Result<Staged> {
        let (sink, staged) = open(path)?;
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, sink);
        contents(&mut out)?;
        out.flush()?;
        Ok(staged)
    };
    stage().with_context(|| cannot_write(path))
}

fn open(path: &Path) -> io::Result<(Box<dyn Write>, Staged)> {
    if path.as_os_str() == STDIO || path == "/dev/stdout" {
        return Ok((Box::new(io::stdout().lock()), Staged(None)));
    }
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) || is_windows_device(path) {
        // A device or a pipe must be written to, not replaced.
        return Ok((Box::new(OpenOptions::new().write(true).open(path)?), Staged(None)));
    }
    // Through a symbolic link, the file that it names is the one to replace.
    let path = if old.is_some() { path.real_path()? } else { std::path::absolute(path)? };
    let folder = path.parent().unwrap_or(&path);
    let temporary = tempfile::Builder::new()
        .prefix(OWN_PREFIX)
        .make_in(folder, |path| File::create_new(path))?;
    let (file, temporary) = temporary.into_parts();
    if let Some(old) = old {
        file.set_permissions(old.permissions())?;
    }
    Ok((Box::new(file), Staged(Some((temporary, path)))))
}

/// Makes the names in `folder` survive a crash of the machine. Only Unix has a call for that.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(Path::new(".").join(folder))?.sync_all() } else { Ok(()) }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// Whether the reader of an output has left, as `head` does.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Whether two paths name one existing file.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    a.real_path().is_ok_and(|a| b.real_path().is_ok_and(|b| a == b))
}

/// As [`is_same_file`], but only under one name, which is quick to rule out.
pub fn is_itself(a: &Path, b: &Path) -> bool {
    let folded = |path: &Path| path.file_name().map(|name| name.to_string_lossy().to_lowercase());
    (a.file_name() == b.file_name() || IGNORES_CASE && folded(a) == folded(b)) && is_same_file(a, b)
}
