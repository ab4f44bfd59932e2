//! Decompresses and unpacks uploads, within limits that are tighter than the analyzer's own.

use std::borrow::Cow;
use std::io::Cursor;

use bytes::Bytes;
use parking_lot::MutexGuard;
use profmill_analyzer::input::{Arrival, Buffer, Content, Intake, decompress_within, sniff};
use profmill_analyzer::{Builds, Cause, Fate, Merge, MergeOptions, Merger, Result};

use crate::Service;
use crate::error::refusal;
use crate::limits::{LARGE_BYTES, MAX_INFLATION, MAX_UPLOAD_BYTES};
use crate::sum::kind_of;

/// The right to hold one upload in memory. Only one at a time may be large.
pub(crate) struct Room<'a> {
    service: &'a Service,
    large: Option<MutexGuard<'a, ()>>,
}

pub(crate) fn check_size(size: u64) -> Result<()> {
    if size > MAX_UPLOAD_BYTES {
        let reason = format!("it is over the limit of {} GiB", MAX_UPLOAD_BYTES >> 30);
        return Err(refusal(Cause::TooLarge, reason));
    }
    Ok(())
}

impl Service {
    pub(crate) fn room_for(&self, size: u64) -> Room<'_> {
        let mut room = Room { service: self, large: None };
        room.grow(size);
        room
    }
}

impl Room<'_> {
    fn grow(&mut self, size: u64) {
        if size > LARGE_BYTES && self.large.is_none() {
            self.large = Some(self.service.large_upload.lock());
        }
    }

    /// One profile that is not compressed: for an archive, the merge of its members.
    pub fn unpack(&mut self, upload: Bytes) -> Result<Bytes> {
        if let Some(merge) = self.merge_archive(&upload, Builds::Together)? {
            return Ok(merge.into_one().usual_output().to_bytes()?.into());
        }
        let limit = (upload.len() as u64 * MAX_INFLATION).clamp(LARGE_BYTES, MAX_UPLOAD_BYTES);
        let plain = decompress_within(&upload, |size| {
            self.grow(size);
            check_size(size)?;
            if size > limit {
                let reason = format!("it inflates more than {MAX_INFLATION} times; send it plain");
                return Err(refusal(Cause::TooLarge, reason));
            }
            Ok(())
        })?;
        Ok(if let Cow::Owned(plain) = plain { plain.into() } else { upload })
    }

    /// The merge of an archive's profiles, or `None` if `upload` is no archive. An upload counts
    /// whole or not at all, and no one can be asked, so any member in doubt refuses it.
    pub fn merge_archive(&mut self, upload: &[u8], builds: Builds) -> Result<Option<Merge>> {
        if !matches!(sniff("", upload)?, Content::Archive(_)) {
            return Ok(None);
        }
        // How large its members are shows only once they are read.
        self.grow(u64::MAX);
        let (mut intake, merger) =
            (Intake::default(), Merger::new(MergeOptions { builds, ..Default::default() }));
        let arrival = Arrival { path: "archive", weight: 1, folder: None };
        let open = || Ok((Cursor::new(upload), upload.len() as u64));
        let inputs = intake.take(arrival, open, &mut Buffer::default(), &merger);
        let merge = merger.finish()?;
        let account = merge.account(inputs);
        if let Some((input, error)) = account.rejected().next() {
            let error = kind_of(Fate::Rejected(error.clone())).expect_err("it was rejected");
            return Err(refusal(error.cause(), format!("{}: {error}", input.path)));
        }
        if account.tally().may_repeat > 0 || intake.must_start_again() {
            let reason = "the archive holds both runs and a merge, which may be of those runs; \
                leave the merge out or, if it holds other runs, send it apart";
            return Err(refusal(Cause::Incompatible, reason));
        }
        if account.tally().merged == 0 {
            return Err(refusal(Cause::NotAProfile, "the archive holds no counts"));
        }
        Ok(Some(merge))
    }
}
