//! Downloads, which are merged once and then kept, and pins, which keep one for good.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Context;
use axum::http::{HeaderMap, Method};
use bytes::Bytes;
use profmill_analyzer::counters::indexed::IndexedVersion;
use profmill_analyzer::{BuildId, Merged, OutputFormat};
use serde::{Deserialize, Serialize};

use crate::adding::digest_of;
use crate::api::{Contents, LineTotals, Sender};
use crate::choice::Piece;
use crate::error::{Error, Result};
use crate::keys;
use crate::limits::MAX_LAMBDA_BODY_BYTES;
use crate::metrics::Metric;
use crate::names::DownloadId;
use crate::selection::{Selected, Selection};
use crate::service::Service;
use crate::stored::encode;
use crate::sum::{EXAMPLES_KEPT, Total, gunzip, gzip};

/// A download is two objects: the file, and what is known of it.
const FILE: &str = "gz";
const FACTS: &str = "json";

/// What the caller can take, and what it has.
#[derive(Clone, Default)]
pub struct Delivery {
    pub takes_gzip: bool,
    /// The downloads that it need not be sent again.
    pub has: Vec<DownloadId>,
}

pub enum Download {
    Plain(Bytes),
    Gzipped(Bytes),
    /// A presigned URL.
    Elsewhere(String),
    /// The caller has it.
    Unchanged,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Facts {
    plain_size: u64,
    mismatch_count: usize,
    /// Some of them.
    pub mismatches: BTreeSet<String>,
    left_out: Vec<String>,
    pub coverage: Option<LineTotals>,
}

/// A download in the cache.
pub(crate) struct Prepared {
    id: DownloadId,
    pub facts: Facts,
    /// The gzipped file, if it was only now made.
    file: Option<Bytes>,
}

#[derive(Serialize, Deserialize)]
struct Pin {
    contents: Contents,
    plain_size: u64,
    /// The jobs of other repositories may not have it.
    repository: Option<String>,
}

impl Service {
    /// The merged profile, as `profmill merge` would write it.
    ///
    /// # Errors
    /// If nothing matches, or what does cannot be added. [`Error::NotReady`] if the query expects
    /// more uploads, or a backlog needs another call.
    pub fn download(
        &self,
        selection: Selection,
        delivery: &Delivery,
    ) -> Result<(Download, Contents)> {
        let format = format_for(selection.query.llvm)?;
        self.with_selected(selection, |selected, deadline| {
            let prepared = self.prepare(&selected.choice.pieces, format, deadline)?;
            let contents = prepared.contents(selected);
            let Prepared { id, facts, file } = prepared;
            let key = keys::cached(id, FILE);
            Ok((self.deliver(id, &key, file, facts.plain_size, delivery)?, contents))
        })
    }

    /// Keeps what [`Self::download`] would give, whatever is uploaded or deleted later.
    ///
    /// # Errors
    /// As [`Self::download`].
    pub fn pin(&self, selection: Selection) -> Result<Contents> {
        let format = format_for(selection.query.llvm)?;
        self.with_selected(selection, |selected, deadline| {
            let prepared = self.prepare(&selected.choice.pieces, format, deadline)?;
            let (id, contents) = (prepared.id, prepared.contents(selected));
            // A sum that is made anew may be grouped otherwise, and a pin's bytes must never change.
            if self.store.size(&keys::pinned(id, FILE))?.is_none() {
                self.store.copy(&keys::cached(id, FILE), &keys::pinned(id, FILE))?;
            }
            self.store.size(&keys::pinned(id, FILE))?.ok_or_else(expired)?;
            let pin = Pin {
                contents: contents.clone(),
                plain_size: prepared.facts.plain_size,
                repository: selected.repository.clone(),
            };
            self.store.create(&keys::pinned(id, FACTS), encode(&pin))?;
            self.log(format!("{} pinned download {id}", selection.caller));
            Ok(contents)
        })
    }

    /// # Errors
    /// If there is no such pin, or it is another repository's.
    pub fn pinned(
        &self,
        caller: &Sender,
        id: DownloadId,
        delivery: &Delivery,
    ) -> Result<(Download, Contents)> {
        let pin = self.read_pin(caller, id)?;
        let download = self.deliver(id, &keys::pinned(id, FILE), None, pin.plain_size, delivery)?;
        Ok((download, pin.contents))
    }

    /// # Errors
    /// If there is no such pin.
    pub fn unpin(&self, caller: &Sender, id: DownloadId) -> Result<()> {
        self.read_pin(caller, id)?;
        // In this order, a deletion that was cut short can be asked for again.
        self.store.delete(&[keys::pinned(id, FILE)])?;
        self.store.delete(&[keys::pinned(id, FACTS)])?;
        self.log(format!("{caller} deleted pin {id}"));
        Ok(())
    }

    fn read_pin(&self, caller: &Sender, id: DownloadId) -> Result<Pin> {
        let own = caller.scope().map(|(repository, _)| repository);
        let pin: Option<Pin> = self.read(&keys::pinned(id, FACTS))?;
        pin.filter(|pin| pin.repository.as_deref().zip(own).is_none_or(|(its, own)| its == own))
            .ok_or_else(|| Error::NotFound(format!("there is no pin {id}")))
    }

    /// Makes sure that the sum of `pieces` is in the cache as a download.
    pub(crate) fn prepare(
        &self,
        pieces: &[Piece],
        format: OutputFormat,
        deadline: Instant,
    ) -> Result<Prepared> {
        let id = DownloadId::of(&(digest_of(pieces), format!("{format:?}")));
        let (facts_key, file_key) = (keys::cached(id, FACTS), keys::cached(id, FILE));
        if let Some(facts) = self.read(&facts_key)?
            && self.store.size(&file_key)?.is_some()
        {
            return Ok(Prepared { id, facts, file: None });
        }
        let mut adder = self.adder(pieces, deadline);
        let (total, notes) = adder.total(pieces)?;
        let (mut left_out, mut coverage) = (Vec::new(), None);
        let plain = match total {
            Total::Profile(mut merged) => {
                ready_for_compiler(&mut merged, &notes.binary_ids);
                merged.output(format).and_then(|output| {
                    left_out = output.losses().into_iter().map(String::from).collect();
                    output.to_bytes()
                })
            }
            Total::Lines(ref lines) => {
                let lines = lines.totals().lines;
                coverage = Some(LineTotals { lines: lines.count, covered: lines.covered });
                total.to_bytes()
            }
        };
        let plain = plain.map_err(anyhow::Error::from)?;
        let facts = Facts {
            plain_size: plain.len() as u64,
            mismatch_count: notes.mismatches.len(),
            mismatches: notes.mismatches.into_iter().take(EXAMPLES_KEPT).collect(),
            left_out,
            coverage,
        };
        let file = Bytes::from(gzip(&plain));
        self.store.create_all(vec![(file_key, file.clone()), (facts_key, encode(&facts))])?;
        self.metrics.add(Metric::Merges, 1);
        Ok(Prepared { id, facts, file: Some(file) })
    }

    /// `file` is what the store has at `key`, if that is at hand.
    fn deliver(
        &self,
        id: DownloadId,
        key: &str,
        file: Option<Bytes>,
        plain_size: u64,
        delivery: &Delivery,
    ) -> Result<Download> {
        if delivery.has.contains(&id) {
            return Ok(Download::Unchanged);
        }
        let is_too_large = |size: u64| self.settings.presign && size > MAX_LAMBDA_BODY_BYTES;
        let elsewhere = |key: &str, query: &[(&str, &str)]| {
            Ok(Download::Elsewhere(self.store.presign(
                Method::GET,
                key,
                HeaderMap::new(),
                query,
            )?))
        };
        let gzipped = || file.clone().map_or_else(|| self.store.get(key)?.ok_or_else(expired), Ok);
        let plain = || {
            let _memory = self.memory.reserve(plain_size, 1);
            Ok::<_, Error>(Bytes::from(gunzip(&gzipped()?).with_context(|| key.to_owned())?))
        };
        match (delivery.takes_gzip, is_too_large(plain_size)) {
            (true, true) if is_too_large(self.store.size(key)?.ok_or_else(expired)?) => {
                elsewhere(key, &[("response-content-encoding", "gzip")])
            }
            (true, _) => Ok(Download::Gzipped(gzipped()?)),
            (false, false) => Ok(Download::Plain(plain()?)),
            (false, true) => {
                let key = keys::cached(id, "plain");
                if self.store.size(&key)?.is_none() {
                    self.store.create(&key, plain()?)?;
                }
                elsewhere(&key, &[])
            }
        }
    }
}

impl Prepared {
    fn contents(&self, Selected { choice, untrusted, .. }: &Selected) -> Contents {
        Contents {
            id: self.id,
            builds: choice.kinds.len(),
            merged: choice.merged,
            rejected: choice.rejected - choice.rejected_long_ago,
            untrusted: *untrusted,
            mismatches: self.facts.mismatch_count,
            left_out: self.facts.left_out.clone(),
        }
    }
}

/// Does what `profmill merge` does last, and puts back the binary IDs that stored files lost.
fn ready_for_compiler(merged: &mut Merged, binary_ids: &BTreeSet<String>) {
    merged.fold_clones();
    if let Merged::Counters(merge) = merged {
        let lost = binary_ids.iter().filter_map(|id| Some(BuildId::new(&hex::decode(id).ok()?)));
        let ids: BTreeSet<BuildId> = lost.chain(merge.profile.binary_ids.drain(..)).collect();
        merge.profile.binary_ids = ids.into_iter().collect();
        merge.profile.vtable_names.clear();
    }
}

fn expired() -> Error {
    Error::NotFound("the download has just been deleted".into())
}

fn format_for(llvm: Option<u32>) -> Result<OutputFormat> {
    let version = llvm.map(IndexedVersion::for_llvm).transpose();
    let version = version.map_err(|error| Error::BadRequest(format!("`llvm`: {error}")))?;
    Ok(version.map_or(OutputFormat::AsInputs, OutputFormat::Indexed))
}
