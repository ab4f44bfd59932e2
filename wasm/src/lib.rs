//! The analyzer for JavaScript. This only converts values; `types.d.ts` declares their shapes.

mod bridge;
#[cfg(target_feature = "simd128")]
mod memcmp;

use std::cell::OnceCell;
use std::io::{Cursor, Read, Seek};

use js_sys::Function;
use profmill_analyzer::counters::indexed::IndexedVersion;
use profmill_analyzer::explore::{self, Explorer, Loaded, Loader, Members};
use profmill_analyzer::input::{self, Arrival, Rules};
use profmill_analyzer::{Builds, Cause, Correlator, CounterOptions, Error, MergeOptions};
use wasm_bindgen::prelude::*;

use self::bridge::{CallbackReader, LARGEST_PIECE, from_js, to_js};

type Result<T> = std::result::Result<T, JsError>;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = include_str!("types.d.ts");

/// The LLVM releases whose formats can be written.
#[wasm_bindgen(js_name = llvmReleases, unchecked_return_type = "number[]")]
pub fn llvm_releases() -> Result<JsValue> {
    to_js(&Vec::from_iter(IndexedVersion::LLVM_RELEASES))
}

/// Whether a file in a folder is the likes of `.DS_Store`, which the command passes over.
#[wasm_bindgen(js_name = isHiddenClutter)]
pub fn is_hidden_clutter(path: &str) -> bool {
    input::is_clutter(path)
}

/// The binaries of profiles that were built with `-profile-correlate`.
#[wasm_bindgen]
#[derive(Default)]
pub struct Binaries(Vec<Correlator>);

#[wasm_bindgen]
impl Binaries {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Throws if the binary has no profile records, in a section or in its debug information.
    pub fn add(&mut self, bytes: &[u8]) -> Result<()> {
        let read = Correlator::from_binary(bytes).or_else(|_| Correlator::from_debug_info(bytes));
        self.0.push(read?);
        Ok(())
    }
}

/// Adds up profiles of any format and version, and keeps none of their bytes.
#[wasm_bindgen]
pub struct Merger(Loader);

#[wasm_bindgen]
impl Merger {
    /// With `build`, only the counts of the build whose hex ID starts so are taken.
    #[wasm_bindgen(constructor)]
    pub fn new(build: Option<String>, binaries: Option<Binaries>) -> Self {
        let builds = build.map_or(Builds::Together, |id| Builds::Matching(id.to_ascii_lowercase()));
        let correlators = binaries.unwrap_or_default().0.into();
        let counters = CounterOptions { correlators, ..CounterOptions::default() };
        Self(Loader::new(MergeOptions { builds, counters, kind: None }, Rules::default()))
    }

    /// Adds a profile, or the members of a zip or tar archive but those whose paths are in
    /// `except`. Returns how many inputs the account has gained.
    ///
    /// A bad file is entered in the account, and throws nothing. But if an archive proves bad once
    /// part of it is counted, this and `finish` throw: start again, and `reject` it.
    pub fn add(&mut self, path: &str, bytes: &[u8], except: Option<Vec<String>>) -> Result<usize> {
        self.take(path, Cursor::new(bytes), bytes.len() as u64, except)
    }

    /// As `add`, for a large file: `read` is asked for one piece after another.
    #[wasm_bindgen(js_name = addStream)]
    pub fn add_stream(
        &mut self,
        path: &str,
        size: f64,
        #[wasm_bindgen(unchecked_param_type = "(start: number, end: number) => Uint8Array")]
        read: Function,
        except: Option<Vec<String>>,
    ) -> Result<usize> {
        let reader = CallbackReader::new(read, size as u64, LARGEST_PIECE);
        self.take(path, reader, size as u64, except)
    }

    /// Enters a file in the account as left out. Returns 1, the number of inputs gained.
    pub fn reject(&mut self, path: &str, reason: String) -> usize {
        self.0.reject(path, Error::new(Cause::Unreadable, reason))
    }

    /// Ends the merge, and frees this object.
    pub fn finish(self) -> Result<Profile> {
        Ok(Profile(Explored::new(self.0.finish()?, |_| OnceCell::new())))
    }
}

impl Merger {
    fn take(
        &mut self,
        path: &str,
        file: impl Read + Seek,
        size: u64,
        except: Option<Vec<String>>,
    ) -> Result<usize> {
        let members = Members { except: except.as_deref().unwrap_or_default(), keep: None };
        let gained =
            self.0.add(Arrival { path, weight: 1, folder: None }, || Ok((file, size)), members);
        self.0.failure_of(path).map_or(Ok(gained), |error| Err(error.into()))
    }
}

/// A caller that only writes the merge needs no ranking.
type LazyExplorer<'a> = OnceCell<Explorer<'a>>;

self_cell::self_cell!(
    struct Explored {
        owner: Loaded,
        #[not_covariant]
        dependent: LazyExplorer,
    }
);

/// A finished merge.
#[wasm_bindgen]
pub struct Profile(Explored);

#[wasm_bindgen]
impl Profile {
    /// The fate of each input, in the order added.
    #[wasm_bindgen(unchecked_return_type = "Account")]
    pub fn account(&self) -> Result<JsValue> {
        to_js(&self.0.borrow_owner().account)
    }

    /// The builds among the inputs, hottest first.
    #[wasm_bindgen(unchecked_return_type = "Build[]")]
    pub fn builds(&self) -> Result<JsValue> {
        to_js(&self.0.borrow_owner().builds)
    }

    /// The merge as a file. By default, the bytes that `profmill merge` writes.
    pub fn write(
        &self,
        #[wasm_bindgen(unchecked_optional_param_type = "Encoding")] encoding: JsValue,
    ) -> Result<Vec<u8>> {
        Ok(self.0.borrow_owner().download.write(from_js(&encoding)?)?)
    }

    /// Which version `write` would use, and what that would lose.
    #[wasm_bindgen(unchecked_return_type = "Preview")]
    pub fn preview(
        &self,
        #[wasm_bindgen(unchecked_optional_param_type = "Encoding")] encoding: JsValue,
    ) -> Result<JsValue> {
        to_js(&self.0.borrow_owner().download.preview(from_js(&encoding)?)?)
    }

    /// Its kind and totals.
    #[wasm_bindgen(unchecked_return_type = "Outline")]
    pub fn outline(&self) -> Result<JsValue> {
        self.ask(|explorer| explorer.outline())
    }

    /// Up to `limit` functions from `offset` on, demangled and with clones folded.
    #[wasm_bindgen(unchecked_return_type = "Page<Row>")]
    pub fn functions(
        &self,
        #[wasm_bindgen(unchecked_param_type = "Query")] query: JsValue,
        offset: usize,
        limit: usize,
    ) -> Result<JsValue> {
        let query = from_js(&query)?;
        self.ask(|explorer| explorer.functions(query, offset, limit))
    }

    /// The counters, call targets and sizes of the function with this mangled name.
    #[wasm_bindgen(unchecked_return_type = "Detail | null")]
    pub fn detail(&self, name: &str) -> Result<JsValue> {
        self.ask(|explorer| explorer.function(name))
    }

    /// The counts by crate, namespace or file.
    #[wasm_bindgen(unchecked_return_type = "Treemap")]
    pub fn treemap(
        &self,
        #[wasm_bindgen(unchecked_param_type = "Scoping")] scoping: JsValue,
    ) -> Result<JsValue> {
        let scoping = from_js(&scoping)?;
        self.ask(|explorer| explorer.treemap(scoping))
    }

    /// The cumulative curve of the counters, with LLVM's hot and cold cut-offs.
    #[wasm_bindgen(unchecked_return_type = "Hotness")]
    pub fn hotness(&self) -> Result<JsValue> {
        self.ask(|explorer| explorer.hotness())
    }
}

impl Profile {
    fn ask<T: serde::Serialize>(&self, question: impl FnOnce(&Explorer) -> T) -> Result<JsValue> {
        to_js(&self.explore(question))
    }

    fn explore<T>(&self, question: impl FnOnce(&Explorer) -> T) -> T {
        self.0.with_dependent(|loaded, explorer| {
            question(explorer.get_or_init(|| Explorer::new(&loaded.download)))
        })
    }
}

/// How one profile differs from another, once both are scaled to the same total.
#[wasm_bindgen]
pub struct Comparison(explore::Comparison);

#[wasm_bindgen]
impl Comparison {
    /// Throws if the counters are of different kinds.
    #[wasm_bindgen(constructor)]
    pub fn new(base: &Profile, next: &Profile) -> Result<Self> {
        Ok(Self(base.explore(|base| next.explore(|next| explore::Comparison::new(base, next)))?))
    }

    /// The overlap, and how many functions changed in each way.
    #[wasm_bindgen(unchecked_return_type = "ComparisonSummary")]
    pub fn summary(&self) -> Result<JsValue> {
        to_js(&self.0.summary)
    }

    /// Up to `limit` changes from `offset` on, largest first.
    #[wasm_bindgen(unchecked_return_type = "Page<Change>")]
    pub fn changes(
        &self,
        #[wasm_bindgen(unchecked_param_type = "ChangeQuery")] query: JsValue,
        offset: usize,
        limit: usize,
    ) -> Result<JsValue> {
        to_js(&self.0.changes(&from_js(&query)?, offset, limit))
    }
}
