//! The small text files that steer a command: lists, response files and remappings.

use std::path::Path;

use anyhow::{Context, Result};
use profmill_analyzer::{Cause, Error};

use crate::io::read;

/// The bytes of `path`, or of stdin for `-`.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let text = read::whole(path, check).and_then(|text| check(&text).map(|()| text));
    text.with_context(|| path.display().to_string())
}

fn check(text: &[u8]) -> Result<(), Error> {
    if text.contains(&0) {
        let message = "it is UTF-16 or binary; save it as UTF-8 text".into();
        return Err(Error::new(Cause::Unsupported, message));
    }
    Ok(())
}
