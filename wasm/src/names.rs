//! The command's rules for folders, for a caller that lists them itself.

use profmill_analyzer::explore::{self, Found};
use profmill_analyzer::input;
use wasm_bindgen::prelude::*;

use crate::Result;
use crate::bridge::{from_js, to_js};

/// Whether a file in a folder is the likes of `.DS_Store`, which the command passes over.
#[wasm_bindgen(js_name = isHiddenClutter)]
pub fn is_hidden_clutter(path: &str) -> bool {
    input::is_clutter(path)
}

/// Whether a folder of this name is not searched, unless it is the one that was given.
#[wasm_bindgen(js_name = isSkippedFolder)]
pub fn is_skipped_folder(name: &str) -> bool {
    input::is_skipped_folder(name)
}

/// What the path of each file settles. A merger needs only those to `open`.
#[wasm_bindgen(unchecked_return_type = "Verdict[]")]
pub fn survey(#[wasm_bindgen(unchecked_param_type = "Found[]")] files: JsValue) -> Result<JsValue> {
    to_js(&Vec::from_iter(from_js::<Vec<Found>>(&files)?.iter().map(Found::verdict)))
}

/// Whether a merger is likely to read all of a file, going by its `start` or else by its name.
#[wasm_bindgen(js_name = isReadWhole)]
pub fn is_read_whole(path: &str, start: Option<Vec<u8>>) -> bool {
    explore::is_read_whole(path, start.as_deref())
}

/// Giving a merger these files last saves it from starting again.
#[wasm_bindgen(js_name = isUsuallyAMerge)]
pub fn is_usually_a_merge(path: &str) -> bool {
    input::is_usually_a_merge(path)
}
