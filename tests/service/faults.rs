//! Stores that go wrong on purpose, and one that counts.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail, ensure};
use axum::http::{HeaderMap, Method};
use bytes::Bytes;
use chrono::{DateTime, Utc};
use profmill_service::store::{Entry, Store, Tag};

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
}

impl Faulty {
    pub fn new(
        inner: Arc<dyn Store>,
        hook: impl Fn(usize, bool) -> Option<Fault> + Send + Sync + 'static,
    ) -> Self {
        Self { inner, hook: Box::new(hook), steps: 0.into(), crashed: false.into() }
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
        Ok(self.step(false, || self.inner.get_tagged(key))?.0)
    }

    fn get_range(&self, key: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        Ok(self.step(false, || self.inner.get_range(key, range))?.0)
    }

    /// The URL is the key itself.
    fn presign(&self, _: Method, key: &str, _: HeaderMap, _: &[(&str, &str)]) -> Result<String> {
        Ok(key.into())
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

/// A store that takes each write to the keys that start with `prefix`, whatever its condition.
pub struct Careless {
    pub inner: Arc<dyn Store>,
    pub prefix: &'static str,
}

impl Store for Careless {
    fn get_tagged(&self, key: &str) -> Result<Option<(Bytes, Tag)>> {
        self.inner.get_tagged(key)
    }

    fn get_range(&self, key: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        self.inner.get_range(key, range)
    }

    fn size(&self, key: &str) -> Result<Option<u64>> {
        self.inner.size(key)
    }

    fn put_if(&self, key: &str, bytes: Bytes, tag: Option<&Tag>) -> Result<bool> {
        if !key.starts_with(self.prefix) {
            return self.inner.put_if(key, bytes, tag);
        }
        self.inner.put_if(key, bytes, self.inner.get_tagged(key)?.map(|(_, tag)| tag).as_ref())
    }

    fn copy(&self, from: &str, to: &str) -> Result<()> {
        self.inner.copy(from, to)
    }

    fn delete(&self, keys: &[String]) -> Result<()> {
        self.inner.delete(keys)
    }

    fn list(&self, folder: &str, after: Option<&str>, limit: usize) -> Result<Vec<Entry>> {
        self.inner.list(folder, after, limit)
    }
}

/// A quick store for tests of many uploads. It counts the requests that S3 would get.
#[derive(Default)]
pub struct InMemory {
    pub objects: Mutex<BTreeMap<String, (Bytes, DateTime<Utc>)>>,
    pub requests: AtomicUsize,
}

impl Store for InMemory {
    fn get_tagged(&self, key: &str) -> Result<Option<(Bytes, Tag)>> {
        self.requests.fetch_add(1, SeqCst);
        Ok(self
            .objects
            .lock()
            .unwrap()
            .get(key)
            .map(|(bytes, _)| (bytes.clone(), Tag(bytes.clone()))))
    }

    fn get_range(&self, key: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        Ok(self.get(key)?.map(|bytes| bytes.slice(range.start as usize..range.end as usize)))
    }

    fn size(&self, key: &str) -> Result<Option<u64>> {
        Ok(self.get(key)?.map(|bytes| bytes.len() as u64))
    }

    fn put_if(&self, key: &str, bytes: Bytes, tag: Option<&Tag>) -> Result<bool> {
        self.requests.fetch_add(1, SeqCst);
        let mut objects = self.objects.lock().unwrap();
        let holds = objects.get(key).map(|(old, _)| old) == tag.map(|Tag(old)| old);
        objects.extend(holds.then(|| (key.into(), (bytes, Utc::now()))));
        Ok(holds)
    }

    fn copy(&self, from: &str, to: &str) -> Result<()> {
        self.get(from)?.into_iter().try_for_each(|bytes| self.create(to, bytes))
    }

    fn delete(&self, keys: &[String]) -> Result<()> {
        self.requests.fetch_add(keys.len().div_ceil(1000), SeqCst);
        keys.iter().for_each(|key| _ = self.objects.lock().unwrap().remove(key));
        Ok(())
    }

    fn list(&self, folder: &str, after: Option<&str>, limit: usize) -> Result<Vec<Entry>> {
        let folder = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let objects = self.objects.lock().unwrap();
        let beyond = objects.range::<str, _>((Excluded(after.unwrap_or(&folder)), Unbounded));
        let inside = beyond.take_while(|(key, _)| key.starts_with(&folder)).take(limit);
        let entries = Vec::from_iter(inside.map(|(key, (bytes, modified))| Entry {
            key: key.clone(),
            size: bytes.len() as u64,
            modified: *modified,
        }));
        self.requests.fetch_add(entries.len().div_ceil(1000).max(1), SeqCst);
        Ok(entries)
    }
}
