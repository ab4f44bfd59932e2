//! The file that gets a module's profile.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::io::output;
use crate::io::random::random_name;

pub struct Destination(PathBuf);

impl Destination {
    /// Fails now, and not after the run, if the file cannot be made.
    pub fn new(pattern: &str) -> Result<Self> {
        // Process IDs come round again, in containers at once.
        let unique = format!("{}_{:.8}", std::process::id(), random_name());
        let path = PathBuf::from(expand(pattern, &unique)?);
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)
                .with_context(|| format!("cannot make {}", folder.display()))?;
        }
        // A pipe's reader would take the trial for the whole.
        if path.metadata().ok().is_none_or(|old| old.is_file() || old.is_dir()) {
            drop(output::stage(&path, |_| Ok(()))?);
        }
        Ok(Self(path))
    }

    pub fn write(self, profile: &[u8]) -> Result<()> {
        output::write(&self.0, |out| out.write_all(profile))
    }
}

fn expand(pattern: &str, unique: &str) -> Result<String> {
    let mut pieces = pattern.split('%');
    let mut name = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.trim_start_matches(|next: char| next.is_ascii_digit()).split_at_checked(1) {
            Some(("p" | "m", rest)) => name.extend([unique, rest]),
            Some(("c", rest)) => name += rest,
            Some((letter @ ("h" | "t" | "b"), _)) => {
                bail!("{pattern}: `run` does not fill in %{letter}")
            }
            _ => name.extend(["%", piece]),
        }
    }
    Ok(name)
}
