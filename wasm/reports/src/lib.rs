//! Coverage and function timers for JavaScript. They are a module of their own, so that a page
//! which only merges need not load them. `cargo xtask viewer` declares the shapes of the values.

#[path = "../../src/bridge.rs"]
mod bridge;
mod coverage;
#[cfg(target_feature = "simd128")]
#[path = "../../src/memcmp.rs"]
mod memcmp;
mod times;

use js_sys::Function;
use profmill_analyzer::coverage::build_ids;
use wasm_bindgen::prelude::*;

use self::bridge::{CallbackReader, to_js};

type Result<T> = std::result::Result<T, JsError>;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = "
// Counts and nanoseconds past 2^53 are rounded here, but never in a written file.

/** Gives the bytes of a file from `start` up to `end`. */
export type ReadPiece = (start: number, end: number) => Uint8Array;";

/// A binary is read here and there: its headers, and then a few sections.
const SMALLEST_PIECE: u64 = 64 << 10;

/// The build IDs of a linked binary, in hex. Little of it is read.
#[wasm_bindgen(js_name = buildIds, unchecked_return_type = "string[]")]
pub fn build_ids_of(
    size: f64,
    #[wasm_bindgen(unchecked_param_type = "ReadPiece")] read: Function,
) -> Result<JsValue> {
    to_js(&build_ids(CallbackReader::new(read, size as u64, SMALLEST_PIECE)))
}
