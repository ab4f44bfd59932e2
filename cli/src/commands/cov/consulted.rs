//! What `profmill cov` reads of a project besides its inputs. The viewer needs the same files to
//! reach the same totals.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::Result;
use bstr::ByteSlice;
use clap::Parser;
use profmill_analyzer::coverage::{Coverage, Project, SourceTree};

use super::files::{FileArgs, Scope};
use super::inputs::InputArgs;
use super::source_tree::LocalSources;

pub struct Consulted {
    pub config: Option<PathBuf>,
    pub sources: Vec<PathBuf>,
    /// Files that matter only by being there, such as the marks of build folders.
    pub marks: Vec<PathBuf>,
}

#[derive(Parser)]
struct Args {
    #[command(flatten)]
    inputs: InputArgs,

    #[command(flatten)]
    files: FileArgs,
}

/// Notes what is found in the tree.
struct WatchedTree<'a> {
    tree: &'a LocalSources,
    read: Mutex<BTreeSet<PathBuf>>,
    seen: Mutex<BTreeSet<PathBuf>>,
}

impl Consulted {
    /// Goes through a report on `inputs`, and writes none.
    pub fn by_report_on(inputs: &[PathBuf]) -> Result<Self> {
        let options = ["cov", "--failure-mode=all", "--"].map(OsStr::new);
        let words = options.into_iter().chain(inputs.iter().map(|path| path.as_os_str()));
        let args = Args::try_parse_from(words)?;
        let scope = args.files.scope()?;
        let tree =
            WatchedTree { tree: &scope.sources, read: Mutex::default(), seen: Mutex::default() };
        // The page says why there is no report, and may yet be given what is lacking.
        _ = args.count(&scope, &tree);
        let [read, seen] =
            [tree.read, tree.seen].map(|paths| paths.into_inner().expect("no panic"));
        Ok(Self {
            config: scope.config_path,
            marks: seen.difference(&read).cloned().collect(),
            sources: read.into_iter().collect(),
        })
    }
}

impl Args {
    fn count(&self, scope: &Scope, tree: &WatchedTree) -> Result<Coverage> {
        let inputs = self.inputs.gather(scope, &[])?;
        let project = Project { tree, ..scope.project() };
        Ok(Coverage::of_project(&inputs.mappings, &inputs.merges, inputs.lcov, &project)?)
    }
}

impl SourceTree for WatchedTree<'_> {
    fn locate(&self, path: &[u8]) -> Vec<u8> {
        self.tree.locate(path)
    }

    fn read(&self, path: &[u8]) -> Option<Vec<u8>> {
        self.tree.read(path).inspect(|_| note(&self.read, path))
    }

    fn exists(&self, path: &[u8]) -> bool {
        self.tree.exists(path).then(|| note(&self.seen, path)).is_some()
    }
}

fn note(paths: &Mutex<BTreeSet<PathBuf>>, path: &[u8]) {
    paths.lock().expect("no panic").insert(path.to_path_lossy().into_owned());
}
