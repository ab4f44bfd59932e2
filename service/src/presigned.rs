//! Uploads that are too large for Lambda, and go straight into the store.
//!
//! The record comes first, so the downloads that the upload belongs in know to look for it, and
//! no others wait for it. The store's answer to the sender is the acknowledgement. Whoever first
//! needs the upload checks it.

use axum::http::header::IF_NONE_MATCH;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use profmill_analyzer::Cause;

use crate::api::{PresignRequest, Presigned, UploadQuery};
use crate::check::{Checked, check_build_count};
use crate::error::{Error, Result, cause_of, refusal};
use crate::keys;
use crate::metrics::Metric;
use crate::names::Serial;
use crate::record::{Part, Slot, State, UploadRecord};
use crate::service::Service;
use crate::stored::Step;
use crate::upload::{Envelope, check_is_a_retry};

impl Service {
    /// Lets the caller put one upload straight into the store.
    ///
    /// # Errors
    /// If it names no build, is too large, or was sent before with other labels.
    pub fn presign(&self, envelope: Envelope, file: &PresignRequest) -> Result<Presigned> {
        let serial = self.await_upload(envelope, file)?;
        let checksum = BASE64_STANDARD.encode(file.sha256);
        let headers = [(IF_NONE_MATCH.as_str(), "*"), ("x-amz-checksum-sha256", &checksum)];
        let signed = headers
            .iter()
            .map(|&(name, value)| Ok((HeaderName::try_from(name)?, HeaderValue::try_from(value)?)));
        let signed = signed.collect::<anyhow::Result<HeaderMap>>()?;
        Ok(Presigned {
            upload: serial.id,
            url: self.store.presign(Method::PUT, &keys::inbox(serial), signed, &[])?,
            headers: headers.map(|(name, value)| (name.into(), value.into())).into(),
        })
    }

    fn await_upload(&self, envelope: Envelope, file: &PresignRequest) -> Result<Serial> {
        envelope.check()?;
        self.check_size(file.size)?;
        check_build_count(file.builds.len())?;
        let mut record =
            envelope.record(envelope.id(&file.sha256), State::Awaited { size: file.size });
        match (&envelope.query.build, &file.builds[..]) {
            (Some(build), []) => {
                let binary_ids = envelope.query.binary_id.clone();
                record.parts.push(Part { binary_ids, ..Part::of(build.clone()) });
                let key = envelope.idempotency_key;
                self.drop_parts_of_format_1(key, &file.sha256, &mut record.parts)?;
            }
            (None, builds @ [_, ..]) => record.parts.extend(builds.iter().cloned().map(Part::of)),
            _ => {
                return Err(Error::BadRequest(
                    "a presigned upload must say which downloads are to wait for it: give \
                     `build`, or use `profmill upload`"
                        .into(),
                ));
            }
        }
        if record.parts.is_empty() {
            // It counts already. Without a record, the file is deleted when it comes.
            return Ok(record.serial());
        }
        let stands = self.commit(&record, None)?;
        check_is_a_retry(&record, &stands)?;
        Ok(stands.serial())
    }

    /// Checks the presigned upload with this serial, if it has come and nobody has done so.
    /// Returns its record as it then stands.
    pub(crate) fn admit(&self, serial: Serial) -> Result<Option<UploadRecord>> {
        let inbox = keys::inbox(serial);
        // In the other order, it could be admitted in between and seem never to have come.
        let Some(size) = self.store.size(&inbox)? else { return Ok(self.record(serial)?) };
        let mut admitted = None;
        let stands = self.update(&keys::record(serial.id), |slot: Option<Slot>| {
            let record = slot.and_then(|slot| slot.record).filter(|it| it.serial() == serial);
            let Some(awaited @ UploadRecord { state: State::Awaited { .. }, .. }) = &record else {
                return Ok::<_, Error>(Step::Keep(record));
            };
            let record = match self.read_awaited(awaited, size) {
                // Another has admitted it, so the write fails and the slot is read again.
                Err(Error::NotFound(_)) => awaited.clone(),
                record => record?,
            };
            admitted = Some(record.objects.clone());
            Ok(Step::Write(Slot::new(Some(record.clone())), Some(record)))
        })?;
        if let Some(record) = stands.as_ref().filter(|it| admitted.as_ref() == Some(&it.objects)) {
            match &record.state {
                State::Stored => self.note_upload(record),
                State::Rejected { reason, .. } => {
                    self.metrics.add(Metric::Rejections, 1);
                    self.log(format!("set aside {}: {reason}", record.summary()));
                }
                State::Awaited { .. } => return Ok(stands),
            }
        }
        self.store.delete(&[inbox])?;
        Ok(stands)
    }

    /// Copies the upload to where it is to stay, and returns its new record.
    fn read_awaited(&self, awaited: &UploadRecord, size: u64) -> Result<UploadRecord> {
        let (inbox, mut record) = (keys::inbox(awaited.serial()), awaited.clone());
        let is_as_declared = awaited.state == State::Awaited { size };
        let checked = if is_as_declared {
            self.check_awaited(awaited, size)
        } else {
            let reason = format!("it has {size} bytes, which is not the size that was presigned");
            Err(refusal(Cause::Damaged, reason).into())
        };
        let (state, key) = match checked {
            Ok(Checked { object, is_as_sent, parts, _memory, .. }) => {
                let key = keys::new_upload(record.id);
                if is_as_sent {
                    self.store.copy(&inbox, &key)
                } else {
                    self.store.create(&key, object)
                }?;
                record.parts = parts;
                (State::Stored, Some(key))
            }
            Err(Error::Refused(why)) => {
                let state = State::Rejected { cause: cause_of(&why), reason: why.to_string() };
                // One of another size may be of any size, so it is not kept.
                let key = is_as_declared.then(|| keys::rejected(record.serial()));
                key.iter().try_for_each(|key| self.store.copy(&inbox, key))?;
                (state, key)
            }
            Err(error) => return Err(error),
        };
        Ok(UploadRecord { state, objects: key.into_iter().collect(), ..record })
    }

    fn check_awaited(&self, awaited: &UploadRecord, size: u64) -> Result<Checked<'_>> {
        let binary_id = awaited.parts.iter().flat_map(|part| part.binary_ids.clone()).collect();
        let query = UploadQuery { build: awaited.key.clone(), binary_id, ..Default::default() };
        let checked = self.check(&query, size, || {
            let bytes = self.store.get(&keys::inbox(awaited.serial()))?;
            let bytes = bytes.ok_or_else(|| Error::NotFound("it has left the inbox".into()))?;
            if query.build.is_none() && !crate::bundle::is_bundle(&bytes) {
                let reason = "it is no bundle, so it needs `build`";
                return Err(refusal(Cause::Unsupported, reason).into());
            }
            Ok(bytes)
        })?;
        if !checked.parts.iter().map(|part| &part.build).eq(&awaited.builds()) {
            let reason = "its builds are not those that were presigned";
            return Err(refusal(Cause::Damaged, reason).into());
        }
        Ok(checked)
    }
}
