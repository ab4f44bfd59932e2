//! Finds clang, and gives the flags that make it count.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use super::runs::{self, Writing};
use super::suite;

/// `CC` and `CXX`, for those that the user has not set, if clang is installed.
pub fn compilers() -> Vec<(&'static str, OsString)> {
    let Some(suffix) = suffix() else { return Vec::new() };
    let unset = [("CC", "clang"), ("CXX", "clang++")]
        .into_iter()
        .filter(|(variable, _)| std::env::var_os(variable).is_none_or(|value| value.is_empty()));
    unset.map(|(variable, driver)| (variable, format!("{driver}{suffix}").into())).collect()
}

/// What follows `clang` in the name of the plain one, or else of the newest: Debian has `clang-19`.
fn suffix() -> Option<String> {
    let folders = suite::search_path();
    if folders.iter().any(|folder| super::hooks::path(folder, "clang").is_file()) {
        return Some(String::new());
    }
    let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
    let release = |entry: fs::DirEntry| {
        entry.file_name().to_str()?.strip_prefix("clang-")?.parse::<u32>().ok()
    };
    entries.filter_map(release).max().map(|release| format!("-{release}"))
}

/// Without the last, threads that race lose counts.
pub const COMPILE_FLAGS: [&str; 2] = ["-fcoverage-mapping", "-fprofile-update=atomic"];

/// Runs are matched to programs by ID.
pub const LINK_FLAGS: &[&str] = if cfg!(target_os = "linux") { &["-Wl,--build-id"] } else { &[] };

/// The flag for both compiling and linking. A program that is started without our variable would
/// otherwise write into its current folder.
pub fn generate_flag(project_folder: &Path, writing: Writing) -> String {
    format!(
        "-fprofile-instr-generate={}",
        runs::outside(&runs::strays(project_folder), writing).display()
    )
}
