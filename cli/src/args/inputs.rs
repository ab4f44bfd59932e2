//! The inputs that arguments and list files name, with their weights.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;
use profmill_analyzer::content_lines;

use crate::io::sources::{self, Source};
use crate::io::text_file;

#[derive(Default, clap::Args)]
#[group(skip)]
pub struct InputArgs {
    /// Profiles, or folders or archives of them; `-` is stdin
    #[arg(value_name = "INPUT")]
    pub paths: Vec<PathBuf>,

    /// An input that counts WEIGHT times
    #[arg(long, value_name = "WEIGHT,INPUT")]
    weighted_input: Vec<PathBuf>,

    /// A file with one [WEIGHT,]INPUT on each line; `-` is stdin
    #[arg(long, short = 'f', value_name = "LIST")]
    input_files: Vec<PathBuf>,
}

impl InputArgs {
    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.weighted_input.is_empty() && self.input_files.is_empty()
    }

    pub fn sources(self) -> Result<Vec<Source>> {
        let mut named: Vec<(u64, PathBuf)> = self.paths.into_iter().map(|path| (1, path)).collect();
        for argument in &self.weighted_input {
            let weighted = split_weight(argument.as_os_str().as_encoded_bytes());
            named.push(weighted.with_context(|| {
                format!(
                    "--weighted-input {}: expected WEIGHT,INPUT with a whole WEIGHT of 1 or more",
                    argument.display()
                )
            })?);
        }
        for list in &self.input_files {
            for (number, line) in content_lines(&text_file::read(list)?) {
                named.push(
                    list_entry(line)
                        .with_context(|| format!("{}, line {number}", list.display()))?,
                );
            }
        }
        sources::list(named)
    }
}

fn list_entry(line: &[u8]) -> Result<(u64, PathBuf)> {
    let whole = to_path(line);
    let Some((weight, rest)) = line.split_once_str(",") else { return Ok((1, whole)) };
    // A comma may be part of the path, even after digits.
    match split_weight(line) {
        Some(weighted) if weighted.1.exists() || !whole.exists() => Ok(weighted),
        None if !whole.exists() && to_path(rest.trim_ascii()).exists() => {
            bail!("the weight {:?} is not a whole number of 1 or more", weight.as_bstr())
        }
        _ => Ok((1, whole)),
    }
}

fn split_weight(text: &[u8]) -> Option<(u64, PathBuf)> {
    let (weight, path) = text.split_once_str(",")?;
    let weight = weight.trim_ascii().to_str().ok()?.parse().ok().filter(|&weight| weight > 0)?;
    Some((weight, to_path(path.trim_ascii_start())))
}

/// No shell has seen this path, so `~/` is still in it.
fn to_path(text: &[u8]) -> PathBuf {
    match text.strip_prefix(b"~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest.to_path_lossy()),
        None => text.to_path_lossy().into_owned(),
    }
}
