use std::io::{Cursor, Read, Seek};

use js_sys::{Date, Function, Uint8Array};
use profmill_analyzer::coverage::{self, File, Mapping, Share, html};
use profmill_analyzer::explore::{Covered, match_sources};
use profmill_analyzer::{Cause, Fate, Merger};
use serde_json::json;
use wasm_bindgen::prelude::*;

use crate::bridge::{CallbackReader, from_js, to_js};
use crate::{Result, SMALLEST_PIECE};

/// The style sheet for `tree` and `source`, which go inside an element of the class `coverage`.
#[wasm_bindgen(js_name = coverageStyle)]
pub fn coverage_style() -> String {
    html::STYLE.into()
}

/// The coverage mappings of any number of binaries, objects and archives.
#[wasm_bindgen]
#[derive(Default)]
pub struct Mappings(coverage::Mappings);

#[wasm_bindgen]
impl Mappings {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Throws, and adds no function, if the binary has no mapping or a damaged one.
    pub fn add(&mut self, path: String, bytes: &[u8]) -> Result<()> {
        self.keep(path, Cursor::new(bytes))
    }

    /// As `add`, for a large binary: `read` is asked only for the sections that matter.
    #[wasm_bindgen(js_name = addStream)]
    pub fn add_stream(
        &mut self,
        path: String,
        size: f64,
        #[wasm_bindgen(unchecked_param_type = "ReadPiece")] read: Function,
    ) -> Result<()> {
        self.keep(path, CallbackReader::new(read, size as u64, SMALLEST_PIECE))
    }
}

impl Mappings {
    fn keep(&mut self, path: String, mut binary: impl Read + Seek) -> Result<()> {
        let read = self.0.read(&mut binary);
        if read.as_ref().is_err_and(|error| error.cause() == Cause::NoMapping) {
            self.0.add(path.clone(), Mapping::none(coverage::build_ids(binary)));
        }
        let mapping = read.map_err(|error| JsError::new(&format!("{path}: {error}")))?;
        self.0.add(path, mapping);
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

/// Which lines, regions and branches ran. Files go by the paths that they were compiled at.
#[wasm_bindgen]
pub struct Coverage {
    joined: Joined,
    doubt: Option<String>,
}

#[wasm_bindgen]
impl Coverage {
    /// Joins a raw or indexed profile to `mappings`, which this frees. Throws if the profile is
    /// bad, is not of a coverage build, or has no function of these binaries.
    #[wasm_bindgen(constructor)]
    pub fn new(mappings: Mappings, profile: &[u8]) -> Result<Self> {
        let (paths, Mappings(mappings)) = (mappings.0.labels(), mappings);
        if mappings.is_empty() {
            return Err(JsError::new("no binary was added to the mappings"));
        }
        let merger = Merger::default();
        if let Fate::Rejected(error) = merger.add(profile, 1) {
            return Err(JsError::new(&format!("the profile: {error}")));
        }
        let coverage =
            coverage::Coverage::new(mappings, &merger.finish()?.into_one().into_counters()?)?;
        match coverage.fit().doubt(&paths) {
            Some(doubt) if coverage.fit().is_wrong_binary => Err(JsError::new(&doubt)),
            doubt => Ok(Self { joined: Joined::new(coverage, |it| Covered::new(it)), doubt }),
        }
    }

    /// How well the binaries and the profile agree.
    #[wasm_bindgen(unchecked_return_type = "Fit")]
    pub fn fit(&self) -> Result<JsValue> {
        let mismatches = self.ask(|covered| covered.mismatches());
        to_js(&json!({ "doubt": self.doubt, "mismatches": mismatches }))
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
            let row = |(file, totals): &(&File, _)| {
                json!({ "path": file.path_text(), "index": file.index(), "totals": totals })
            };
            let files = Vec::from_iter(selection.files.iter().map(row));
            to_js(&json!({ "totals": selection.totals, "files": files }))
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

    /// For each file, in order, which of `paths` is its source. They may have moved since.
    #[wasm_bindgen(js_name = matchSources, unchecked_return_type = "SourceMatch[]")]
    pub fn match_sources(&self, paths: Vec<String>) -> Result<JsValue> {
        let compiled = Vec::from_iter(self.joined.borrow_owner().files().iter().map(File::path));
        let shape = |found| match found {
            Ok(index) => json!({ "index": index }),
            Err(reason) => json!({ "reason": reason }),
        };
        to_js(&Vec::from_iter(match_sources(&compiled, &paths).into_iter().map(shape)))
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
        Ok(self.ask(|covered| covered.select(&query).tree(&link, Share::WATERMARKS)))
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
        Ok(self.ask(|covered| covered.source(path, read))?)
    }
}

impl Coverage {
    fn ask<T>(&self, question: impl FnOnce(&Covered) -> T) -> T {
        self.joined.with_dependent(|_, covered| question(covered))
    }
}
