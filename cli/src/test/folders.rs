//! Makes a record from binaries and raw profiles that were collected some other way.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, ensure};
use profmill_analyzer::input::{Intake, Opened, Purpose, Receiver, Rules};
use profmill_analyzer::record::{Recorder, TestRecord};
use profmill_analyzer::{Counted, Family, Fate, Input, Role};

use super::store::{self, LastRecord};
use crate::io::feed::feed;
use crate::io::messages::{self, some_of};
use crate::io::project::{ProjectFile, ProjectReceiver};
use crate::io::sources::list_paths;

/// One thread reads the next file while another records the last.
const THREADS: usize = 2;

/// A record, and the inputs that were not its profiles.
pub struct Recorded {
    pub record: TestRecord,
    /// The source files and folders that were named.
    pub sources: Vec<PathBuf>,
}

#[derive(Default)]
struct Tests(Mutex<Recorder>);

/// Each raw profile among `inputs` is a test. So is each profile or folder directly in a folder.
/// If they have neither a profile nor a binary, it is the record of the last `profmill test`.
pub fn gather(inputs: &[PathBuf]) -> Result<Recorded> {
    let last = |sources| {
        let record = LastRecord::of_project()?.read(|file| Ok(file.read()?))?;
        Ok(Recorded { record, sources })
    };
    if inputs.is_empty() {
        return last(Vec::new());
    }
    let files = list_paths(inputs)?;
    let rules =
        Rules { families: &[Family::Counters], purpose: Purpose::Project, ..Rules::default() };
    let start = || Ok(ProjectReceiver::new(Tests::default()));
    let (receiver, fates) = feed(&files, &mut Intake::new(rules), THREADS, start)?;
    let (Tests(recorder), mut programs) = receiver.finish(&files, &fates)?;
    programs.retain(|file| file.role == Role::Binary);
    for Input { path, fate, .. } in fates.iter().flatten() {
        match fate {
            Fate::Rejected(error) => {
                return Err(anyhow::Error::from(error.clone()).context(path.clone()));
            }
            Fate::Empty => {
                messages::warning(format_args!("{path} is empty: its program was probably killed"))
            }
            _ => {}
        }
    }
    let is_source = |input: &&PathBuf| {
        let own = files
            .iter()
            .zip(&fates)
            .filter(|(file, _)| file.path == **input || file.is_under(input));
        own.flat_map(|(_, fates)| fates)
            .all(|it| matches!(it.fate, Fate::NotAProfile(Role::Source | Role::Other)))
    };
    let sources: Vec<PathBuf> = inputs.iter().filter(is_source).cloned().collect();
    if sources.len() == inputs.len() {
        return last(sources);
    }
    let record = join(recorder.into_inner().expect("no panic"), &programs)?;
    Ok(Recorded { record, sources })
}

fn join(mut recorder: Recorder, programs: &[ProjectFile]) -> Result<TestRecord> {
    ensure!(!programs.is_empty(), "no binary was given: name the instrumented program");
    ensure!(
        recorder.builds().next().is_some(),
        "no raw profile was given: name a folder with a file or a folder for each test"
    );
    let shown = some_of(&Vec::from_iter(programs.iter().map(|it| &it.label)));
    let catalog = store::catalog(&Vec::from_iter(programs.iter().map(|it| it.path.clone())))?;
    ensure!(
        catalog.programs().iter().any(|it| it.is_mapped),
        "there is no coverage mapping in {shown}"
    );
    let others = recorder.leave_out_other_builds(&catalog);
    let record = recorder.finish(&catalog);
    ensure!(
        record.functions().iter().any(|function| function.tests().next().is_some()),
        "no profile has counts of {shown}: it was probably rebuilt after the runs"
    );
    if !others.is_empty() {
        messages::warning(format_args!(
            "runs of other builds than {shown} are left out of {}",
            some_of(&others)
        ));
    }
    Ok(record)
}

impl Receiver for Tests {
    fn add(&self, profile: Opened) -> Fate {
        let added = self.0.lock().expect("no panic").add(&test_name(&profile), profile.bytes);
        let (builds, dropped) = Default::default();
        let counted =
            Counted { format: profile.format, version: 0, kind: None, builds, total: 0, dropped };
        added.map_or_else(Fate::Rejected, |()| Fate::Merged(counted))
    }
}

/// The first step of its path within the folder or the archive that was named.
fn test_name(Opened { path, arrival, .. }: &Opened) -> String {
    let path = Path::new(path);
    let within = path.strip_prefix(arrival.folder.unwrap_or(arrival.path)).unwrap_or(path);
    match within.iter().collect::<Vec<_>>()[..] {
        [folder, _, ..] => folder.display().to_string(),
        _ => {
            let is_packed = path.extension().is_some_and(|it| it == "gz" || it == "zst");
            let plain = if is_packed { path.with_extension("") } else { path.into() };
            plain.file_stem().unwrap_or_default().display().to_string()
        }
    }
}
