//! The analyzer for JavaScript. This only converts values. `cargo xtask viewer` declares
//! their shapes, from the analyzer's types.

mod bridge;
#[cfg(target_feature = "simd128")]
mod memcmp;
mod merger;
mod names;

use std::cell::OnceCell;

use profmill_analyzer::counters::indexed::IndexedVersion;
use profmill_analyzer::explore::{self, Explorer, Loaded};
use wasm_bindgen::prelude::*;

use self::bridge::{from_js, to_js};

type Result<T> = std::result::Result<T, JsError>;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = "
// Shares are from 0 to 1. Counts past 2^53 are rounded here, but never in a written file.

/** A demangled name: what comes before the function's own name, that name, and the rest. */
export type Segments = Row['segments'];";

/// The LLVM releases whose formats can be written.
#[wasm_bindgen(js_name = llvmReleases, unchecked_return_type = "number[]")]
pub fn llvm_releases() -> Result<JsValue> {
    to_js(&Vec::from_iter(IndexedVersion::LLVM_RELEASES))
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

    /// The merge of a project's timer files, as one timer file.
    pub fn times(&self) -> Option<Vec<u8>> {
        self.0.borrow_owner().times.as_ref().map(|times| times.to_unsorted_bytes())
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

    /// Does a little of the work that the first search or sort would otherwise wait for, and
    /// returns whether any is left. Call it when there is nothing else to do, or never.
    pub fn prepare(&self) -> bool {
        self.explore(|explorer| explorer.prepare())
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
    fn new(loaded: Loaded) -> Self {
        Self(Explored::new(loaded, |_| OnceCell::new()))
    }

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
