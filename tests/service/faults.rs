//! Stores that go wrong on purpose.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use profmill_service::store::{Entry, Store, Tag};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// This step and all later ones never happen.
    Crash,
    /// The write happens, and seems to have failed.
    LostReply,
    /// The write happens, and the client's own repeat of it is turned down.
    FalseRefusal,
}

/// Hears each step's number, and whether it writes. Other processes may run meanwhile.
type Hook = Box<dyn Fn(usize, bool) -> Option<Fault> + Send + Sync>;

/// One process's view of a store.
pub struct Faulty {
    inner: Arc<dyn Store>,
    hook: Hook,
    steps: AtomicUsize,
    crashed: AtomicBool,
    /// Reading this is a crash.
    deadly_key: Option<String>,
}

impl Faulty {
    pub fn new(
        inner: Arc<dyn Store>,
        hook: impl Fn(usize, bool) -> Option<Fault> + Send + Sync + 'static,
    ) -> Self {
        Self {
            inner,
            hook: Box::new(hook),
            steps: 0.into(),
            crashed: false.into(),
            deadly_key: None,
        }
    }

    pub fn dying_on(inner: Arc<dyn Store>, key: String) -> Self {
        Self { deadly_key: Some(key), ..Self::new(inner, |_, _| None) }
    }

    fn step<T>(&self, writes: bool, act: impl FnOnce() -> Result<T>) -> Result<(T, bool)> {
        ensure!(!self.crashed.load(SeqCst), "crashed");
        let fault = (self.hook)(self.steps.fetch_add(1, SeqCst), writes);
        if fault == Some(Fault::Crash) {
            self.crashed.store(true, SeqCst);
            bail!("crashed");
        }
        let result = act()?;
        ensure!(fault != Some(Fault::LostReply), "the reply was lost");
        Ok((result, fault == Some(Fault::FalseRefusal)))
    }
}

impl Store for Faulty {
    fn get_tagged(&self, key: &str) -> Result<Option<(Bytes, Tag)>> {
        self.crashed.fetch_or(self.deadly_key.as_deref() == Some(key), SeqCst);
        Ok(self.step(false, || self.inner.get_tagged(key))?.0)
    }

    fn size(&self, key: &str) -> Result<Option<u64>> {
        Ok(self.step(false, || self.inner.size(key))?.0)
    }

    fn put_if(&self, key: &str, bytes: Bytes, tag: Option<&Tag>) -> Result<bool> {
        let (written, refused) = self.step(true, || self.inner.put_if(key, bytes, tag))?;
        Ok(written && !refused)
    }

    fn copy(&self, from: &str, to: &str) -> Result<()> {
        self.step(true, || self.inner.copy(from, to)).map(drop)
    }

    fn delete(&self, keys: &[String]) -> Result<()> {
        keys.chunks(1).try_for_each(|key| self.step(true, || self.inner.delete(key)).map(drop))
    }

    fn list(&self, folder: &str, after: Option<&str>, limit: usize) -> Result<Vec<Entry>> {
        Ok(self.step(false, || self.inner.list(folder, after, limit))?.0)
    }
}

/// A part of the protocol that [`Without`] takes out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Safeguard {
    ConditionalCommit,
    SeenUploads,
    Epoch,
    ListingBeforeManifest,
}

pub struct Without {
    pub safeguard: Safeguard,
    pub inner: Arc<dyn Store>,
    /// A manifest that was read ahead of a listing.
    pub read_early: Mutex<Option<Option<(Bytes, Tag)>>>,
}

impl Store for Without {
    fn get_tagged(&self, key: &str) -> Result<Option<(Bytes, Tag)>> {
        let early =
            self.read_early.lock().unwrap().take().filter(|_| key.starts_with("manifests/"));
        early.map_or_else(|| self.inner.get_tagged(key), Ok)
    }

    fn size(&self, key: &str) -> Result<Option<u64>> {
        self.inner.size(key)
    }

    fn put_if(&self, key: &str, bytes: Bytes, tag: Option<&Tag>) -> Result<bool> {
        if !key.starts_with("manifests/") {
            return self.inner.put_if(key, bytes, tag);
        }
        let (mut manifest, mut tag): (Value, _) = (serde_json::from_slice(&bytes)?, tag.cloned());
        match self.safeguard {
            Safeguard::ConditionalCommit => tag = self.inner.get_tagged(key)?.map(|(_, tag)| tag),
            Safeguard::SeenUploads => manifest["seen"] = json!(""),
            Safeguard::Epoch => manifest["epoch"] = json!(0),
            Safeguard::ListingBeforeManifest => {}
        }
        self.inner.put_if(key, manifest.to_string().into(), tag.as_ref())
    }

    fn copy(&self, from: &str, to: &str) -> Result<()> {
        self.inner.copy(from, to)
    }

    fn delete(&self, keys: &[String]) -> Result<()> {
        self.inner.delete(keys)
    }

    fn list(&self, folder: &str, after: Option<&str>, limit: usize) -> Result<Vec<Entry>> {
        if self.safeguard == Safeguard::ListingBeforeManifest
            && let Some(build) = folder.strip_prefix("inbox/")
        {
            let manifest = self.inner.get_tagged(&format!("manifests/{build}"))?;
            *self.read_early.lock().unwrap() = Some(manifest);
        }
        self.inner.list(folder, after, limit)
    }
}
