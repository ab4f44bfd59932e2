use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use profmill_analyzer::record::{Shape, Test, TestRecord};

use super::recorded::{ListArgs, TestArgs};
use crate::io::messages::{self, some_of};
use crate::io::platform::RealPath;
use crate::test::folders;
use crate::test::store::LastRecord;

#[derive(clap::Args)]
pub struct Args {
    /// FILE:LINE, FILE:FIRST-LAST, a whole FILE, or a function's name
    #[arg(value_name = "PLACE")]
    place: String,

    /// Binaries, and a folder with a raw profile or a folder of them for each test
    /// [default: the last `profmill test`]
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    #[command(flatten)]
    tests: TestArgs,

    #[command(flatten)]
    list: ListArgs,
}

enum Place<'a> {
    Lines(&'a Path, RangeInclusive<u32>),
    Function(&'a str),
}

/// The ways in which the compiler spelled the path of one file.
type Spellings = HashSet<Vec<u8>>;

impl Args {
    pub fn run(self) -> Result<()> {
        let place = Place::parse(&self.place)?;
        let mut record = if self.inputs.is_empty() {
            place.read_last_record()?
        } else {
            folders::gather(&self.inputs)?.record
        };
        self.tests.narrow(&mut record)?;
        let tests = match place {
            Place::Lines(file, lines) => {
                let file =
                    spellings(file, record.functions().iter().flat_map(|it| it.shape.files()))?;
                let tests = record.who_ran_lines(|path| file.contains(path), lines)?;
                tests.with_context(|| format!("{} has no code that is counted", self.place))?
            }
            Place::Function(name) => who_ran_function(&record, name)?,
        };
        if tests.is_empty() {
            messages::status(format_args!("no test ran {}", self.place));
        }
        self.list.print(&tests)
    }
}

impl<'a> Place<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        let is_lines = |it: &str| {
            it.starts_with(|c: char| c.is_ascii_digit())
                && it.bytes().all(|c| c.is_ascii_digit() || c == b'-')
        };
        let split = |text: &'a str| text.rsplit_once(':').filter(|(_, lines)| is_lines(lines));
        // Compilers print FILE:LINE:COLUMN.
        let Some((file, lines)) = split(text).map(|outer| split(outer.0).unwrap_or(outer)) else {
            let is_file =
                Path::new(text).extension().is_some() && !text.contains(['(', '<', ':', ';']);
            return Ok(if is_file {
                Self::Lines(text.as_ref(), 1..=u32::MAX)
            } else {
                Self::Function(text)
            });
        };
        let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
        match (first.parse(), last.parse()) {
            (Ok(first @ 1..), Ok(last)) if first <= last => {
                Ok(Self::Lines(file.as_ref(), first..=last))
            }
            _ => bail!("{text}: expected a line from 1 on, or a range such as 10-20"),
        }
    }

    /// The part of the last record that is about this place.
    fn read_last_record(&self) -> Result<TestRecord> {
        let last = LastRecord::of_project()?;
        last.read(|stored| match self {
            Self::Lines(file, _) => {
                let file = spellings(file, stored.files())?;
                let is_edited = |path: &&Vec<u8>| {
                    std::fs::read(path.to_path_lossy()).is_ok_and(|text| stored.is_edited(path, &text))
                };
                if let Some(path) = file.iter().find(is_edited) {
                    messages::warning(format_args!(
                        "{} has changed since the tests ran, and these are its lines as they were then",
                        path.as_bstr()
                    ));
                }
                Ok(stored.read_files(|path| file.contains(path))?)
            }
            Self::Function(name) => Ok(stored.read_functions(|shape| shape.is_called(name))?),
        })
    }
}

/// Those of the `compiled` paths that are `file`. It may be only the end of a path, if just one has it.
fn spellings<'a>(file: &Path, compiled: impl Iterator<Item = &'a [u8]>) -> Result<Spellings> {
    let real = |path: &Path| path.real_path().unwrap_or_else(|_| path.into());
    let (wanted, name) = (real(file), file.file_name());
    let compiled: HashSet<&[u8]> = compiled.collect();
    let namesakes = compiled
        .into_iter()
        .filter(|path| [name, wanted.file_name()].contains(&path.to_path_lossy().file_name()));
    let mut found: Vec<(PathBuf, &[u8])> =
        namesakes.map(|path| (real(&path.to_path_lossy()), path)).collect();
    let is_exact = found.iter().any(|(path, _)| *path == wanted);
    found.retain(|(path, _)| {
        if is_exact {
            *path == wanted
        } else {
            path.ends_with(file.strip_prefix(".").unwrap_or(file))
        }
    });
    let distinct: BTreeSet<String> =
        found.iter().map(|(path, _)| path.display().to_string()).collect();
    ensure!(!distinct.is_empty(), "{} is not a source file of the tested programs", file.display());
    ensure!(
        distinct.len() == 1,
        "{} could be any of {}",
        file.display(),
        some_of(&Vec::from_iter(distinct))
    );
    Ok(found.into_iter().map(|(_, path)| path.to_vec()).collect())
}

fn who_ran_function<'a>(record: &'a TestRecord, name: &str) -> Result<Vec<&'a Test>> {
    let shapes = record.functions().iter().map(|function| &function.shape);
    let mut names: BTreeSet<String> =
        shapes.filter(|it| it.is_called(name)).map(Shape::short_name).collect();
    if names.contains(name) {
        names.retain(|own| own == name);
    }
    ensure!(names.len() <= 1, "{name} could be any of {}", some_of(&Vec::from_iter(&names)));
    let tests = record.who_ran_functions(|shape: &Shape| {
        shape.is_called(name) && names.contains(&shape.short_name())
    });
    tests.with_context(|| {
        format!("the tested programs have no function {name}: name one, or FILE:LINE")
    })
}
