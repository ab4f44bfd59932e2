//! One `profmill test`, from the build to the record.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::{Result, bail, ensure};
use bstr::ByteSlice;
use profmill_analyzer::BuildId;
use profmill_analyzer::record::{Catalog, Recorder, Test, TestRecord};

use super::changed::baseline::Baseline;
use super::changed::{self, Earlier, Now};
use super::doc_tests::{self, DOC_TESTS};
use super::harvest::{self, Harvest};
use super::on_disk;
use super::project::Project;
use super::runs::{self, OUTSIDE};
use super::script::ScriptArgs;
use super::store::{self, LastRecord, Store};
use super::suite::{Build, Choice, Listed, Suite, ToolFailure};
use crate::io::messages;

/// Which tests to run.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    All,
    /// Those that the edits since the last record can affect.
    Changed,
}

pub struct Session<'a> {
    pub project: &'a Project,
    pub store: Store,
    /// The files and folders whose changes select no test.
    pub unwatched: Vec<PathBuf>,
}

/// A run that ended, whether or not its tests passed.
pub struct Tested {
    pub record: TestRecord,
    pub status: ExitStatus,
}

impl Session<'_> {
    /// The names of the tests that [`Self::run`] would run.
    pub fn list(&self, suite: &mut dyn Suite, scope: Scope) -> Result<BTreeSet<String>> {
        let (baseline, build) = self.build(suite)?;
        let listed = suite.list()?;
        let Some(earlier) = self.earlier(scope) else {
            return Ok(listed.into_iter().map(|it| it.name).collect());
        };
        let (catalog, baseline) = self.describe(baseline, &build, suite)?;
        Ok(self.choose(&earlier, &baseline, &catalog, &listed, suite))
    }

    pub fn run(&self, suite: &mut dyn Suite, scope: Scope) -> Result<Tested> {
        let (earlier, built) = both(|| self.earlier(scope), || self.build(suite));
        let ((baseline, build), suite) = (built?, &*suite);
        let next = self.store.begin()?;
        let describe = || self.describe(baseline, &build, suite);
        let run = |choice: Option<&Choice>| {
            let strays = runs::strays(&self.project.folder);
            harvest::during(&next.runs, &strays, || suite.run(choice, &next.runs))
        };

        let (listed, mut choice);
        let (described, ran) = if let Some(earlier) = &earlier {
            let (described, list) = both(describe, || suite.list());
            let (catalog, baseline) = described?;
            listed = list?;
            let chosen = self.choose(earlier, &baseline, &catalog, &listed, suite);
            choice = Some(Choice { listed: &listed, chosen });
            choice.take_if(|choice| choice.chosen.len() >= listed.len());
            let is_idle = choice.as_ref().is_some_and(|choice| choice.chosen.is_empty());
            let ran = if is_idle { Ok(Default::default()) } else { run(choice.as_ref()) };
            (Ok((catalog, baseline)), ran)
        } else {
            choice = None;
            both(describe, || run(None))
        };
        let ((catalog, mut baseline), (status, harvest)) = (described?, ran?);
        check(status, &harvest)?;
        let mut catalog = self.with_programs_of_tests(catalog, build, suite, &harvest.recorder)?;
        let keeps_doc_tests =
            choice.as_ref().is_some_and(|choice| !choice.chosen.contains(DOC_TESTS));
        let kept_doc_tests = earlier.iter().map(|it| &it.record).filter(|_| keeps_doc_tests);
        let doc_tests = doc_tests::read(&next.runs)?;
        let functions = doc_tests.iter().flat_map(TestRecord::functions);
        let functions = functions.chain(kept_doc_tests.flat_map(doc_tests::functions_in));
        catalog.add_instantiations(functions.map(|function| &function.shape));
        let mut record = harvest.recorder.finish(&catalog);
        if let (Some(earlier), Some(choice)) = (&earlier, &choice) {
            let ran: HashSet<String> =
                record.tests().iter().map(|test| test.name.clone()).collect();
            let listed = choice.listed.iter().map(|test| &test.name);
            let kept: HashSet<&String> =
                listed.filter(|it| !choice.chosen.contains(*it) && !ran.contains(*it)).collect();
            record.keep_from(&earlier.record, |Test { name, .. }| {
                name == OUTSIDE || kept.contains(name)
            });
        }
        // What tests write into the build folder is no change to the project.
        baseline.add_generated(suite.generated());
        self.store.publish(next, &record, Some(&baseline))?;
        Ok(Tested { record, status })
    }

    /// Runs a command of the user's.
    pub fn run_script(&self, script: &ScriptArgs, target: Option<&str>) -> Result<Tested> {
        let next = self.store.begin()?;
        let strays = runs::strays(&self.project.folder);
        let (status, harvest) =
            harvest::during(&next.runs, &strays, || script.run(self.project, target, &next.runs))?;
        check(status, &harvest)?;
        ensure!(
            harvest.profiles > 0,
            "the command ran no program with counters: build with clang's -fprofile-instr-generate \
             -fcoverage-mapping -fprofile-update=atomic, or have the build take CC and CFLAGS from the environment"
        );
        let programs = script.programs(self.project, &next.runs, &harvest.recorder)?;
        let mut catalog = store::catalog(&programs)?;
        ensure!(
            catalog.programs().iter().any(|program| program.is_mapped),
            "no program with a coverage mapping is in {}: name the programs or their folder with --object",
            self.project.root.display()
        );
        script.check_objects(self.project, &catalog)?;
        let doc_tests = doc_tests::read(&next.runs)?;
        catalog.add_instantiations(
            doc_tests.iter().flat_map(TestRecord::functions).map(|it| &it.shape),
        );
        let record = harvest.recorder.finish(&catalog);
        self.store.publish(next, &record, None)?;
        Ok(Tested { record, status })
    }

    fn build(&self, suite: &mut dyn Suite) -> Result<(Baseline, Build)> {
        let baseline = Baseline::of_tree(self.project, &self.unwatched);
        let mut build = suite.build()?;
        build.sort_programs();
        Ok((baseline, build))
    }

    /// Reads the programs of `build`, and adds to `baseline` what they were made from.
    fn describe(
        &self,
        mut baseline: Baseline,
        build: &Build,
        suite: &dyn Suite,
    ) -> Result<(Catalog, Baseline)> {
        let catalog = store::catalog(&build.programs)?;
        baseline.add_build(build, self.files_with_code(&catalog));
        baseline.add_generated(suite.generated());
        Ok((catalog, baseline))
    }

    /// `catalog` and the programs that tests built by themselves and ran, as with `cargo run`.
    fn with_programs_of_tests(
        &self,
        catalog: Catalog,
        mut build: Build,
        suite: &dyn Suite,
        recorder: &Recorder,
    ) -> Result<Catalog> {
        if recorder.builds().all(|id| catalog.has_build(id)) {
            return Ok(catalog);
        }
        // A test may also have replaced a listed program, of which cargo then has another copy.
        let files = build.programs.iter().cloned().chain(suite.possible_programs());
        let mut unfound: HashSet<&BuildId> = recorder.builds().collect();
        let mut found = on_disk::programs_among(files);
        found.retain(|(id, _)| id.as_ref().is_some_and(|id| unfound.remove(id)));
        if found.iter().flat_map(|(id, _)| id).all(|id| catalog.has_build(id)) {
            return Ok(catalog);
        }
        for (_, path) in found {
            if build.programs.contains(&path) {
                continue;
            }
            if self.is_up_to_date(&path)? {
                build.programs.push(path);
            } else {
                messages::warning(format_args!(
                    "the tests ran {}, which is older than its source, so the report lacks its own code: \
                     build it before it runs",
                    path.display()
                ));
            }
        }
        build.sort_programs();
        store::catalog_after(Some(catalog), &build.programs)
    }

    /// Build tools go by file times too, so this holds for a program that one has just checked.
    fn is_up_to_date(&self, program: &Path) -> Result<bool> {
        let time = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
        let (built, catalog) = (time(program), store::catalog(&[program.into()])?);
        Ok(self.files_with_code(&catalog).iter().all(|source| time(source) <= built))
    }

    fn files_with_code(&self, catalog: &Catalog) -> Vec<PathBuf> {
        let files: HashSet<&[u8]> = catalog.shapes().flat_map(|shape| shape.files()).collect();
        files.into_iter().map(|file| self.project.root.join(file.to_path_lossy())).collect()
    }

    /// The last run, if only what has changed since then is wanted and that can be told.
    fn earlier(&self, scope: Scope) -> Option<Earlier> {
        let read = || -> Result<Earlier> {
            let Some(last) = LastRecord::in_folder(&self.project.folder)? else {
                bail!("there is no record yet")
            };
            last.with_baseline()
        };
        let say = |cause: &anyhow::Error| {
            messages::status(format_args!("every test is selected: {cause:#}"))
        };
        (scope == Scope::Changed).then(read)?.inspect_err(say).ok()
    }

    fn choose(
        &self,
        earlier: &Earlier,
        baseline: &Baseline,
        catalog: &Catalog,
        listed: &[Listed],
        suite: &dyn Suite,
    ) -> BTreeSet<String> {
        changed::choose(
            earlier,
            &Now { root: &self.project.root, catalog, baseline, listed, grain: suite.grain() },
        )
    }
}

/// Does `work` on another thread while this one waits for a `tool`.
fn both<W: Send, T>(work: impl FnOnce() -> W + Send, tool: impl FnOnce() -> T) -> (W, T) {
    std::thread::scope(|scope| {
        let (worker, result) = (scope.spawn(work), tool());
        (worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), result)
    })
}

/// Fails if the run was cut short or never began, so that the last record stays.
fn check(status: ExitStatus, harvest: &Harvest) -> Result<()> {
    harvest.losses.iter().for_each(messages::warning);
    let never_began = !status.success() && harvest.tests == 0 && harvest.profiles == 0;
    if status.code().is_none() && harvest.tests > 0 || never_began {
        return Err(ToolFailure { tool: "the run of the tests".into(), status }.into());
    }
    Ok(())
}
