//! Finds binaries by build ID, in folders and then on debuginfod servers.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;
use profmill_analyzer::{BuildId, coverage};

use super::debuginfod::Debuginfod;
use super::folders::{Search, walk};
use super::read::is_binary;

/// Which of a build's two files to try first. One that was never stripped serves as both.
#[derive(Clone, Copy)]
pub enum Wanted {
    Executable,
    DebugInfo,
}

pub struct BinarySearch {
    folders: Vec<PathBuf>,
    /// Every binary in the folders. It is made only if one is not where its ID would put it.
    index: OnceLock<HashMap<BuildId, Vec<PathBuf>>>,
    servers: Option<Debuginfod>,
}

pub fn build_ids(binary: &Path) -> Vec<BuildId> {
    File::open(binary).map(coverage::build_ids).unwrap_or_default()
}

impl BinarySearch {
    pub fn new(folders: Vec<PathBuf>, servers: Option<Debuginfod>) -> Self {
        Self { folders, index: OnceLock::new(), servers }
    }

    /// What `read` makes of the first file of build `id` that it takes, or `None` if there is no
    /// such file. It fails if `read` takes none of them, or if a server that is needed fails.
    pub fn find<T>(
        &self,
        id: &BuildId,
        wanted: Wanted,
        read: impl Fn(&Path) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut files = [("", "executable"), (".debug", "debuginfo")];
        if matches!(wanted, Wanted::DebugInfo) {
            files.reverse();
        }
        let hex = id.to_string();
        let (start, rest) = hex.split_at(hex.len().min(2));
        let by_id = self.folders.iter().flat_map(|folder| {
            files.map(|(ending, _)| folder.join(format!(".build-id/{start}/{rest}{ending}")))
        });
        let elsewhere = std::iter::once_with(|| self.index().get(id).cloned()).flatten().flatten();
        let local = by_id.filter(|path| build_ids(path).contains(id)).chain(elsewhere);
        let fetched = files.iter().filter_map(|(_, name)| {
            self.servers
                .as_ref()?
                .fetch(&hex, name, |path| build_ids(path).contains(id))
                .transpose()
        });
        let mut refusal = None;
        for path in local.map(Ok).chain(fetched) {
            match read(&path?) {
                Ok(found) => return Ok(Some(found)),
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        refusal.map_or(Ok(None), Err)
    }

    fn index(&self) -> &HashMap<BuildId, Vec<PathBuf>> {
        self.index.get_or_init(|| {
            let mut index: HashMap<_, Vec<_>> = HashMap::new();
            // The system's folder need not exist.
            let files =
                self.folders.iter().flat_map(|folder| walk(folder, Search::Usual)).flatten();
            for file in files.filter(|file| is_binary(file)) {
                for id in build_ids(&file) {
                    index.entry(id).or_default().push(file.clone());
                }
            }
            index
        })
    }
}
