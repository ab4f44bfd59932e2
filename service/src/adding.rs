//! Adds up stored uploads, and caches the sums of groups of them.
//!
//! Each upload has a height, drawn from its ID: most have 0, and each further step is rarer. An
//! upload ends a group of each height up to its own, so groups nest like a tree, and a new or
//! deleted upload changes only the few that it is in. A group's sum is cached under a digest of
//! the objects that it is made of. Those never change, so a cached sum is never out of date.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Context;
use profmill_analyzer::input::decompress_within;
use profmill_analyzer::threads;

use crate::choice::Piece;
use crate::error::{Error, Result};
use crate::keys;
use crate::memory::Reservation;
use crate::names::short_digest;
use crate::record::{Part, UploadRecord};
use crate::service::Service;
use crate::stored::{decode, encode};
use crate::sum::{Notes, Sum, Total, gunzip, gzip};

/// On average, in a group of height 1. A download reads about this many uploads themselves.
const UPLOADS_PER_GROUP: u64 = 64;
/// Large uploads make smaller groups, so that one is added up within a request.
const BYTES_PER_GROUP: u64 = 1 << 30;
/// On average, in a higher group.
const GROUPS_PER_GROUP: u64 = 16;

/// A download adds up to this many uploads itself, with up to [`BYTES_PER_GROUP`] in all, before it
/// turns to caching their groups. Writing a sum and reading it back costs as much as many uploads.
const UPLOADS_ADDED_DIRECTLY: usize = 256;

type Groups<'a> = Vec<&'a [Piece]>;

/// One request's work.
pub(crate) struct Adder<'a> {
    service: &'a Service,
    memory: Reservation<'a>,
    deadline: Instant,
    has_progressed: bool,
}

impl Service {
    /// Waits for the memory to add up `pieces`, which it holds until it is dropped.
    pub(crate) fn adder(&self, pieces: &[Piece], deadline: Instant) -> Adder<'_> {
        // Builds may share no function, but the uploads of one build share nearly all.
        let mut largest = BTreeMap::new();
        for part in pieces.iter().flat_map(Piece::parts) {
            let size: &mut u64 = largest.entry(&part.build).or_default();
            *size = part.footprint.unwrap_or(part.plain_size).max(*size);
        }
        let size = largest.into_values().fold(0, u64::saturating_add);
        let memory = self.memory.reserve(size, self.settings.readers);
        Adder { service: self, memory, deadline, has_progressed: false }
    }

    /// `sum` has all the parts of `record`.
    pub(crate) fn cache_whole_upload(&self, record: &UploadRecord, sum: Sum) -> Result<()> {
        let piece =
            Piece { record: Arc::new(record.clone()), chosen: (0..record.parts.len()).collect() };
        sum.note(notes_of(&piece));
        self.cache(&[piece], sum)
    }

    /// A cached sum is its notes as a line of JSON, and then a gzipped standard file.
    fn cache(&self, group: &[Piece], sum: Sum) -> Result<()> {
        let written = sum.finish().and_then(|(total, notes)| Ok((total.to_bytes()?, notes)));
        let (plain, notes) = written.map_err(anyhow::Error::from)?;
        let object = [&encode(&notes)[..], b"\n", &gzip(&plain)].concat();
        Ok(self.store.create(&key_of(group), object.into())?)
    }
}

impl Adder<'_> {
    /// Fails with [`Error::NotReady`] once the deadline has passed. What was added by then stays
    /// in the cache. [`Error::NotFound`] means that an object was deleted meanwhile.
    pub fn total(&mut self, pieces: &[Piece]) -> Result<(Total, Notes)> {
        let (mut groups, mut missing) = self.by_presence(&ended_groups(pieces))?;
        let uncached = || missing.iter().copied().flatten();
        let size = uncached().flat_map(Piece::parts).map(|part| part.plain_size);
        if uncached().count() <= UPLOADS_ADDED_DIRECTLY
            && size.fold(0, u64::saturating_add) <= BYTES_PER_GROUP
            && uncached().all(|piece| piece.chosen.len() == 1)
        {
            groups.extend(missing.drain(..).flat_map(|group| group.chunks(1)));
        }
        let sum = self.add(groups, &missing)?;
        Ok(sum.finish().map_err(anyhow::Error::from)?)
    }

    /// Caches what a later [`Self::total`] will need, however many uploads come until then.
    pub fn add_ahead(&mut self, pieces: &[Piece]) -> Result<()> {
        self.cache_each(&self.by_presence(&ended_groups(pieces))?.1)
    }

    /// Parts `groups` into those that can be read as they are, and those whose sums are not cached.
    fn by_presence<'p>(&self, groups: &[&'p [Piece]]) -> Result<(Groups<'p>, Groups<'p>)> {
        let (mut present, others): (Groups, Groups) =
            groups.iter().partition(|group| matches!(group, [piece] if piece.chosen.len() == 1));
        let (service, mut missing) = (self.service, Vec::new());
        let size = |group: &&[Piece]| service.store.size(&key_of(group));
        for (&group, size) in
            others.iter().zip(threads::map(service.small_readers(), &others, size)?)
        {
            if size.is_some() { &mut present } else { &mut missing }.push(group);
        }
        Ok((present, missing))
    }

    fn add<'p>(&mut self, mut groups: Groups<'p>, missing: &[&'p [Piece]]) -> Result<Sum> {
        // These come first, so that only one sum is ever in memory.
        self.cache_each(missing)?;
        groups.extend(missing);
        let sum = Sum::default();
        threads::map(self.memory.readers, &groups, |group| match group {
            [piece] if piece.chosen.len() == 1 => self.add_piece(piece, &sum),
            group => self.add_cached(&key_of(group), &sum),
        })?;
        Ok(sum)
    }

    fn cache_each(&mut self, groups: &[&[Piece]]) -> Result<()> {
        for &group in groups {
            if self.has_progressed && Instant::now() >= self.deadline {
                return Err(Error::not_ready("a backlog of uploads is still being merged"));
            }
            let sum = match group {
                [piece] => {
                    let sum = Sum::default();
                    self.add_piece(piece, &sum).map(|()| sum)?
                }
                group => {
                    let (present, missing) = self.by_presence(&subgroups(group))?;
                    self.add(present, &missing)?
                }
            };
            self.service.cache(group, sum)?;
            self.has_progressed = true;
        }
        Ok(())
    }

    fn add_piece(&self, piece: &Piece, sum: &Sum) -> Result<()> {
        sum.note(notes_of(piece));
        let parts = Vec::from_iter(piece.parts());
        for parts in parts.chunk_by(|one, next| one.object == next.object) {
            let key = object_of(piece, parts[0]);
            let (start, end) = (parts[0].range.start, parts[parts.len() - 1].range.end);
            let bytes = self.service.store.get_range(key, start..end)?;
            let bytes = bytes.ok_or_else(|| missing(key))?;
            threads::map(self.memory.readers, parts, |part| {
                let offset = |at: u64| at.wrapping_sub(start) as usize;
                let stored = bytes.get(offset(part.range.start)..offset(part.range.end));
                let plain = decompress_within(stored.context("it is cut short")?, |_| Ok(()))?;
                sum.add(&plain, plain.len())?;
                anyhow::Ok(())
            })
            .with_context(|| key.to_owned())?;
        }
        Ok(())
    }

    fn add_cached(&self, key: &str, sum: &Sum) -> Result<()> {
        let object = self.service.store.get(key)?.ok_or_else(|| missing(key))?;
        let mut halves = object.splitn(2, |&byte| byte == b'\n');
        sum.note(decode(key, halves.next().unwrap_or_default())?);
        let plain = gunzip(halves.next().unwrap_or_default()).with_context(|| key.to_owned())?;
        sum.add(&plain, plain.len()).with_context(|| key.to_owned())?;
        Ok(())
    }
}

/// Stands for the sum of `pieces`. Another release may add up differently.
pub(crate) fn digest_of(pieces: &[Piece]) -> [u8; 16] {
    let places = pieces.iter().map(|piece| (&piece.record.objects, &piece.chosen));
    short_digest(&(env!("CARGO_PKG_VERSION"), Vec::from_iter(places)))
}

fn key_of(group: &[Piece]) -> String {
    keys::cached(hex::encode(digest_of(group)), "sum")
}

fn object_of<'a>(piece: &'a Piece, part: &Part) -> &'a str {
    piece.record.objects.get(part.object).map_or("no-object", String::as_str)
}

fn missing(key: &str) -> Error {
    Error::NotFound(format!("{key} is missing from the store"))
}

fn notes_of(piece: &Piece) -> Notes {
    let inherited = piece.record.inherited.iter();
    Notes {
        mismatches: inherited.flat_map(|inherited| inherited.mismatches.clone()).collect(),
        binary_ids: piece.parts().flat_map(|part| part.binary_ids.clone()).collect(),
    }
}

pub(crate) fn height(record: &UploadRecord) -> u32 {
    let size = record.parts.iter().map(|part| part.plain_size).fold(1, u64::saturating_add);
    let one_in = (BYTES_PER_GROUP / size).clamp(4, UPLOADS_PER_GROUP);
    let draw = u64::MAX / record.id.number().max(1) / one_in;
    draw.checked_ilog(GROUPS_PER_GROUP).map_or(0, |steps| steps + 1)
}

/// Splits `pieces` into the largest groups that have ended, and the single uploads after those.
fn ended_groups(mut pieces: &[Piece]) -> Vec<&[Piece]> {
    let mut groups = Vec::new();
    while let Some(top) = pieces.iter().map(|piece| height(&piece.record)).max() {
        let is_top = |piece: &Piece| height(&piece.record) == top;
        let (ended, rest) = pieces.split_at(pieces.iter().rposition(is_top).map_or(0, |at| at + 1));
        groups.extend(ended.split_inclusive(is_top));
        pieces = rest;
    }
    groups
}

/// `group` has several pieces, and the last is its highest.
fn subgroups(group: &[Piece]) -> Vec<&[Piece]> {
    let others = group[..group.len() - 1].iter();
    let top = others.map(|piece| height(&piece.record)).max().unwrap_or_default();
    group.split_inclusive(|piece| height(&piece.record) >= top).collect()
}
