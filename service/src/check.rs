//! Reads an upload whole before it is stored, and finds its builds. So all that a store holds
//! can be added up.

use std::borrow::Cow;
use std::io::Cursor;
use std::ops::Range;

use bytes::Bytes;
use profmill_analyzer::coverage::is_lcov;
use profmill_analyzer::input::{Arrival, Buffer, Content, Intake, decompress_within, sniff};
use profmill_analyzer::limits::MAX_INFLATION;
use profmill_analyzer::threads;
use profmill_analyzer::{BuildId, Builds, Cause, Family, Kind, MergeOptions, Merged, Merger};

use crate::api::UploadQuery;
use crate::bundle::{self, Member};
use crate::error::{Error, Result, refusal};
use crate::kind::StoredKind;
use crate::limits::{MAX_BINARY_IDS_PER_BUILD, MAX_BUILDS_PER_UPLOAD, MAX_NAME_BYTES};
use crate::memory::{FOR_TERSE_FORMATS, Reservation, footprint};
use crate::names::{BuildKey, Label};
use crate::record::Part;
use crate::service::Service;
use crate::source;
use crate::sum::{Sum, counted, gzip, unwritten_binary_ids};

/// Room is first made for an upload to inflate this many times. If it needs more, it is read again.
const USUAL_INFLATION: u64 = 8;

/// Up to this size, an upload may inflate any number of times.
const SMALL_BYTES: u64 = 64 << 20;

/// A good upload.
pub(crate) struct Checked<'a> {
    /// What to store.
    pub object: Bytes,
    /// Only an archive, or a file of several builds, is stored otherwise.
    pub is_as_sent: bool,
    pub parts: Vec<Part>,
    /// The sum of the parts, if they are many and checking them gave it for nothing.
    pub sum: Option<Sum>,
    pub _memory: Reservation<'a>,
}

enum Stop {
    Bad(profmill_analyzer::Error),
    /// It needs room for a profile of at least this size.
    Outgrew(u64),
}

impl From<profmill_analyzer::Error> for Stop {
    fn from(error: profmill_analyzer::Error) -> Self {
        Self::Bad(error)
    }
}

/// The key of one result of a merge that kept builds apart.
///
/// # Errors
/// If its build ID is too long for a key.
pub fn build_key(merged: &Merged) -> profmill_analyzer::Result<BuildKey> {
    key_of(merged.build().expect("builds were kept apart"), merged.family())
}

fn key_of(build: &BuildId, family: Family) -> profmill_analyzer::Result<BuildKey> {
    // A program's plain ID is for its counts, which it may have beside its times.
    let key = if family == Family::Timers { format!("{build}-times") } else { build.to_string() };
    key.parse().map_err(|rule| refusal(Cause::TooLarge, format!("its build ID is no key: {rule}")))
}

impl Service {
    pub(crate) fn check_size(&self, size: u64) -> profmill_analyzer::Result<()> {
        let most = self.memory.largest_profile();
        if size > most {
            let reason = format!(
                "it is over the {} MiB that this service has memory for, as sent or once inflated; \
                 text and samples count {FOR_TERSE_FORMATS} times",
                most >> 20
            );
            return Err(refusal(Cause::TooLarge, reason));
        }
        Ok(())
    }

    /// `load` gives the upload's `size` bytes. It is called only once there is memory for them.
    pub(crate) fn check(
        &self,
        query: &UploadQuery,
        size: u64,
        mut load: impl FnMut() -> Result<Bytes>,
    ) -> Result<Checked<'_>> {
        self.check_size(size)?;
        let most = self.memory.largest_profile();
        let mut room = (size * USUAL_INFLATION).max(1 << 20).min(most);
        loop {
            let memory = self.memory.reserve(room, self.settings.readers);
            let bytes = load()?;
            let sent = bytes.clone();
            let read = if bundle::is_bundle(&bytes) {
                check_bundle(bytes, query, room..most, memory.readers)
            } else if source::is_source(&bytes) {
                check_source(bytes, query).map(|(object, parts)| (object, parts, None))
            } else if matches!(sniff("", &bytes[..]), Ok(Content::Archive(_))) {
                check_archive(&bytes, query, room..most)
                    .map(|(object, parts)| (object, parts, None))
            } else {
                check_file(bytes, query, room).map(|(object, parts)| (object, parts, None))
            };
            match read {
                Ok((object, parts, sum)) => {
                    let is_as_sent = object.as_ptr() == sent.as_ptr();
                    return Ok(Checked { object, is_as_sent, parts, sum, _memory: memory });
                }
                Err(Stop::Bad(why)) => return Err(Error::Refused(why)),
                Err(Stop::Outgrew(needed)) => {
                    self.check_size(needed)?;
                    room = (room * 4).max(needed).min(most);
                }
            }
        }
    }
}

fn inflation_limit(sent: &[u8]) -> u64 {
    (sent.len() as u64 * MAX_INFLATION).max(SMALL_BYTES)
}

fn inflate(sent: &[u8], room: u64) -> Result<Cow<'_, [u8]>, Stop> {
    let limit = inflation_limit(sent);
    let mut reached = 0;
    let plain = decompress_within(sent, |size| {
        reached = size;
        if size > limit.min(room) {
            let reason = format!("it inflates more than {MAX_INFLATION} times; send it plain");
            return Err(refusal(Cause::TooLarge, reason));
        }
        Ok(())
    });
    match plain {
        Err(_) if reached > room && reached <= limit => Err(Stop::Outgrew(reached)),
        plain => Ok(plain?),
    }
}

fn check_room(plain: &[u8], room: u64) -> Result<(), Stop> {
    Some(footprint(plain)).filter(|&needed| needed > room).map(Stop::Outgrew).map_or(Ok(()), Err)
}

/// The range is from the room that there is to the most that there can be.
fn check_bundle(
    bytes: Bytes,
    query: &UploadQuery,
    Range { start: room, end: most }: Range<u64>,
    readers: usize,
) -> Result<(Bytes, Vec<Part>, Option<Sum>), Stop> {
    if query.build.is_some() {
        return Err(refusal(Cause::Unsupported, "a bundle names its own builds").into());
    }
    let members = bundle::read(&bytes)?;
    check_build_count(members.len())?;
    let sizes = || members.iter().map(|(member, _)| member.plain_size);
    let in_all = sizes().fold(0, u64::saturating_add);
    let needed = if in_all <= most / 4 { in_all } else { sizes().max().unwrap_or_default() };
    if needed > room {
        return Err(Stop::Outgrew(needed));
    }
    let whole = (in_all <= room).then(Sum::default);
    let parts = threads::map(readers, &members, |(member, range)| {
        check_binary_ids(&member.binary_ids).map_err(|rule| refusal(Cause::Damaged, rule))?;
        let sent = &bytes[range.clone()];
        let plain = match inflate(sent, member.plain_size) {
            Err(Stop::Outgrew(_)) => {
                return Err(refusal(Cause::Damaged, "a profile is larger than it says").into());
            }
            plain => plain?,
        };
        check_room(&plain, room)?;
        let kind = match &whole {
            Some(sum) => check_profile(sum, &plain, sent.len())?,
            None => check_profile(&Sum::default(), &plain, sent.len())?,
        };
        Ok::<_, Stop>(part(member, &plain, range.clone(), kind))
    })?;
    let is_one_kind = parts.iter().all(|part| part.kind == parts[0].kind);
    let sum = whole.filter(|_| is_one_kind && parts.len() > 1);
    Ok((bytes, parts, sum))
}

fn check_file(bytes: Bytes, query: &UploadQuery, room: u64) -> Result<(Bytes, Vec<Part>), Stop> {
    let plain = inflate(&bytes, room)?;
    check_room(&plain, room)?;
    let alone = |build, kind| {
        let binary_ids = query.binary_id.iter().map(|id| id.to_lowercase()).collect();
        let (size, plain_size) = (bytes.len(), plain.len() as u64);
        let member = Member { build, binary_ids, size, plain_size };
        Ok((bytes.clone(), vec![part(&member, &plain, 0..size, kind)]))
    };
    let key = match &query.build {
        None if is_lcov(&plain) => Some(coverage_key(&query.label)?),
        key => key.clone(),
    };
    if let Some(key) = key {
        return alone(key, check_profile(&Sum::default(), &plain, bytes.len())?);
    }
    let merger = Merger::new(MergeOptions { builds: Builds::Apart, ..MergeOptions::default() });
    let counted = counted(merger.add_decompressed(&plain, bytes.len(), 1)).map_err(ask_for_key)?;
    if let [build] = &counted.builds[..] {
        let key = key_of(build, counted.format.family())?;
        return alone(key, counted.kind.map(StoredKind::Profile));
    }
    check_build_count(counted.builds.len())?;
    repack(merger.finish()?.results, None)
}

fn check_source(bytes: Bytes, query: &UploadQuery) -> Result<(Bytes, Vec<Part>), Stop> {
    let build = query.build.clone().filter(|_| query.shard.is_none());
    let reason = "source files need `build`, and take no `shard`";
    let build = build.ok_or_else(|| refusal(Cause::Unsupported, reason))?;
    source::check(&bytes)?;
    let (kind, range) = (Some(StoredKind::Source), 0..bytes.len() as u64);
    Ok((bytes, vec![Part { kind, range, ..Part::of(build) }]))
}

/// An upload counts whole or not at all, and no one can be asked, so any member in doubt refuses it.
fn check_archive(
    bytes: &[u8],
    query: &UploadQuery,
    Range { start: room, end: most }: Range<u64>,
) -> Result<(Bytes, Vec<Part>), Stop> {
    // How large its members are shows only once they are read.
    let needed = inflation_limit(bytes).min(most);
    if needed > room {
        return Err(Stop::Outgrew(needed));
    }
    let builds = if query.build.is_some() { Builds::Together } else { Builds::Apart };
    let (mut intake, merger) =
        (Intake::default(), Merger::new(MergeOptions { builds, ..Default::default() }));
    let arrival = Arrival { path: "archive", weight: 1, folder: None };
    let open = || Ok((Cursor::new(bytes), bytes.len() as u64));
    let inputs = intake.take(arrival, open, &mut Buffer::with_limit(room), &merger);
    let merge = merger.finish()?;
    let account = merge.account(inputs);
    let why = if let Some((input, error)) = account.rejected().next() {
        refusal(error.cause(), format!("{}: {}", input.path, ask_for_key(error.clone())))
    } else if account.tally().may_repeat > 0 || intake.must_start_again() {
        let reason = "the archive holds both runs and a merge, which may be of those runs; leave \
                      the merge out or, if it holds other runs, send it apart";
        refusal(Cause::Incompatible, reason)
    } else if account.tally().merged == 0 {
        refusal(Cause::NotAProfile, "the archive holds no counts")
    } else {
        return repack(merge.results, query.build.as_ref());
    };
    Err(why.into())
}

/// One gzipped profile after another. With `key`, there is only one.
fn repack(merges: Vec<Merged>, key: Option<&BuildKey>) -> Result<(Bytes, Vec<Part>), Stop> {
    check_build_count(merges.len())?;
    let (mut object, mut parts) = (Vec::new(), Vec::new());
    for merged in merges {
        let plain = merged.usual_output().to_bytes()?;
        let (start, packed) = (object.len(), gzip(&plain));
        object.extend(&packed);
        let member = Member {
            build: key.cloned().map_or_else(|| build_key(&merged), Ok)?,
            binary_ids: unwritten_binary_ids(&merged),
            size: packed.len(),
            plain_size: plain.len() as u64,
        };
        parts.push(part(
            &member,
            &plain,
            start..object.len(),
            merged.kind().map(StoredKind::Profile),
        ));
    }
    if parts.is_empty() {
        return Err(
            refusal(Cause::Unsupported, "it names no build; give a key with `build=`").into()
        );
    }
    Ok((object.into(), parts))
}

fn check_profile(sum: &Sum, plain: &[u8], sent_size: usize) -> Result<Option<StoredKind>, Stop> {
    let kind = sum.add(plain, sent_size)?;
    if let Some(StoredKind::Profile(Kind::Samples(_))) = kind {
        // Some samples can be read but not written, and would fail each download of their build.
        let alone = Sum::default();
        alone.add(plain, sent_size)?;
        alone.finish()?.0.to_bytes()?;
    }
    Ok(kind)
}

fn part(member: &Member, plain: &[u8], range: Range<usize>, kind: Option<StoredKind>) -> Part {
    Part {
        kind,
        range: range.start as u64..range.end as u64,
        plain_size: member.plain_size,
        footprint: Some(footprint(plain)).filter(|&size| size > member.plain_size),
        binary_ids: member.binary_ids.clone(),
        ..Part::of(member.build.clone())
    }
}

fn coverage_key(labels: &[Label]) -> profmill_analyzer::Result<BuildKey> {
    let key = Label::find(labels, "commit").and_then(|it| BuildKey::of_coverage(it).ok());
    let reason = "an lcov file names no build; give the label `commit`, or a key with `build=`";
    key.ok_or_else(|| refusal(Cause::Unsupported, reason))
}

fn ask_for_key(error: profmill_analyzer::Error) -> profmill_analyzer::Error {
    match error.remedy() {
        Some(profmill_analyzer::Remedy::NameTheBuild) => {
            refusal(error.cause(), format!("{error}; give a key with `build=`"))
        }
        _ => error,
    }
}

pub(crate) fn check_build_count(builds: usize) -> profmill_analyzer::Result<()> {
    if builds > MAX_BUILDS_PER_UPLOAD {
        let reason = format!("it holds more than {MAX_BUILDS_PER_UPLOAD} builds");
        return Err(refusal(Cause::TooLarge, reason));
    }
    Ok(())
}

pub(crate) fn check_binary_ids(ids: &[String]) -> Result<(), String> {
    let is_id =
        |id: &String| id.len() <= MAX_NAME_BYTES && hex::decode(id).is_ok_and(|id| !id.is_empty());
    if ids.len() > MAX_BINARY_IDS_PER_BUILD || !ids.iter().all(is_id) {
        return Err(format!("give at most {MAX_BINARY_IDS_PER_BUILD} binary IDs, each in hex"));
    }
    Ok(())
}
