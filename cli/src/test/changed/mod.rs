//! Picks the tests that an edit can affect. When in doubt, it picks more.
//!
//! | What changed | Which tests can see it |
//! |---|---|
//! | The body of a function, or its place in its file | Those that ran the function |
//! | Anything else in a source file | Those that ran a program that the build then changed |
//! | Any other file, or a setting of the build | All |
//!
//! A test whose record is not whole can see any change.

pub mod baseline;
mod c;
mod edits;
mod outline;
mod rust;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use profmill_analyzer::record::{Catalog, Program, Test, TestRecord, Verdict};

use self::baseline::Baseline;
use self::edits::{Comparison, Effect};
use super::runs::OUTSIDE;
use super::suite::{Grain, Listed};
use crate::io::messages::{self, count, some_of};

/// The last run.
pub struct Earlier {
    pub record: TestRecord,
    pub baseline: Baseline,
}

/// The build that is to be tested.
pub struct Now<'a> {
    pub root: &'a Path,
    pub catalog: &'a Catalog,
    pub baseline: &'a Baseline,
    pub listed: &'a [Listed],
    pub grain: Grain,
}

/// The listed tests that must run. It says why on stderr.
pub fn choose(earlier: &Earlier, now: &Now) -> BTreeSet<String> {
    let all = || now.listed.iter().map(|test| test.name.clone()).collect();
    let mut reasons = match affected(earlier, now) {
        Ok(reasons) => reasons,
        Err(cause) => {
            messages::status(format_args!("every test is selected: {cause}"));
            return all();
        }
    };
    if let Some(reason) = reasons.get(OUTSIDE) {
        messages::status(format_args!(
            "every test is selected: a program that was part of no test {reason}"
        ));
        return all();
    }
    let known: BTreeSet<&str> = earlier.record.tests().iter().map(|test| &*test.name).collect();
    for test in now.listed.iter().filter(|test| !known.contains(&*test.name)) {
        reasons.insert(&test.name, "had no record".into());
    }
    add_partners(now.listed, &mut reasons);

    let mut by_reason: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (test, reason) in now.listed.iter().filter_map(|test| reasons.get_key_value(&*test.name)) {
        by_reason.entry(reason).or_default().insert(test);
    }
    let chosen: BTreeSet<String> = by_reason.values().flatten().map(|&test| test.into()).collect();
    messages::status(format_args!(
        "selected {} of {}",
        chosen.len(),
        count(now.listed.len(), "test")
    ));
    for (reason, tests) in by_reason {
        messages::status(format_args!("  {} {reason}", count(tests.len(), "test")));
    }
    chosen
}

/// Each recorded test that must run again, with the first reason. `Err` is why all must.
fn affected<'a>(earlier: &'a Earlier, now: &Now) -> Result<HashMap<&'a str, String>, String> {
    let Earlier { record, baseline } = earlier;
    let (old, new) = (&baseline.settings, &now.baseline.settings);
    if let Some(name) = old.keys().chain(new.keys()).find(|name| old.get(*name) != new.get(*name)) {
        return Err(format!("{name} changed"));
    }
    let shown = |path: &str| {
        Path::new(path).strip_prefix(now.root).unwrap_or(path.as_ref()).display().to_string()
    };
    let files = now.baseline.changes_since(baseline);
    let comparison = Comparison::new(
        (record, baseline),
        (now.catalog, now.baseline),
        now.root,
        now.grain,
        &files,
    );
    let (mut edited, mut unplaced, mut data) = (Vec::new(), Vec::new(), Vec::new());
    for &path in &files {
        match comparison.effect_of(path) {
            Effect::Functions(functions) => edited.push((shown(path), functions)),
            Effect::Programs(how) => unplaced.push(format!("{} changed {how}", shown(path))),
            Effect::Unknown => data.push(shown(path)),
        }
    }
    if !data.is_empty() {
        return Err(format!(
            "{} changed, and coverage cannot tell which tests that affects",
            some_of(&data)
        ));
    }

    let programs: HashMap<&str, &Program> =
        now.catalog.programs().iter().map(|it| (&*it.path, it)).collect();
    let is_gone = |program: &Program| !programs.contains_key(&*program.path);
    let differs = |program: &Program| programs.get(&*program.path) != Some(&program);
    // It leaves no profile, so nothing says which tests use it.
    let is_silent = |it: &&Program| {
        !it.is_mapped && !is_gone(it) && differs(it) && Path::new(&it.path).extension().is_some()
    };
    if let Some(library) = record.programs().iter().find(is_silent) {
        return Err(format!("{} changed, and it has no counters", shown(&library.path)));
    }

    let mut reasons = HashMap::new();
    let mut add = |tests: &mut dyn Iterator<Item = &'a Test>, reason: String| {
        tests.for_each(|test| _ = reasons.entry(&*test.name).or_insert_with(|| reason.clone()));
    };
    let tests = || record.tests().iter();
    let ran = |test: &Test, is_wanted: &dyn Fn(&Program) -> bool| {
        test.programs.iter().any(|&it| is_wanted(&record.programs()[it]))
    };
    for (file, functions) in &edited {
        let mut tests =
            functions.iter().flat_map(|function| function.tests()).map(|it| &record.tests()[it]);
        add(&mut tests, format!("ran a function that changed in {file}"));
    }
    add(
        &mut tests().filter(|test| ran(test, &is_gone)),
        "ran a program that this build has not made".into(),
    );
    if !unplaced.is_empty() {
        let reason = format!("ran a program that was rebuilt, since {}", some_of(&unplaced));
        add(&mut tests().filter(|test| ran(test, &differs)), reason);
    } else if files.is_empty() {
        add(
            &mut tests().filter(|test| ran(test, &differs)),
            "ran a program that has changed".into(),
        );
    }
    add(&mut tests().filter(|test| test.verdict == Verdict::Failed), "failed last time".into());
    if !files.is_empty() || record.programs().iter().any(differs) {
        // Its line numbers can reach a test, and its counts may no longer fit.
        let moved = record
            .functions()
            .iter()
            .filter(|it| it.tests().next().is_some() && !now.catalog.has(&it.shape));
        let mut moved = moved.flat_map(|function| function.tests()).map(|it| &record.tests()[it]);
        add(&mut moved, "ran a function that has moved, or is compiled differently".into());
        let mut blind = tests().filter(|test| test.is_partial || test.programs.is_empty());
        add(&mut blind, "may run code that the record does not show".into());
    }
    Ok(reasons)
}

/// Adds the tests that a chosen one needs or is needed by, and theirs.
fn add_partners<'a>(listed: &'a [Listed], reasons: &mut HashMap<&'a str, String>) {
    let mut partners: HashMap<&str, Vec<&str>> = HashMap::new();
    for (test, needed) in
        listed.iter().flat_map(|test| test.needs.iter().map(move |it| (&*test.name, &**it)))
    {
        partners.entry(test).or_default().push(needed);
        partners.entry(needed).or_default().push(test);
    }
    let mut pending: Vec<&str> = reasons.keys().copied().collect();
    while let Some(test) = pending.pop() {
        for partner in partners.remove(test).unwrap_or_default() {
            reasons.entry(partner).or_insert_with(|| "must run with one of the others".into());
            pending.push(partner);
        }
    }
}
