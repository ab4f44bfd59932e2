//! The small text files that steer a command: lists, response files and remappings.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::read;

/// The bytes of `path`, or of stdin for `-`.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let text = read::whole(path).with_context(|| path.display().to_string())?;
    ensure!(
        !text.contains(&0),
        "{}: it is UTF-16 or binary; save it as UTF-8 text",
        path.display()
    );
    Ok(text)
}
