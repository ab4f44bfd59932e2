//! Which source files a report is of.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use profmill_analyzer::coverage::{
    CONFIG_FILE, Config, Coverage, File, Kept, Pattern, Project, Selection, SourceTree, Standing,
    is_under,
};
use serde::Deserialize;
use serde::de::value::{self, StringDeserializer};

use super::gates::GateArgs;
use super::source_tree::{Equivalence, LocalSources, plain, to_bytes};
use crate::io::messages::{self, some_of};
use crate::io::own_name::is_llvm_cov;
use crate::io::platform::RealPath;
use crate::io::text_file;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Source files")]
pub struct FileArgs {
    /// Leave out the files whose paths match, as the table has them
    #[arg(long, value_name = "REGEX")]
    ignore_filename_regex: Vec<Pattern>,

    /// Keep only the files whose paths match
    #[arg(long, value_name = "REGEX")]
    include_filename_regex: Vec<Pattern>,

    /// Count code that is usually left out
    #[arg(long, value_name = "WHAT", value_delimiter = ',', value_parser = parse_kept())]
    keep: Vec<Kept>,

    /// The project's folder [default: the repository or cargo workspace that this folder is in]
    #[arg(long, value_name = "FOLDER")]
    root: Option<PathBuf>,

    /// Look in TO for the sources that were compiled in FROM
    #[arg(long, value_name = "FROM,TO", value_parser = parse_pair)]
    path_equivalence: Vec<Equivalence>,

    /// The file of filters, exclusions and gates [default: the nearest profmill.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Read no profmill.toml
    #[arg(long, conflicts_with = "config")]
    no_config: bool,
}

/// The user's project, as the arguments and `profmill.toml` describe it.
pub struct Scope {
    pub sources: LocalSources,
    /// With the filters and exclusions of the arguments.
    pub config: Config<GateArgs>,
    pub config_path: Option<PathBuf>,
    here: PathBuf,
    root: Option<PathBuf>,
}

impl FileArgs {
    pub fn scope(&self) -> Result<Scope> {
        let here = std::env::current_dir()?.real_path()?;
        let root = match &self.root {
            Some(root) => {
                Some(root.real_path().with_context(|| format!("--root {}", root.display()))?)
            }
            None => find_root(&here),
        };
        let top = root.as_deref().unwrap_or(&here);
        let folders = here.ancestors().take_while(|folder| folder.starts_with(top)).chain([top]);
        let nearest = folders.map(|folder| folder.join(CONFIG_FILE)).find(|path| path.exists());
        let config_path =
            self.config.clone().or(nearest.filter(|_| !self.no_config && !is_llvm_cov()));
        let read = |path: &Path| {
            Config::read(&text_file::read(path)?).with_context(|| path.display().to_string())
        };
        let mut config = config_path.as_deref().map(read).transpose()?.unwrap_or_default();
        config.keep.extend(&self.keep);
        config.ignore_filename_regex.extend_from_slice(&self.ignore_filename_regex);
        if !self.include_filename_regex.is_empty() {
            config.include_filename_regex.clone_from(&self.include_filename_regex);
        }
        let starts = root.iter().chain([&here]).cloned().collect();
        let sources = LocalSources::new(self.path_equivalence.clone(), starts);
        Ok(Scope { sources, config, config_path, here, root })
    }
}

/// The nearest repository, or else the outermost folder of a cargo workspace or of a `profmill.toml`.
pub fn find_root(here: &Path) -> Option<PathBuf> {
    let has = |folder: &Path, names: &[&str]| names.iter().any(|name| folder.join(name).exists());
    let repository = here.ancestors().find(|folder| has(folder, &[".git", ".hg", ".jj"]));
    let workspaces = here.ancestors().filter(|folder| has(folder, &["Cargo.toml", CONFIG_FILE]));
    repository.or_else(|| workspaces.last()).map(Path::to_owned)
}

impl Scope {
    /// All of the project. A caller adds what narrows it.
    pub fn project(&self) -> Project<'_> {
        Project {
            tree: &self.sources,
            root: self.root.as_deref().map(to_bytes),
            here: Some(to_bytes(&self.here)),
            keep: self.config.keeps(),
            ..Project::default()
        }
    }

    /// Where a path that the user typed is, in the terms of [`Self::project`].
    pub fn locate(&self, path: &Path) -> Vec<u8> {
        self.sources.locate(&to_bytes(&self.here.join(path)))
    }

    /// Whether the filters keep a file.
    pub fn wants(&self, name: &[u8], path: &[u8]) -> bool {
        self.config.wants(self.root.as_deref().map(to_bytes).as_deref(), name, path)
    }

    /// Fails unless the report has something at each of `named`.
    pub fn check_named(&self, selection: &Selection, named: &[PathBuf]) -> Result<()> {
        let all = selection.coverage.files();
        let reported = Vec::from_iter(selection.files.iter().map(|&(file, _)| file));
        let mut problems = Vec::new();
        for path in named {
            let place = self.locate(path);
            // Both lists are in order of path.
            let is_there = |file: &File| is_under(file.path(), &place);
            let from = &reported[reported.partition_point(|file| file.path() < &place[..])..];
            if from
                .iter()
                .take_while(|file| file.path().starts_with(&place))
                .any(|file| is_there(file))
            {
                continue;
            }
            let path = path.display();
            problems.push(match all.iter().find(|file| is_there(file)).map(File::standing) {
                None => format!("no covered source is at {path}"),
                Some(Standing::NotAskedFor) => {
                    format!("{path} is named, but a filter leaves it out")
                }
                Some(_) => format!("all the code at {path} is excluded; --keep counts it"),
            });
        }
        match (&problems[..], all.iter().any(|file| self.sources.exists(file.path()))) {
            ([], _) => Ok(()),
            (_, true) => bail!("{}", some_of(&problems)),
            (_, false) => bail!("{}{}", some_of(&problems), example(all)),
        }
    }

    /// The files that llvm-cov reports on: those at or under `named`, in that order, or else all.
    pub fn choose_as_llvm_cov<'a>(
        &self,
        coverage: &'a Coverage,
        named: &[PathBuf],
    ) -> Result<Vec<&'a File>> {
        let mut files = match named {
            [] => coverage.files().iter().collect(),
            _ => self.under(coverage.files(), named)?,
        };
        files.retain(|file| self.wants(file.path(), file.path()));
        Ok(files)
    }

    fn under<'a>(&self, files: &'a [File], sources: &[PathBuf]) -> Result<Vec<&'a File>> {
        let absolute = |path: &Path| plain(&to_bytes(&self.here.join(path)));
        // Paths sort step by step, so all that are under one folder are neighbours.
        let mut places: Vec<(PathBuf, &File)> = files
            .iter()
            .flat_map(|file| {
                [self.sources.moved(file.path()), plain(file.path())]
                    .map(|path| (absolute(&path), file))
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
            let roots = [Some(absolute(source)), source.real_path().ok()];
            let mut found: Vec<&File> =
                roots.into_iter().flatten().flat_map(below).map(|at| at.1).collect();
            found.sort_by_key(|file| file.index());
            // To llvm-cov's callers, a header with no code is a fine thing to name.
            unknown.extend((found.is_empty() && !source.is_file()).then(|| source.display()));
            chosen.extend(
                found
                    .into_iter()
                    .filter(|file| !std::mem::replace(&mut is_chosen[file.index()], true)),
            );
        }
        let all: Vec<_> = sources.iter().map(|source| source.display()).collect();
        ensure!(!chosen.is_empty(), "no covered source is at {}{}", some_of(&all), example(files));
        if !unknown.is_empty() {
            messages::warning(format_args!("no covered source is at {}", some_of(&unknown)));
        }
        Ok(chosen)
    }
}

fn example(files: &[File]) -> String {
    files.first().map_or(String::new(), |file| {
        format!(
            "; the sources are such as {}, and --path-equivalence=FROM,TO moves them",
            file.path_text()
        )
    })
}

fn parse_kept() -> impl TypedValueParser<Value = Kept> {
    let choices = [
        ("dependencies", "Files outside the repository, or in its build folders and submodules"),
        ("tests", "Rust's #[cfg(test)] items, #[test] functions and tests/ folders"),
        ("marked", "What LCOV_EXCL_LINE and its like mark"),
        ("all", "All three"),
    ];
    PossibleValuesParser::new(choices.map(|(name, help)| PossibleValue::new(name).help(help)))
        .try_map(|name| Kept::deserialize(StringDeserializer::<value::Error>::new(name)))
}

fn parse_pair(text: &str) -> Result<Equivalence, &'static str> {
    let pair = text.split_once(',').filter(|(from, to)| !from.is_empty() && !to.is_empty());
    let (from, to) = pair.ok_or("expected FROM,TO")?;
    Ok((plain(from.replace('\\', "/").as_bytes()), to.into()))
}
