//! Opens one file, through any compression and archives, down to the profiles in it.

use std::io::{self, BufReader, Cursor, Read};
use std::sync::Mutex;

use foldhash::HashMap;

use super::archive::{Member, ReadSeek, Unpacker, not_a_file, resolve};
use super::buffer::{Buffer, read_error};
use super::compression::Compression;
use super::identify::{Archive, Content, HEAD_BYTES, identify};
use super::names::{Hint, is_clutter, is_skipped_folder, role_by_name};
use super::receiver::{Arrival, Opened, Receiver};
use super::repeats::{Claim, Findings, Maker, decompressed_paths, unpacked_paths};
use super::rules::{Purpose, Repeats, Rules, Verdict, Way, is_worth_unpacking};
use crate::account::fate::{Fate, Input, Repeat, Role};
use crate::account::format::Format;
use crate::error::{Error, Result, bail};
use crate::limits::MAX_ARCHIVE_DEPTH;
use crate::support::inflation::Inflation;
use crate::support::parallel::lock;

/// How far text is read in search of a profile's first lines, past comments and long names.
const TEXT_HEAD_BYTES: usize = 64 << 10;

/// How much of a packed file is asked for at once.
const STREAM_BYTES: usize = 256 << 10;

/// How opening a file ended.
pub(super) enum Outcome {
    /// Its fate, or those of its members.
    Fates(Vec<Input>),
    /// None of it counts.
    Failed(Error),
    /// None of it may count, but some has been handed on.
    FailedHalfway(Error),
}

/// A file, or a member of an archive.
struct Entry<'a> {
    path: &'a str,
    /// The folder or named archive that it was found in.
    folder: Option<&'a str>,
    stored_size: u64,
    /// How many archives it is in.
    depth: usize,
    is_compressed: bool,
    /// See [`Claim::unpacked`].
    unpacked: Vec<String>,
}

/// The work on one arrival.
struct Opener<'a> {
    rules: &'a Rules,
    findings: &'a Mutex<Findings>,
    receiver: &'a dyn Receiver,
    buffer: &'a mut Buffer,
    arrival: Arrival<'a>,
    size: u64,
    unpacker: &'a Unpacker,
    /// Holds what outlasts each member: their rows in the account, and what they add to a merge.
    memory: Inflation,
    inputs: Vec<Input>,
    has_handed_on: bool,
}

pub(super) fn open(
    arrival: Arrival,
    (reader, size): (&mut dyn ReadSeek, u64),
    buffer: &mut Buffer,
    receiver: &dyn Receiver,
    rules: &Rules,
    findings: &Mutex<Findings>,
) -> Outcome {
    let mut opener = Opener {
        rules,
        findings,
        receiver,
        buffer,
        arrival,
        size,
        unpacker: &Unpacker::new(size),
        memory: Inflation::of_size(size),
        inputs: Vec::new(),
        has_handed_on: false,
    };
    let Arrival { path, folder, .. } = arrival;
    let entry = Entry {
        path,
        folder,
        stored_size: size,
        depth: 0,
        is_compressed: false,
        unpacked: Vec::new(),
    };
    match opener.file(entry, reader) {
        Ok(()) => Outcome::Fates(opener.inputs),
        Err(error) if opener.has_handed_on => Outcome::FailedHalfway(error),
        Err(error) => Outcome::Failed(error),
    }
}

impl Entry<'_> {
    fn way(&self) -> Way {
        if self.folder.is_some() { Way::Found } else { Way::Named }
    }

    fn is_packed(&self) -> bool {
        self.depth > 0 || self.is_compressed
    }
}

/// An error from any of these fails the whole arrival. One member's is only its fate.
impl Opener<'_> {
    /// Only here can a zip be read without holding it in memory.
    fn file(&mut self, entry: Entry, reader: &mut dyn ReadSeek) -> Result<()> {
        let content = self.look(&entry, reader);
        if content != Ok(Content::Archive(Archive::Zip))
            || !is_worth_unpacking(entry.path, entry.way())
        {
            return self.dispatch(entry, content, reader);
        }
        reader.rewind().map_err(read_error)?;
        let unpacker = self.unpacker;
        self.members(&entry, |visit| unpacker.zip(&mut BufReader::new(reader), visit))
    }

    /// Reads the first bytes into the buffer.
    fn look(&mut self, entry: &Entry, reader: &mut dyn Read) -> Result<Content> {
        let size = (!entry.is_packed()).then_some(entry.stored_size);
        self.buffer.clear();
        self.buffer.fill(reader, HEAD_BYTES, size)?;
        let content = identify(entry.path, self.buffer.bytes());
        if content != Content::Text || self.buffer.bytes().len() < HEAD_BYTES {
            return Ok(content);
        }
        self.buffer.fill(reader, TEXT_HEAD_BYTES, size)?;
        Ok(identify(entry.path, self.buffer.bytes()))
    }

    fn dispatch(
        &mut self,
        entry: Entry,
        content: Result<Content>,
        rest: &mut dyn Read,
    ) -> Result<()> {
        let rules = self.rules;
        let content = match content {
            Ok(content) => content,
            Err(error) => {
                return self.note(&entry, rules.judge_unread(entry.path, entry.way(), error));
            }
        };
        match content {
            Content::Compressed(compression) if !entry.is_compressed => {
                self.compressed(entry, compression, rest)
            }
            Content::Archive(archive) if is_worth_unpacking(entry.path, entry.way()) => {
                let (unpacker, whole) = (self.unpacker, &mut self.rejoin(rest));
                self.members(&entry, |visit| match archive {
                    Archive::Zip => unpacker.zip_stream(whole, visit),
                    Archive::Tar => {
                        unpacker.tar(&mut BufReader::with_capacity(STREAM_BYTES, whole), visit)
                    }
                })
            }
            _ => match rules.judge(entry.path, entry.way(), &content, self.buffer.bytes()) {
                Verdict::ReadAs(format) => self.profile(entry, format, rest),
                Verdict::Settled(Fate::NotAProfile(role)) => self.other(&entry, role, rest),
                Verdict::Settled(fate) => self.note(&entry, fate),
            },
        }
    }

    /// The bytes in the buffer, and then `rest`.
    fn rejoin<'r>(&self, rest: &'r mut dyn Read) -> impl Read + use<'r> {
        Cursor::new(self.buffer.bytes().to_vec()).chain(rest)
    }

    fn compressed(
        &mut self,
        mut entry: Entry,
        compression: Compression,
        rest: &mut dyn Read,
    ) -> Result<()> {
        let capacity = entry.stored_size.clamp(1, STREAM_BYTES as u64) as usize;
        let mut stored = BufReader::with_capacity(capacity, self.rejoin(rest));
        let plain = &mut self.unpacker.meter(compression, compression.decoder(&mut stored));
        entry.is_compressed = true;
        entry.unpacked.extend(decompressed_paths(entry.path));
        let content = self.look(&entry, plain);
        self.dispatch(entry, content, plain)
    }

    fn members(
        &mut self,
        archive: &Entry,
        for_each: impl FnOnce(&mut dyn FnMut(&str, Member) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        if archive.depth == MAX_ARCHIVE_DEPTH {
            bail!(TooLarge, "it nests archives over the limit of {MAX_ARCHIVE_DEPTH} deep");
        }
        let (mut names, mut links) = (HashMap::<String, u32>::default(), Vec::new());
        let folder = archive.folder.or(Some(archive.path));
        for_each(&mut |name, member| {
            let name = name.trim_start_matches("./");
            if is_clutter(name) || name.rsplit('/').skip(1).any(is_skipped_folder) {
                return Ok(());
            }
            // An archive may have one name several times, and each needs a path of its own.
            let path = match *names.entry(name.into()).and_modify(|seen| *seen += 1).or_insert(1) {
                1 => format!("{}/{name}", archive.path),
                place => format!("{} ({place})/{name}", archive.path),
            };
            let mut entry = Entry {
                path: &path,
                folder,
                stored_size: 0,
                depth: archive.depth + 1,
                is_compressed: false,
                unpacked: unpacked_paths(archive.path, name),
            };
            match member {
                Member::File { size, reader } => {
                    entry.stored_size = size;
                    self.member(entry, reader)
                }
                Member::Link(target) if Hint::of(name) == Hint::Profile => {
                    self.memory.hold(2, path.len() + target.len())?;
                    links.push((resolve(name, &target), path));
                    Ok(())
                }
                Member::Link(_) => self.note(&entry, Fate::NotAProfile(Role::Other)),
                Member::Bad(error) => {
                    self.note(&entry, self.rules.judge_unread(&path, Way::Found, error))
                }
            }
        })?;
        // A link to a member is that member, which has been counted. Any other has lost its counts.
        for (_, path) in links
            .into_iter()
            .filter(|(to, _)| !to.as_ref().is_some_and(|to| names.contains_key(to)))
        {
            self.inputs.push(Input {
                path,
                weight: self.arrival.weight,
                fate: Fate::Rejected(not_a_file()),
            });
        }
        Ok(())
    }

    fn member(&mut self, entry: Entry, reader: &mut dyn Read) -> Result<()> {
        if let Some(role) = role_by_name(entry.path) {
            self.buffer.clear();
            return self.other(&entry, role, reader);
        }
        let content = self.look(&entry, reader);
        self.dispatch(entry, content, reader)
    }

    fn profile(&mut self, mut entry: Entry, format: Format, rest: &mut dyn Read) -> Result<()> {
        if let Err(repeat) = self.admit(&mut entry, format) {
            return self.note(&entry, Fate::MayRepeat(repeat));
        }
        let read = if entry.is_packed() {
            self.buffer.finish_stream(rest, &Inflation::of_size(self.size))
        } else {
            self.buffer.finish_file(rest, self.size)
        };
        if let Err(error) = read {
            return self.note(&entry, Fate::Rejected(error));
        }
        let (bytes, mut inflation) =
            (self.buffer.bytes(), Inflation::of_size(entry.stored_size.min(self.size)));
        let fate = self.receiver.add(Opened {
            path: entry.path,
            arrival: self.arrival,
            format,
            bytes,
            was_packed: entry.is_packed(),
            inflation: &mut inflation,
        });
        self.has_handed_on |= matches!(fate, Fate::Merged(_));
        if entry.depth > 0 {
            self.unpacker.spend(inflation.work(bytes.len() as u64))?;
            self.memory.hold(inflation.kept, 1)?;
        }
        self.note(&entry, fate)
    }

    /// Fails if the profile may repeat the runs of others.
    fn admit(&self, entry: &mut Entry, format: Format) -> Result<(), Repeat> {
        let Rules { purpose, repeats, .. } = *self.rules;
        let mut findings = lock(self.findings);
        match entry.folder {
            _ if repeats == Repeats::Add => {}
            None if purpose == Purpose::Project => findings.note_named_profile(),
            None => {}
            Some(folder) => {
                let maker = Maker::of(format, self.buffer.bytes());
                let claim = Claim {
                    family: format.family(),
                    maker,
                    unpacked: std::mem::take(&mut entry.unpacked),
                };
                findings.admit(folder, entry.path, claim)?;
            }
        }
        Ok(())
    }

    fn other(&mut self, entry: &Entry, role: Role, rest: &mut dyn Read) -> Result<()> {
        if let Some(folder) = entry.folder.filter(|_| role == Role::Binary) {
            lock(self.findings).note_binary(folder);
        }
        if role != Role::Other && entry.is_packed() && self.rules.purpose == Purpose::Project {
            self.has_handed_on = true;
            self.receiver.keep(entry.path, role, &mut self.rejoin(rest)).map_err(read_error)?;
        }
        // It may be a profile whose first bytes are damaged, which only a zip's checksum can show.
        if role == Role::Other
            && entry.depth > 0
            && let Err(cause) = io::copy(rest, &mut io::sink())
        {
            return self
                .note(entry, self.rules.judge_unread(entry.path, Way::Found, read_error(cause)));
        }
        self.note(entry, Fate::NotAProfile(role))
    }

    fn note(&mut self, entry: &Entry, fate: Fate) -> Result<()> {
        let input = Input { path: entry.path.into(), weight: self.arrival.weight, fate };
        if entry.depth > 0 {
            self.unpacker.spend(0)?;
            self.memory.hold(1, input.memory_size())?;
        }
        self.inputs.push(input);
        Ok(())
    }
}
