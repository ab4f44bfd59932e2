//! Finds the project that the current folder is in, and the folder of ours that belongs to it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use regex::Regex;
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use super::suite;
use crate::io::platform::RealPath;

/// Our folder in a project that has no target folder.
const BUILD_FOLDER: &str = "build-profmill";

/// Our folder in cargo's target folder.
const IN_TARGET: &str = "profmill";

const BUILD_DIR_VARIABLE: &str = "PROFMILL_BUILD_DIR";

pub struct Project {
    pub root: PathBuf,
    /// Where the build with counters and the record are kept.
    pub folder: PathBuf,
    pub workspace: Option<Workspace>,
    pub has_cmake: bool,
}

/// The part of `cargo metadata` that matters here.
#[derive(Deserialize)]
pub struct Workspace {
    workspace_root: PathBuf,
    pub target_directory: PathBuf,
    pub packages: Vec<Package>,
}

#[derive(Deserialize)]
pub struct Package {
    pub id: String,
    pub name: String,
}

impl Project {
    /// The nearest cargo workspace or CMake project, or else the current folder.
    pub fn find() -> Result<Self> {
        let here = std::env::current_dir()?.real_path()?;
        let has_manifest = |folder: &Path| folder.join("Cargo.toml").is_file();
        let is_root = |folder: &&Path| {
            has_manifest(folder) || is_cmake_project(folder) || folder.join(BUILD_FOLDER).is_dir()
        };
        let nearest = here.ancestors().find(is_root).unwrap_or(&here);
        let workspace = has_manifest(nearest).then(Workspace::read).transpose()?;
        let root = workspace.as_ref().map_or(nearest, |it| &it.workspace_root).real_path()?;
        let folder = match (chosen_folder()?, &workspace) {
            (Some(folder), _) => folder,
            (None, None) => root.join(BUILD_FOLDER),
            (None, Some(Workspace { target_directory, workspace_root, .. })) => {
                // Several workspaces may share one target folder.
                let own = xxh3_64(root.as_os_str().as_encoded_bytes());
                if target_directory.starts_with(workspace_root) {
                    target_directory.join(IN_TARGET)
                } else {
                    target_directory.join(format!("{IN_TARGET}-{own:016x}"))
                }
            }
        };
        Ok(Self { has_cmake: is_cmake_project(&root), root, folder, workspace })
    }

    /// The same as [`Self::folder`], without waiting for cargo where that is plain to see.
    pub fn find_folder() -> Result<PathBuf> {
        let usual = std::env::current_dir()?.join("target").join(IN_TARGET);
        match chosen_folder()? {
            Some(folder) => Ok(folder),
            None if usual.is_dir() && std::env::var_os("CARGO_TARGET_DIR").is_none() => Ok(usual),
            None => Ok(Self::find()?.folder),
        }
    }
}

impl Workspace {
    fn read() -> Result<Self> {
        let mut metadata = cargo();
        metadata.args(["metadata", "--no-deps", "--format-version=1"]);
        serde_json::from_slice(&suite::output_of(&mut metadata)?).context("cargo metadata")
    }
}

pub fn cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
}

fn chosen_folder() -> Result<Option<PathBuf>> {
    let chosen = std::env::var_os(BUILD_DIR_VARIABLE).filter(|folder| !folder.is_empty());
    Ok(chosen.map(std::path::absolute).transpose()?)
}

/// The lists in a project's subfolders seldom call `project`.
fn is_cmake_project(folder: &Path) -> bool {
    fs::read(folder.join("CMakeLists.txt")).is_ok_and(|list| {
        let call = Regex::new(r"(?im)^\W*project\s*\(").expect("a valid pattern");
        call.is_match(&String::from_utf8_lossy(&list))
    })
}
