//! Works out how far the change to one file reaches.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use bstr::ByteSlice;
use profmill_analyzer::record::{Catalog, Extent, RecordedFunction, Shape, TestRecord};

use super::baseline::{self, Baseline, Language};
use super::outline::{Body, Outline};
use super::{c, rust};
use crate::io::platform::RealPath;
use crate::test::suite::Grain;

pub enum Effect<'a> {
    /// It matters only to tests that ran one of these.
    Functions(Vec<&'a RecordedFunction>),
    /// It may matter to any program that was built from it. The text says how it changed.
    Programs(&'static str),
    /// It is not source, so any test may read it.
    Unknown,
}

pub struct Comparison<'a> {
    /// The earlier, then the later.
    baselines: [&'a Baseline; 2],
    grain: Grain,
    /// The functions that each changed file defined, and those that it defines now.
    earlier: HashMap<String, Vec<(Extent<'a>, &'a RecordedFunction)>>,
    later: HashMap<String, Vec<(Extent<'a>, &'a Shape)>>,
    outliner: OnceCell<c::Outliner>,
}

impl<'a> Comparison<'a> {
    pub fn new(
        (record, earlier): (&'a TestRecord, &'a Baseline),
        (catalog, later): (&'a Catalog, &'a Baseline),
        root: &Path,
        grain: Grain,
        changed: &BTreeSet<&str>,
    ) -> Self {
        Self {
            baselines: [earlier, later],
            grain,
            earlier: by_file(record.functions().iter().map(|it| (&it.shape, it)), root, changed),
            later: by_file(catalog.shapes().map(|shape| (shape, shape)), root, changed),
            outliner: OnceCell::new(),
        }
    }

    pub fn effect_of(&self, path: &str) -> Effect<'a> {
        let sources = self.baselines.map(|baseline| baseline.source(path));
        let exists = self.baselines.map(|baseline| baseline.files.contains_key(path));
        let (Some(language), false) = (Language::of(path), self.is_embedded(path)) else {
            return Effect::Unknown;
        };
        let (old, new) = match (sources, exists) {
            ([Some(old), Some(new)], _) => (old, new),
            ([None, Some(_)], [false, _]) => return Effect::Programs("from nothing"),
            ([Some(_), None], [_, false]) => return Effect::Programs("to nothing"),
            _ => return Effect::Unknown,
        };
        let functions = self.earlier.get(path).map_or(&[][..], Vec::as_slice);
        let old = self.outline(old, language, functions);
        let new = self.outline(new, language, self.later.get(path).map_or(&[][..], Vec::as_slice));
        let (Some(old), Some(new)) = (old, new) else {
            return Effect::Programs("and cannot be parsed alone");
        };
        let Some(bodies) = old.edited_in(&new) else {
            return Effect::Programs("outside the function bodies that leave counts");
        };
        let mut edited = Vec::new();
        for Body { lines, first_line, .. } in bodies {
            let within = functions
                .iter()
                .filter(|(at, _)| at.start.0 <= *lines.end() && at.end.0 >= *lines.start());
            // A closure in it may have counters though it has none itself.
            if !within.clone().any(|(at, _)| (*lines.start()..=*first_line).contains(&at.start.0)) {
                return Effect::Programs("in a function that has no counters");
            }
            edited.extend(within.map(|&(_, function)| function));
        }
        Effect::Functions(edited)
    }

    fn outline<'t, T>(
        &self,
        text: &'t str,
        language: Language,
        functions: &[(Extent, T)],
    ) -> Option<Outline<'t>> {
        if language == Language::Rust {
            return rust::outline(text, self.grain);
        }
        let extents: Vec<Extent> = functions.iter().map(|&(extent, _)| extent).collect();
        self.outliner
            .get_or_init(|| c::Outliner::new(self.sources()))
            .outline(text, language, &extents)
    }

    /// Whether some source may have the text of this one as data.
    fn is_embedded(&self, path: &str) -> bool {
        let name = format!("{}\"", Path::new(path).file_name().unwrap_or_default().display());
        self.sources().any(|text| {
            let uses = ["include_str!", "include_bytes!", "#embed"]
                .into_iter()
                .flat_map(|word| text.split(word).skip(1));
            uses.filter_map(|rest| rest.split(';').next())
                .any(|arguments| arguments.contains(&name))
        })
    }

    fn sources(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let contents = self.baselines.into_iter().flat_map(|baseline| baseline.files.values());
        contents.filter_map(|content| content.source.as_deref())
    }
}

/// The functions that each of the `changed` files defines.
fn by_file<'a, T>(
    functions: impl Iterator<Item = (&'a Shape, T)> + Clone,
    root: &Path,
    changed: &BTreeSet<&str>,
) -> HashMap<String, Vec<(Extent<'a>, T)>> {
    let compiled: HashSet<&[u8]> = functions.clone().flat_map(|(shape, _)| shape.files()).collect();
    let real =
        |path: &[u8]| Some(baseline::key(&root.join(path.to_path_lossy()).real_path().ok()?));
    let wanted = compiled
        .into_iter()
        .filter_map(|path| Some((path, real(path).filter(|it| changed.contains(&**it))?)));
    let wanted: HashMap<&[u8], String> = wanted.collect();
    let mut files: HashMap<String, Vec<_>> = HashMap::new();
    for (shape, function) in
        functions.filter(|(shape, _)| shape.files().any(|file| wanted.contains_key(file)))
    {
        if let Some((extent, path)) = shape.extent().and_then(|at| Some((at, wanted.get(at.file)?)))
        {
            files.entry(path.clone()).or_default().push((extent, function));
        }
    }
    files
}
