//! Several files in one upload: a line that names the format, a line with a JSON array that
//! describes the files, and then the files themselves.

use std::fmt::Display;
use std::ops::Range;

use profmill_analyzer::{Cause, Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::refusal;

/// One file's description.
pub(crate) trait Listed: Serialize + DeserializeOwned {
    /// The container's first line.
    const MAGIC: &[u8];

    fn size(&self) -> usize;
}

pub(crate) fn write<T: Listed>(files: &[(T, Vec<u8>)]) -> Vec<u8> {
    let list = Vec::from_iter(files.iter().map(|(listed, _)| listed));
    let list = serde_json::to_vec(&list).expect("plain data");
    let contents = files.iter().map(|(_, bytes)| &bytes[..]);
    Vec::from_iter([T::MAGIC, &list, b"\n"].into_iter().chain(contents)).concat()
}

/// The files of a container of `size` bytes, and where each lies. `head` has its first two lines.
pub(crate) fn read<T: Listed>(head: &[u8], size: usize) -> Result<Vec<(T, Range<usize>)>> {
    let list = head.split(|&byte| byte == b'\n').nth(1).unwrap_or_default();
    let files: Vec<T> = serde_json::from_slice(list).map_err(damaged)?;
    let mut end = T::MAGIC.len() + list.len() + 1;
    let placed = Vec::from_iter(files.into_iter().map(|file| {
        let start = end;
        end = end.saturating_add(file.size());
        (file, start..end)
    }));
    if end != size {
        return Err(damaged("the sizes do not add up to the upload's"));
    }
    Ok(placed)
}

pub(crate) fn damaged(what: impl Display) -> Error {
    refusal(Cause::Damaged, format!("damaged: in its list of contents, {what}"))
}
