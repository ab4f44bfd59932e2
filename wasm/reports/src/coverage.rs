use std::io::{Cursor, Read, Seek};

use js_sys::{Date, Function, Uint8Array};
use profmill_analyzer::coverage::{
    self, Config, File, LineCoverage, Mapping, Patch, Share, TestsByLine, html,
};
use profmill_analyzer::explore::{
    CoverageInputs, Covered, FileTotals, FitAnswer, GivenSources, Reviewed, SourceMatch,
    SummaryAnswer, match_sources,
};
use profmill_analyzer::record::RecordFile;
use profmill_analyzer::{Builds, Cause, Fate, MergeOptions, Merged, Merger};
use wasm_bindgen::prelude::*;

use crate::bridge::{CallbackReader, from_js, to_js};
use crate::{Result, SMALLEST_PIECE};

/// The style sheet for `tree` and `source`, which go inside an element of the class `coverage`.
#[wasm_bindgen(js_name = coverageStyle)]
pub fn coverage_style() -> String {
    html::STYLE.into()
}

/// Whether a file that starts with `head` is an lcov file.
#[wasm_bindgen(js_name = isLcov)]
pub fn is_lcov(head: &[u8]) -> bool {
    coverage::is_lcov(head)
}

/// What coverage is made from: the mappings of any number of binaries, objects and archives, and
/// any profiles and lcov files. Or else one test record.
#[wasm_bindgen]
pub struct Mappings {
    inputs: CoverageInputs,
    merger: Merger,
}

impl Default for Mappings {
    fn default() -> Self {
        let merger =
            Merger::new(MergeOptions { builds: Builds::ApartIfKnown, ..MergeOptions::default() });
        Self { inputs: CoverageInputs::default(), merger }
    }
}

#[wasm_bindgen]
impl Mappings {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Throws, and adds no function, if the binary has no mapping or a damaged one.
    pub fn add(&mut self, path: String, bytes: &[u8]) -> Result<()> {
        self.keep(path, Cursor::new(bytes), coverage::Mappings::add)
    }

    /// As `add`, for a large binary: `read` is asked only for the sections that matter.
    #[wasm_bindgen(js_name = addStream)]
    pub fn add_stream(
        &mut self,
        path: String,
        size: f64,
        #[wasm_bindgen(unchecked_param_type = "ReadPiece")] read: Function,
    ) -> Result<()> {
        let binary = CallbackReader::new(read, size as u64, SMALLEST_PIECE);
        self.keep(path, binary, coverage::Mappings::add)
    }

    /// As `addStream`, for a binary that was found in a folder. It counts even if it never ran, and
    /// is left out if `readSources` shows it to be an old build.
    #[wasm_bindgen(js_name = addFound)]
    pub fn add_found(
        &mut self,
        path: String,
        size: f64,
        #[wasm_bindgen(unchecked_param_type = "ReadPiece")] read: Function,
    ) -> Result<()> {
        let binary = CallbackReader::new(read, size as u64, SMALLEST_PIECE);
        self.keep(path, binary, coverage::Mappings::add_found)
    }

    /// Adds a raw or indexed profile. Give each build's apart where you can, so that old runs are
    /// left out and one program's `main` is told from another's. Throws if it is bad.
    #[wasm_bindgen(js_name = addProfile)]
    pub fn add_profile(&mut self, bytes: &[u8]) -> Result<()> {
        match self.merger.add(bytes, 1) {
            Fate::Rejected(error) => Err(JsError::new(&format!("the profile: {error}"))),
            _ => Ok(()),
        }
    }

    /// Adds an lcov file, which needs no binary. Throws if it is bad.
    #[wasm_bindgen(js_name = addLcov)]
    pub fn add_lcov(&mut self, path: &str, bytes: &[u8]) -> Result<()> {
        self.inputs.lcov.add(naming(path, LineCoverage::read(bytes))?);
        Ok(())
    }

    /// Takes the record of a `profmill test`, in place of binaries and profiles. Throws if it is bad.
    #[wasm_bindgen(js_name = setRecord)]
    pub fn set_record(&mut self, path: &str, bytes: &[u8]) -> Result<()> {
        self.inputs.set_record(naming(path, RecordFile::open(bytes).and_then(RecordFile::read))?);
        Ok(())
    }

    /// Applies the filters and exclusions of a `profmill.toml`. Throws if it is bad.
    #[wasm_bindgen(js_name = setConfig)]
    pub fn set_config(&mut self, path: &str, bytes: &[u8]) -> Result<()> {
        self.inputs.config = naming(path, Config::read(bytes))?;
        Ok(())
    }

    /// Gives `review` a unified diff. Throws if it is bad.
    #[wasm_bindgen(js_name = setPatch)]
    pub fn set_patch(&mut self, path: &str, bytes: &[u8]) -> Result<()> {
        self.inputs.patch = Some(naming(path, Patch::read(bytes))?);
        Ok(())
    }

    /// Gives `review` an lcov file of the coverage before. Throws if it is bad.
    #[wasm_bindgen(js_name = setBaseline)]
    pub fn set_baseline(&mut self, path: &str, bytes: &[u8]) -> Result<()> {
        self.inputs.baseline = Some(naming(path, LineCoverage::read(bytes))?);
        Ok(())
    }
}

fn naming<T>(path: &str, read: profmill_analyzer::Result<T>) -> Result<T> {
    read.map_err(|error| JsError::new(&format!("{path}: {error}")))
}

impl Mappings {
    fn keep(
        &mut self,
        path: String,
        mut binary: impl Read + Seek,
        add: fn(&mut coverage::Mappings, String, Mapping),
    ) -> Result<()> {
        let mappings = &mut self.inputs.mappings;
        let read = mappings.read(&mut binary);
        if read.as_ref().is_err_and(|error| error.cause() == Cause::NoMapping) {
            add(mappings, path.clone(), Mapping::none(coverage::build_ids(binary)));
        }
        let mapping = naming(&path, read)?;
        add(mappings, path, mapping);
        Ok(())
    }
}

self_cell::self_cell!(
    struct Joined {
        owner: coverage::Coverage,
        #[not_covariant]
        dependent: Covered,
    }
);

impl Joined {
    fn of(inputs: &CoverageInputs, test: Option<&str>) -> Result<Self> {
        Ok(Self::new(inputs.count(test)?, |coverage| Covered::new(coverage)))
    }
}

/// Which lines, regions and branches ran. Files go by the paths that they were compiled at.
#[wasm_bindgen]
pub struct Coverage {
    joined: Joined,
    inputs: CoverageInputs,
    test: Option<String>,
}

#[wasm_bindgen]
impl Coverage {
    /// Joins `mappings`, which this frees, to its profiles and to `profile`. Throws if a profile
    /// is bad, is not of a coverage build, or has no function of these binaries.
    #[wasm_bindgen(constructor)]
    pub fn new(mut mappings: Mappings, profile: Option<Vec<u8>>) -> Result<Self> {
        profile.iter().try_for_each(|bytes| mappings.add_profile(bytes))?;
        let Mappings { mut inputs, merger } = mappings;
        if inputs.mappings.is_empty() && inputs.lcov.is_empty() {
            return Err(JsError::new("no binary was added to the mappings"));
        }
        for merge in merger.finish()?.results {
            inputs.merges.push(Merged::into_counters(merge)?);
        }
        let coverage = Self { joined: Joined::of(&inputs, None)?, inputs, test: None };
        match coverage.doubt() {
            Some(doubt) if coverage.joined.borrow_owner().fit().is_wrong_binary => {
                Err(JsError::new(&doubt))
            }
            _ => Ok(coverage),
        }
    }

    /// Counts again with the source, as the command does: markers and Rust's tests are left out,
    /// and so are old binaries and files that have changed. `read` gives the file at an index of
    /// `paths`, and is called only for those that matter. `root` is the folder among `paths` that
    /// is a repository: dependencies are then left out, and exports have paths from there.
    #[wasm_bindgen(js_name = readSources)]
    pub fn read_sources(
        &mut self,
        paths: Vec<String>,
        #[wasm_bindgen(unchecked_param_type = "(index: number) => Uint8Array")] read: Function,
        root: Option<String>,
    ) -> Result<()> {
        let read = |index: usize| {
            let bytes = read.call1(&JsValue::NULL, &JsValue::from(index as u32));
            Some(bytes.ok()?.dyn_into::<Uint8Array>().ok()?.to_vec())
        };
        let compiled = Vec::from_iter(self.inputs.paths());
        self.inputs.sources = GivenSources::new(&compiled, &paths, root.as_deref(), read);
        self.joined = Joined::of(&self.inputs, self.test.as_deref())?;
        Ok(())
    }

    /// The record's tests, in order of name.
    #[wasm_bindgen(unchecked_return_type = "TestRow[]")]
    pub fn tests(&self) -> Result<JsValue> {
        to_js(&self.inputs.tests())
    }

    /// The record's tests that ran a line, or `null` if the line has no code.
    #[wasm_bindgen(js_name = testsAt, unchecked_return_type = "TestRow[] | null")]
    pub fn tests_at(&self, path: &str, line: u32) -> Result<JsValue> {
        to_js(&self.inputs.tests_at(path, line)?)
    }

    /// From now on, counts only what this test of the record ran, or else all again.
    #[wasm_bindgen(js_name = chooseTest)]
    pub fn choose_test(&mut self, name: Option<String>) -> Result<()> {
        if name != self.test {
            (self.joined, self.test) = (Joined::of(&self.inputs, name.as_deref())?, name);
        }
        Ok(())
    }

    /// How many of the patch's lines ran, and what differs from the baseline. `patch` is used if
    /// the mappings were given none.
    #[wasm_bindgen(unchecked_return_type = "Reviewed")]
    pub fn review(
        &self,
        #[wasm_bindgen(unchecked_param_type = "FileQuery")] query: JsValue,
        patch: Option<String>,
    ) -> Result<JsValue> {
        let (query, other) = (from_js(&query)?, patch.map(|text| Patch::read(text.as_bytes())));
        let other = other.transpose()?;
        let (patch, baseline) =
            (self.inputs.patch.as_ref().or(other.as_ref()), &self.inputs.baseline);
        to_js(&self.ask(|covered| Reviewed::new(&covered.select(&query), patch, baseline.as_ref())))
    }

    /// How well the binaries and the profile agree.
    #[wasm_bindgen(unchecked_return_type = "Fit")]
    pub fn fit(&self) -> Result<JsValue> {
        let mismatches = self.ask(|covered| covered.mismatches());
        let old_binaries = &self.joined.borrow_owner().fit().old_binaries;
        to_js(&FitAnswer { doubt: self.doubt(), mismatches, old_binaries })
    }

    /// The totals of some files, or of all.
    #[wasm_bindgen(unchecked_return_type = "Summary")]
    pub fn summary(
        &self,
        #[wasm_bindgen(unchecked_optional_param_type = "FileQuery")] query: JsValue,
    ) -> Result<JsValue> {
        let query = from_js(&query)?;
        self.ask(|covered| {
            let selection = covered.select(&query);
            let files = selection.files.iter().map(|&(file, totals)| FileTotals {
                path: file.path_text(),
                name: file.name_text(),
                index: covered.place_of(file),
                totals,
            });
            to_js(&SummaryAnswer { totals: selection.totals, files: files.collect() })
        })
    }

    /// What `profmill cov export` writes.
    pub fn write(
        &self,
        #[wasm_bindgen(unchecked_param_type = "CoverageFormat")] format: JsValue,
        #[wasm_bindgen(unchecked_optional_param_type = "FileQuery")] query: JsValue,
    ) -> Result<Vec<u8>> {
        let (format, query) = (from_js(&format)?, from_js(&query)?);
        Ok(self.ask(|covered| covered.write(format, &query, (Date::now() / 1000.0) as u64))?)
    }

    /// Where the function with this name in the profile starts.
    #[wasm_bindgen(unchecked_return_type = "Location | null")]
    pub fn locate(&self, name: &str) -> Result<JsValue> {
        to_js(&self.ask(|covered| covered.locate(name)))
    }

    /// For each file of `summary()`, in order, which of `paths` is its source. They may have moved since.
    #[wasm_bindgen(js_name = matchSources, unchecked_return_type = "SourceMatch[]")]
    pub fn match_sources(&self, paths: Vec<String>) -> Result<JsValue> {
        let compiled = Vec::from_iter(self.joined.borrow_owner().files().iter().map(File::path));
        let shape = |found| match found {
            Ok(index) => SourceMatch::Index(index),
            Err(reason) => SourceMatch::Reason(reason),
        };
        let found = match_sources(&compiled, &paths);
        let files = self.ask(|covered| {
            Vec::from_iter(covered.select(&Default::default()).files.iter().map(|it| it.0.index()))
        });
        to_js(&Vec::from_iter(files.into_iter().map(|file| shape(found[file].clone()))))
    }

    /// The totals and the tree of folders, as HTML. `link` gives the address of a file.
    pub fn tree(
        &self,
        #[wasm_bindgen(unchecked_param_type = "(path: string) => string")] link: Function,
        #[wasm_bindgen(unchecked_optional_param_type = "FileQuery")] query: JsValue,
    ) -> Result<String> {
        let query = from_js(&query)?;
        let link = |file: &File| {
            let address = link.call1(&JsValue::NULL, &JsValue::from_str(&file.path_text()));
            address.ok().and_then(|address| address.as_string()).unwrap_or_default()
        };
        Ok(self.ask(|covered| {
            covered.select(&query).tree(&link, html::Order::Folders, Share::WATERMARKS)
        }))
    }

    /// The files that `source` will read for `path`: itself, and those of its macros.
    #[wasm_bindgen(js_name = sourcesOf)]
    pub fn sources_of(&self, path: &str) -> Result<Vec<String>> {
        self.ask(|covered| {
            Ok(covered.sources_of(path)?.iter().map(|file| file.path_text().into()).collect())
        })
    }

    /// A file's lines with their counts, as HTML. If `read` throws, that is shown in their place.
    pub fn source(
        &self,
        path: &str,
        #[wasm_bindgen(unchecked_param_type = "(path: string) => Uint8Array")] read: Function,
    ) -> Result<String> {
        let read = |file: &File| {
            let bytes = read.call1(&JsValue::NULL, &JsValue::from_str(&file.path_text()));
            bytes.and_then(JsValue::dyn_into::<Uint8Array>).map(|bytes| bytes.to_vec()).map_err(
                |thrown| match thrown.dyn_into::<js_sys::Error>() {
                    Ok(error) => error.message().into(),
                    Err(_) => "`read` gave no bytes for it".to_owned(),
                },
            )
        };
        let index = self.inputs.line_index();
        let tests = index.as_ref().map(|index| index as &dyn TestsByLine);
        Ok(self.ask(|covered| covered.source(path, tests, read))?)
    }
}

impl Coverage {
    fn doubt(&self) -> Option<String> {
        self.joined.borrow_owner().fit().doubt(&self.inputs.mappings.labels())
    }

    fn ask<T>(&self, question: impl FnOnce(&Covered) -> T) -> T {
        self.joined.with_dependent(|_, covered| question(covered))
    }
}
