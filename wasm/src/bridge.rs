//! Carries values and bytes between Rust and JavaScript.

use std::io::{self, Read, Seek, SeekFrom};

use js_sys::{Function, JSON, Uint8Array};
use profmill_analyzer::{Cause, Error};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;

/// Each read costs a browser about a millisecond, which is little beside copying this much.
pub const LARGEST_PIECE: u64 = 16 << 20;

/// Goes by way of JSON, so that a value has the shape that the command's `--json` gives it.
pub fn to_js(value: &impl Serialize) -> Result<JsValue, JsError> {
    Ok(JSON::parse(&serde_json::to_string(value)?).expect("serde_json writes JSON"))
}

/// `undefined` is an object with every field left out.
pub fn from_js<T: DeserializeOwned>(value: &JsValue) -> Result<T, JsError> {
    let json = JSON::stringify(value).map_err(|_| JsError::new("expected plain data"))?;
    Ok(serde_json::from_str(json.as_string().as_deref().unwrap_or("{}"))?)
}

/// A file whose bytes come from a JavaScript function.
pub struct CallbackReader {
    read: Function,
    size: u64,
    position: u64,
    /// How much to ask for at once, at the least.
    piece_bytes: u64,
    piece: Uint8Array,
    piece_start: u64,
}

impl CallbackReader {
    pub fn new(read: Function, size: u64, piece_bytes: u64) -> Self {
        let piece = Uint8Array::new_with_length(0);
        Self { read, size, position: 0, piece_bytes, piece, piece_start: 0 }
    }

    /// Saves the calls for `start`, the file's first bytes or all of them.
    #[allow(dead_code, reason = "the second module has no use for it")]
    pub fn starting_with(self, start: Uint8Array) -> Self {
        Self { piece: start, ..self }
    }

    fn fetch(&mut self, wanted: u64) -> io::Result<()> {
        let length = wanted.clamp(self.piece_bytes, LARGEST_PIECE);
        let [start, end] = [self.position, self.size.min(self.position + length)];
        let piece = self.read.call2(&JsValue::NULL, &(start as f64).into(), &(end as f64).into());
        let piece = piece.and_then(JsValue::dyn_into::<Uint8Array>).ok();
        self.piece =
            piece.filter(|piece| u64::from(piece.length()) == end - start).ok_or_else(|| {
                let reason =
                    format!("cannot read it at byte {start}: it may have changed or moved");
                io::Error::other(Error::new(Cause::Unreadable, reason))
            })?;
        self.piece_start = start;
        Ok(())
    }
}

impl Read for CallbackReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.size {
            return Ok(0);
        }
        let held = self.piece_start..self.piece_start + u64::from(self.piece.length());
        if !held.contains(&self.position) {
            self.fetch(buffer.len() as u64)?;
        }
        let start = (self.position - self.piece_start) as u32;
        let count = buffer.len().min((self.piece.length() - start) as usize);
        self.piece.subarray(start, start + count as u32).copy_to(&mut buffer[..count]);
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for CallbackReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(distance) => self.size.checked_add_signed(distance),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
