//! The source files of a commit's line coverage, for a sender that asks to have them kept.
//!
//! They are an upload of their own under the coverage's build, so they are trusted, listed and
//! deleted as any upload is. It is a [`container`] whose first line is `profmill-source 1`, and
//! each file in it is gzipped apart, so that one can be served without reading the rest.

use std::io::{self, Read};
use std::ops::Range;

use anyhow::Context;
use bytes::Bytes;
use flate2::bufread::GzDecoder;
use profmill_analyzer::Cause;
use profmill_analyzer::limits::MAX_INFLATION;
use serde::{Deserialize, Serialize};

use crate::api::{Sender, SourceQuery};
use crate::container::{self, Listed};
use crate::download::{Delivery, Download};
use crate::error::{Error, Result, refusal};
use crate::index::Filter;
use crate::limits::{MAX_LAMBDA_BODY_BYTES, MAX_SOURCE_FILE_BYTES};
use crate::names::BuildKey;
use crate::record::UploadRecord;
use crate::selection::only_repository;
use crate::service::Service;
use crate::sum::{gunzip, gzip};

/// Enough for the list of some thousand files. For a longer one, more is read.
const USUAL_LIST_BYTES: u64 = 256 << 10;

#[derive(Serialize, Deserialize)]
struct SourceFile {
    /// As the lcov file spells it.
    path: String,
    size: usize,
}

/// A source file that is ready to be sent.
pub struct PackedSource((SourceFile, Vec<u8>));

impl Listed for SourceFile {
    const MAGIC: &[u8] = b"profmill-source 1\n";

    fn size(&self) -> usize {
        self.size
    }
}

impl PackedSource {
    /// `None` if it is too large to be kept.
    pub fn new(path: String, text: &[u8]) -> Option<Self> {
        let packed = (text.len() as u64 <= MAX_SOURCE_FILE_BYTES).then(|| gzip(text))?;
        let fits = packed.len() as u64 <= MAX_LAMBDA_BODY_BYTES;
        fits.then_some(Self((SourceFile { path, size: packed.len() }, packed)))
    }
}

/// The body of an upload of these files.
pub fn write(files: Vec<PackedSource>) -> Vec<u8> {
    container::write(&Vec::from_iter(files.into_iter().map(|PackedSource(file)| file)))
}

pub(crate) fn is_source(bytes: &[u8]) -> bool {
    bytes.starts_with(SourceFile::MAGIC)
}

/// Makes sure that each file can be served.
pub(crate) fn check(bytes: &[u8]) -> profmill_analyzer::Result<()> {
    let mut allowance = bytes.len() as u64 * MAX_INFLATION + MAX_SOURCE_FILE_BYTES;
    for (SourceFile { path, size }, range) in container::read(bytes, bytes.len())? {
        let most = allowance.min(MAX_SOURCE_FILE_BYTES);
        let plain_size =
            io::copy(&mut GzDecoder::new(&bytes[range]).take(most + 1), &mut io::sink())
                .map_err(|error| refusal(Cause::Damaged, format!("damaged: {path}: {error}")))?;
        if plain_size > most || size as u64 > MAX_LAMBDA_BODY_BYTES {
            return Err(refusal(Cause::TooLarge, format!("{path} is too large for a source file")));
        }
        allowance -= plain_size;
    }
    Ok(())
}

impl Service {
    /// One source file of a build's line coverage, from the latest upload that has it.
    ///
    /// # Errors
    /// If nobody whom the caller trusts has sent it.
    pub fn source(
        &self,
        caller: &Sender,
        build: &BuildKey,
        query: &SourceQuery,
        delivery: &Delivery,
    ) -> Result<Download> {
        let repository = query.repository.as_deref();
        let filter = Filter { caller, build: Some(build), labels: &[], repository };
        let (records, _) = self.split_by_trust(self.index()?.all(filter)?, caller, &query.refs);
        only_repository(&records)?;
        let records = self.admit_all(records, self.deadline())?;
        for record in records.iter().rev().filter(|record| record.is_source()) {
            let Some(packed) = self.source_file(record, &query.path)? else { continue };
            if delivery.takes_gzip {
                return Ok(Download::Gzipped(packed));
            }
            let _memory = self.memory.reserve(packed.len() as u64, 1);
            let plain = gunzip(&packed).with_context(|| record.summary())?;
            if self.settings.presign && plain.len() as u64 > MAX_LAMBDA_BODY_BYTES {
                let reason = "so large a file goes only compressed; send `Accept-Encoding: gzip`";
                return Err(Error::BadRequest(reason.into()));
            }
            return Ok(Download::Plain(plain.into()));
        }
        Err(Error::NotFound(format!("the source of `{}` was not sent for {build}", query.path)))
    }

    /// `None` also if the upload has just been deleted.
    fn source_file(&self, record: &UploadRecord, path: &str) -> anyhow::Result<Option<Bytes>> {
        let (key, size) =
            (record.objects.first().with_context(|| record.summary())?, record.size());
        let get = |range: Range<u64>| self.store.get_range(key, range);
        let mut head_size = USUAL_LIST_BYTES;
        let files = loop {
            let Some(head) = get(0..head_size.min(size))? else { return Ok(None) };
            match container::read::<SourceFile>(&head, size as usize) {
                Err(_) if head_size < size => head_size *= 8,
                files => break files.with_context(|| key.clone())?,
            }
        };
        let found = files.into_iter().find(|(file, _)| file.path == path);
        found.map_or(Ok(None), |(_, range)| get(range.start as u64..range.end as u64))
    }
}
