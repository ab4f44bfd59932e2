//! Some servers that speak S3's protocol take a conditional write whatever its condition.

use anyhow::{Context, Result, ensure};

use super::Store;

/// Tries each condition on the unused key `key`.
pub(crate) fn probe(store: &dyn Store, key: &str) -> Result<()> {
    let ignored = |header: &str| {
        format!("it ignores {header} on writes, so uploads could be lost or count twice")
    };
    let try_each = || {
        store.create(key, "first".into())?;
        ensure!(!store.put_if(key, "second".into(), None)?, ignored("If-None-Match"));
        let (_, tag) = store.get_tagged(key)?.context("it does not show what was just written")?;
        store.put_if(key, "third".into(), Some(&tag))?;
        let is_written = store.get(key)?.is_some_and(|bytes| bytes == "third");
        ensure!(is_written, "it turns down a write whose If-Match is right");
        ensure!(!store.put_if(key, "fourth".into(), Some(&tag))?, ignored("If-Match"));
        Ok(())
    };
    try_each().and(store.delete(&[key.into()]))
}
