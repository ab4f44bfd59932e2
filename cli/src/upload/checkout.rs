//! Which commit and branch a job is on, from git or from the CI's variables.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use profmill_service::Label;

use crate::io::platform::RealPath;

/// Those of GitHub Actions, GitLab CI, Buildkite, CircleCI and Jenkins.
const COMMIT_VARIABLES: [&str; 5] =
    ["GITHUB_SHA", "CI_COMMIT_SHA", "BUILDKITE_COMMIT", "CIRCLE_SHA1", "GIT_COMMIT"];
const BRANCH_VARIABLES: [&str; 6] = [
    "GITHUB_HEAD_REF",
    "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME",
    "CI_COMMIT_BRANCH",
    "BUILDKITE_BRANCH",
    "CIRCLE_BRANCH",
    "BRANCH_NAME",
];
/// GitLab sets the first only where it tests the result of the merge.
const BASE_VARIABLES: [&str; 2] =
    ["CI_MERGE_REQUEST_TARGET_BRANCH_SHA", "CI_MERGE_REQUEST_DIFF_BASE_SHA"];

/// Adds the labels `commit` and `branch`, unless they were given.
pub fn label(labels: &mut Vec<Label>) -> Result<()> {
    if Label::find(labels, "commit").is_some() {
        // The checkout may be of another commit, so its branch says nothing.
        let is_here = Label::find(labels, "commit") == head().as_deref();
        return if is_here { label_branch(labels) } else { Ok(()) };
    }
    let commit =
        head().context("this is no git checkout; name the commit with --label commit=SHA")?;
    let changes = git(&["status", "--porcelain", "--untracked-files=no"]).unwrap_or_default();
    ensure!(
        changes.is_empty(),
        "tracked files have changed, so this may not be the coverage of {commit}; commit them, \
         or say that it is with --label commit={commit}"
    );
    labels.push(new_label("commit", &commit)?);
    label_branch(labels)
}

fn label_branch(labels: &mut Vec<Label>) -> Result<()> {
    // A CI's checkout is often on no branch.
    let pushed = || Some(variable("GITHUB_REF")?.strip_prefix("refs/heads/")?.to_owned());
    let branch = BRANCH_VARIABLES.into_iter().find_map(variable).or_else(pushed);
    let branch = branch.or_else(|| git(&["symbolic-ref", "--short", "HEAD"]));
    if let Some(branch) = branch.filter(|_| Label::find(labels, "branch").is_none()) {
        labels.push(new_label("branch", &branch)?);
    }
    Ok(())
}

pub fn new_label(name: &str, value: &str) -> Result<Label> {
    format!("{name}={value}").parse().map_err(|rule| anyhow!("the {name} {value}: {rule}"))
}

/// The whole name of a commit. One that git does not know stays as it is.
pub fn resolve(revision: &str) -> String {
    let commit = format!("{revision}^{{commit}}");
    git(&["rev-parse", "--verify", "--end-of-options", &commit]).unwrap_or(revision.into())
}

/// The commit that this checkout's changes start from. `target` is the branch that they are for.
pub fn base(target: Option<&str>) -> Result<String> {
    if target.is_none()
        && let Some(base) =
            BASE_VARIABLES.into_iter().find_map(variable).or_else(base_of_test_merge)
    {
        return Ok(base);
    }
    let targets = match target.map(String::from).or_else(|| variable("GITHUB_BASE_REF")) {
        Some(target) => vec![format!("origin/{target}"), target],
        None => ["origin/HEAD", "origin/main", "origin/master", "main", "master"]
            .map(String::from)
            .into(),
    };
    let shared = |target: &String| git(&["merge-base", "--end-of-options", "HEAD", target]);
    targets.iter().find_map(shared).with_context(|| {
        format!(
            "git finds no commit that HEAD shares with {}; fetch more history, or give --commit",
            targets.join(" or ")
        )
    })
}

/// What to compare `commit` with, if it is the one that is checked out. A commit of the default
/// branch has no [`base`] but itself, so it is compared with its parent.
pub fn compared_with(commit: &str) -> Option<String> {
    head().filter(|head| head == commit)?;
    base(None).ok().filter(|base| base != commit).or_else(first_parent)
}

/// The top folder of the checkout.
pub fn root() -> Option<PathBuf> {
    Path::new(&git(&["rev-parse", "--show-toplevel"])?).real_path().ok()
}

/// Their paths from `root`, each with a zero byte after it.
pub fn tracked_files(root: &Path) -> Option<String> {
    git(&["-C", root.to_str()?, "ls-files", "-z", "--recurse-submodules"])
}

/// For a pull request, GitHub checks out its merge into the target branch. That commit names its
/// parents even in a clone that has no other.
fn base_of_test_merge() -> Option<String> {
    let is_test_merge =
        variable("GITHUB_REF")?.ends_with("/merge") && variable("GITHUB_SHA") == head();
    first_parent().filter(|_| is_test_merge)
}

fn first_parent() -> Option<String> {
    let commit = git(&["cat-file", "commit", "HEAD"])?;
    commit.lines().find_map(|line| Some(line.strip_prefix("parent ")?.into()))
}

/// A job may check out another commit than its variables name, so git is asked first.
fn head() -> Option<String> {
    git(&["rev-parse", "--verify", "HEAD"])
        .or_else(|| COMMIT_VARIABLES.into_iter().find_map(variable))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).stderr(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}
