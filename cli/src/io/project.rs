//! The binaries and source files among the inputs, which come out of archives too.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Mutex;

use profmill_analyzer::input::{Opened, Receiver};
use profmill_analyzer::{Fate, Input, Role};
use tempfile::{NamedTempFile, TempPath};

use super::sources::Source;

/// A binary, a source file or an lcov file.
pub struct ProjectFile {
    pub role: Role,
    /// What its user calls it. A member of an archive is `ARCHIVE/MEMBER`.
    pub label: String,
    /// Where it can be read, for as long as this lives.
    pub path: PathBuf,
    /// The index of the source that it is, or that it came in.
    pub source: usize,
    _unpacked: Option<TempPath>,
}

/// Hands on profiles, and copies packed binaries and source to temporary files.
pub struct ProjectReceiver<R> {
    inner: R,
    unpacked: Mutex<HashMap<String, TempPath>>,
}

impl ProjectFile {
    /// A file that its user says has this role.
    pub fn named(role: Role, path: PathBuf) -> Self {
        Self { role, label: path.display().to_string(), path, source: 0, _unpacked: None }
    }
}

impl<R> ProjectReceiver<R> {
    pub fn new(inner: R) -> Self {
        Self { inner, unpacked: Mutex::default() }
    }

    /// `fates` has a list for each of `sources`.
    pub fn finish(
        self,
        sources: &[Source],
        fates: &[Vec<Input>],
    ) -> io::Result<(R, Vec<ProjectFile>)> {
        let mut all_unpacked = self.unpacked.into_inner().expect("no panic");
        let mut files = Vec::new();
        for (index, (source, inputs)) in sources.iter().zip(fates).enumerate() {
            for Input { path: label, fate, .. } in inputs {
                let &Fate::NotAProfile(role @ (Role::Binary | Role::Source | Role::Lcov)) = fate
                else {
                    continue;
                };
                let unpacked = match (all_unpacked.remove(label), &source.piped) {
                    (None, Some(bytes)) => Some(to_temporary(&mut &bytes[..])?),
                    (unpacked, _) => unpacked,
                };
                let path = unpacked.as_deref().unwrap_or(&source.path).to_owned();
                files.push(ProjectFile {
                    role,
                    label: label.clone(),
                    path,
                    source: index,
                    _unpacked: unpacked,
                });
            }
        }
        Ok((self.inner, files))
    }
}

impl<R: Receiver> Receiver for ProjectReceiver<R> {
    fn add(&self, profile: Opened) -> Fate {
        self.inner.add(profile)
    }

    fn keep(&self, path: &str, _: Role, contents: &mut dyn Read) -> io::Result<()> {
        let copy = to_temporary(contents)?;
        self.unpacked.lock().expect("no panic").insert(path.into(), copy);
        Ok(())
    }
}

fn to_temporary(contents: &mut dyn Read) -> io::Result<TempPath> {
    let mut file = NamedTempFile::new()?;
    io::copy(contents, &mut file)?;
    Ok(file.into_temp_path())
}
