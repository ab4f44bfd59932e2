//! What a report is compared with: a change to the source, and an earlier report.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use profmill_analyzer::coverage::{File, LineCoverage, Patch, Review, Selection};

use crate::io::messages::{self, some_of};
use crate::io::read::STDIO;
use crate::io::text_file;

/// Other text that changes is no surprise to miss in a report.
const COMPILED: [&str; 8] = [".c", ".cc", ".cpp", ".cxx", ".cu", ".m", ".mm", ".rs"];

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Changes")]
pub struct ChangeArgs {
    /// Also report on the lines changed since this git revision, or by this patch file
    #[arg(long, value_name = "REV|PATCH")]
    pub diff: Option<PathBuf>,

    /// Also report what was lost or gained since this lcov file
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
}

impl ChangeArgs {
    pub fn review<'a>(&self, selection: &Selection<'a>) -> Result<Review<'a>> {
        let patch = self.diff.as_deref().map(|diff| {
            read_patch(diff, selection).with_context(|| format!("--diff {}", diff.display()))
        });
        let baseline = self.baseline.as_deref().map(|path| read_lcov(path, path.display()));
        Ok(Review::new(selection, patch.transpose()?.as_ref(), baseline.transpose()?.as_ref()))
    }
}

pub fn read_lcov(path: &Path, label: impl std::fmt::Display) -> Result<LineCoverage> {
    let text = text_file::read_large(path)?;
    ensure!(!text.trim_ascii().is_empty(), "{label}: it is empty, as a failed export leaves it");
    LineCoverage::read(&text).with_context(|| label.to_string())
}

fn read_patch(diff: &Path, selection: &Selection) -> Result<Patch> {
    let root = match selection.coverage.root() {
        [] => Path::new(".").into(),
        root => root.to_path_lossy(),
    };
    let files = selection.coverage.files();
    let known: HashSet<&[u8]> = files.iter().map(File::name).collect();
    let is_file = diff == Path::new(STDIO) || diff.metadata().is_ok_and(|it| !it.is_dir());
    let text =
        if is_file { text_file::read(diff)? } else { git_diff(&root, diff.as_os_str(), &known)? };
    let patch = Patch::read(&text)?;
    if is_file && text.trim_ascii().is_empty() {
        messages::warning(format_args!(
            "{} is empty, so no line counts as changed",
            diff.display()
        ));
    }

    // A patch for some other folder would pass any gate.
    let names: Vec<&[u8]> = patch.names().collect();
    let is_here = |name: &&[u8]| known.contains(name) || root.join(name.to_path_lossy()).exists();
    ensure!(
        names.is_empty() || names.iter().any(is_here),
        "none of its files, such as {}, is in {}; --root names the folder that its paths start from",
        names[0].as_bstr(),
        root.display()
    );
    let is_unmapped =
        |name: &&[u8]| !known.contains(name) && COMPILED.iter().any(|end| name.ends_with_str(end));
    let unmapped: Vec<_> = names.into_iter().filter(is_unmapped).map(ByteSlice::as_bstr).collect();
    if !unmapped.is_empty() {
        messages::warning(format_args!(
            "no binary has code from {}, so those changes are not counted",
            some_of(&unmapped)
        ));
    }
    Ok(patch)
}

/// What the working tree has changed since it left `revision`, as a pull request would show it.
/// Those of the `compiled` files that git does not track yet are in it too.
pub fn git_diff(root: &Path, revision: &OsStr, compiled: &HashSet<&[u8]>) -> Result<Vec<u8>> {
    let git = |arguments: &[&str]| {
        let mut command = Command::new("git");
        command.current_dir(root).arg("--literal-pathspecs").args(arguments);
        command
    };
    let base = run(git(&["merge-base", "--end-of-options", "HEAD"]).arg(revision)).context(
        "it is no file, nor one revision that shares history with HEAD (a shallow clone may lack it)",
    )?;
    let mut diff = git(&[
        "diff",
        "--no-ext-diff",
        "--no-textconv",
        "--no-color",
        "--relative",
        "--find-renames",
    ]);
    diff.args(["--unified=0", "--submodule=short", "--src-prefix=a/", "--dst-prefix=b/"]);
    diff.arg(base.trim_ascii().to_os_str_lossy()).arg("--");

    let untracked = run(&mut git(&["ls-files", "-z", "--others", "--exclude-standard"]))?;
    let untracked: Vec<&[u8]> =
        untracked.split_str("\0").filter(|name| compiled.contains(name)).collect();
    // A copy of the index lets git see them, and find renames, while the user's own stays as it is.
    let folder = tempfile::tempdir()?;
    if !untracked.is_empty() {
        let (own, copy) =
            (run(&mut git(&["rev-parse", "--git-path", "index"]))?, folder.path().join("index"));
        let own = root.join(own.trim_ascii().to_path_lossy());
        std::fs::copy(&own, &copy)?;
        // By the index's own time, git knows which files may have changed in the same second.
        std::fs::File::options()
            .write(true)
            .open(&copy)?
            .set_modified(own.metadata()?.modified()?)?;
        let mut list = tempfile::tempfile()?;
        list.write_all(&untracked.join(&0))?;
        list.rewind()?;
        let mut add =
            git(&["add", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul"]);
        run(add.env("GIT_INDEX_FILE", &copy).stdin(list))?;
        diff.env("GIT_INDEX_FILE", copy);
    }
    run(&mut diff)
}

fn run(git: &mut Command) -> Result<Vec<u8>> {
    let output = git.output().context("cannot run git")?;
    ensure!(
        output.status.success(),
        "git: {}: {}",
        output.status,
        output.stderr.trim_ascii().as_bstr()
    );
    Ok(output.stdout)
}
