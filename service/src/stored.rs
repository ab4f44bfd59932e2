//! The JSON objects of a store, each of which says which format it has.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::service::Service;

/// The version of all that is written to a store.
pub(crate) const FORMAT: u32 = 2;

/// How often a write is tried while others keep getting in first.
const WRITE_TRIES: u64 = 50;

#[derive(Serialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    contents: T,
}

pub(crate) fn encode(contents: &impl Serialize) -> Bytes {
    serde_json::to_vec(&Versioned { format: FORMAT, contents }).expect("plain data").into()
}

/// Takes any format up to the current one.
pub(crate) fn decode<T: DeserializeOwned>(key: &str, bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Head {
        format: u32,
    }
    let damaged = || format!("{key} is damaged");
    let Head { format } = serde_json::from_slice(bytes).with_context(damaged)?;
    ensure!(
        format <= FORMAT,
        "{key} has store format {format}, and this profmill knows {FORMAT}; upgrade it"
    );
    serde_json::from_slice(bytes).with_context(damaged)
}

/// What to do with an object that was just read.
pub(crate) enum Step<T, R> {
    /// Replace it, and then answer this.
    Write(T, R),
    /// Leave it, and answer this.
    Keep(R),
}

impl Service {
    pub(crate) fn read<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.store.get(key)?.map(|bytes| decode(key, &bytes)).transpose()
    }

    /// Changes an object without undoing anyone else's change. `decide` runs between a read and
    /// a write that succeeds only if nobody wrote meanwhile. A write that seemed to fail may have
    /// happened, so `decide` may be shown its own work.
    pub(crate) fn update<T: Serialize + DeserializeOwned, R, E: From<anyhow::Error>>(
        &self,
        key: &str,
        mut decide: impl FnMut(Option<T>) -> Result<Step<T, R>, E>,
    ) -> Result<R, E> {
        let mut failure = anyhow!("others kept changing {key}");
        for tries in 0..WRITE_TRIES {
            let (bytes, tag) = self.store.get_tagged(key)?.unzip();
            match decide(bytes.map(|bytes| decode(key, &bytes)).transpose()?)? {
                Step::Keep(answer) => return Ok(answer),
                Step::Write(new, answer) => {
                    match self.store.put_if(key, encode(&new), tag.as_ref()) {
                        Ok(true) => return Ok(answer),
                        Ok(false) => {}
                        Err(error) => failure = error,
                    }
                }
            }
            std::thread::sleep(Duration::from_millis(fastrand::u64(0..=10 * tries)));
        }
        Err(failure.into())
    }
}
