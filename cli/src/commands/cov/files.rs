//! Which source files a report is of, and where they are on this machine.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use bstr::ByteSlice;
use profmill_analyzer::coverage::{Coverage, File, without_dots};
use regex::bytes::Regex;

use crate::io::messages::{self, some_of};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Source files")]
pub struct FileArgs {
    /// Leave out the files whose paths match
    #[arg(long, value_name = "REGEX")]
    ignore_filename_regex: Vec<Regex>,

    /// Keep only the files whose paths match
    #[arg(long, value_name = "REGEX")]
    include_filename_regex: Vec<Regex>,

    /// Look in TO for the sources that were compiled in FROM
    #[arg(long, value_name = "FROM,TO", value_parser = parse_pair)]
    path_equivalence: Vec<(PathBuf, PathBuf)>,
}

impl FileArgs {
    /// The files at or under `sources`, in that order, or all if there are none.
    pub fn choose<'a>(&self, coverage: &'a Coverage, sources: &[PathBuf]) -> Result<Vec<&'a File>> {
        let files = match sources {
            [] => coverage.files().iter().collect(),
            _ => self.under(coverage.files(), sources)?,
        };
        let is_wanted = |file: &&File| {
            let matches = |pattern: &Regex| pattern.is_match(file.path());
            let included = &self.include_filename_regex;
            (included.is_empty() || included.iter().any(matches))
                && !self.ignore_filename_regex.iter().any(matches)
        };
        Ok(files.into_iter().filter(is_wanted).collect())
    }

    fn under<'a>(&self, files: &'a [File], sources: &[PathBuf]) -> Result<Vec<&'a File>> {
        let here = std::env::current_dir()?;
        let absolute = |path: &Path| plain(here.join(path).as_os_str().as_encoded_bytes());
        // Paths sort step by step, so all that are under one folder are neighbours.
        let mut places: Vec<(PathBuf, &File)> = files
            .iter()
            .flat_map(|file| {
                [self.local(file), plain(file.path())].map(|path| (absolute(&path), file))
            })
            .collect();
        places.sort_by(|a, b| a.0.cmp(&b.0));
        let (mut chosen, mut is_chosen, mut unknown) =
            (Vec::new(), vec![false; files.len()], Vec::new());
        for source in sources {
            let below = |root: PathBuf| {
                let first = places.partition_point(|(path, _)| *path < root);
                places[first..].iter().take_while(move |(path, _)| path.starts_with(&root))
            };
            // A compiler may have seen the path with its links resolved.
            let roots = [Some(absolute(source)), source.canonicalize().ok()];
            let mut found: Vec<&File> =
                roots.into_iter().flatten().flat_map(below).map(|at| at.1).collect();
            found.sort_by_key(|file| file.index());
            // A header with no code is a fine thing to name, but such a folder is a mistake.
            unknown.extend((found.is_empty() && !source.is_file()).then(|| source.display()));
            chosen.extend(
                found
                    .into_iter()
                    .filter(|file| !std::mem::replace(&mut is_chosen[file.index()], true)),
            );
        }
        let all: Vec<_> = sources.iter().map(|source| source.display()).collect();
        ensure!(
            !chosen.is_empty(),
            "no profile, matching binary or covered source is at {}{}",
            some_of(&all),
            files.first().map_or(String::new(), |file| format!(
                "; the sources are such as {}, and --path-equivalence=FROM,TO moves them",
                file.path_text()
            ))
        );
        if !unknown.is_empty() {
            messages::warning(format_args!("no covered source is at {}", some_of(&unknown)));
        }
        Ok(chosen)
    }

    /// Where to read `file`.
    pub fn local(&self, file: &File) -> PathBuf {
        let compiled = plain(&file.path().replace("\\", "/"));
        let moved =
            |(from, to): &(PathBuf, PathBuf)| Some(to.join(compiled.strip_prefix(from).ok()?));
        let moved = self.path_equivalence.iter().find_map(moved);
        moved.unwrap_or_else(|| file.path().to_path_lossy().into_owned())
    }
}

fn plain(path: &[u8]) -> PathBuf {
    without_dots(path).to_path_lossy().into_owned()
}

fn parse_pair(text: &str) -> Result<(PathBuf, PathBuf), &'static str> {
    let pair = text.split_once(',').filter(|(from, to)| !from.is_empty() && !to.is_empty());
    let (from, to) = pair.ok_or("expected FROM,TO")?;
    Ok((plain(from.replace('\\', "/").as_bytes()), to.into()))
}
