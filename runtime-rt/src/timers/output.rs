//! Names the timer file, and adds this run to it.
//!
//! The new body is first written where it counts as padding, and takes effect through one small
//! write to the header. So a file is valid at every instant, and holds each run whole or not at all.

use core::ffi::CStr;
use core::mem;
use core::sync::atomic::AtomicI64;
use core::sync::atomic::Ordering::Relaxed;

use profmill_layout::times::{Header, MAGIC, VERSION, VERSION_WITH_NAMES};

use super::sum::{add_difference, body_of};
use super::tree::{MAX_PATHS, Node};
use super::{binaries, now, threads};
use crate::buffer::Buffer;
use crate::bytes::{self, after, first_nonzero};
use crate::error::{self, Error, Result};
use crate::file::{Earlier, Locked, Opened, Reserve};
use crate::hash::mix_bytes;
use crate::pattern::Pattern;
use crate::sys::{self, Exclusive};
use crate::text::{Long, Short, Text};

const DEFAULT: &[u8] = b"default.proftimes";

/// A file keeps the first version for as long as it can, so that older readers take it.
const OWN_VERSION: u64 = if cfg!(feature = "jit") { VERSION_WITH_NAMES } else { VERSION };

/// Set by the first process of a tree, which alone empties the file.
const STARTED: sys::Mark =
    sys::Mark { name: c"__PROFMILL_TIMES_STARTED", entry: c"__PROFMILL_TIMES_STARTED=1" };

/// At 40 bytes each, this many still make a file that profmill reads.
const MOST_PATHS: u32 = 50_000_000;

/// The two clocks at the start.
static START_TICKS: AtomicI64 = AtomicI64::new(0);
static START_NS: AtomicI64 = AtomicI64::new(0);

struct TimerFile {
    /// The process that `written` describes.
    process: u32,
    /// Its trees as they were at its last write.
    written: Buffer<u8>,
    reserve: Reserve,
    pattern: Pattern,
}

fn with_output(action: impl FnOnce(&mut TimerFile)) {
    static mut OUTPUT: TimerFile = TimerFile {
        process: 0,
        written: Buffer::new(),
        reserve: Reserve::none(),
        pattern: Pattern::new(),
    };
    let (exclusive, output) = (Exclusive::enter(), &raw mut OUTPUT);
    // SAFETY: `exclusive` keeps out other threads and signal handlers.
    let output = unsafe { &mut *output };
    if mem::replace(&mut output.process, exclusive.process) != exclusive.process {
        // Not freed, since another thread may have been changing it during the fork.
        mem::forget(mem::replace(&mut output.written, Buffer::new()));
    }
    action(output);
}

/// Ticks and nanoseconds at one moment: of a few tries, the one that was least disturbed.
fn both_clocks() -> (i64, i64) {
    let read = |_| {
        let (mut time, before) = (libc::timespec { tv_sec: 0, tv_nsec: 0 }, now());
        // SAFETY: the pointer is to a `timespec`.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
        let spread = now() - before;
        (spread, before + spread / 2, time.tv_sec * 1_000_000_000 + time.tv_nsec)
    };
    (0..4).map(read).min().map_or((0, 0), |(_, ticks, ns)| (ticks, ns))
}

pub fn start_clock() {
    let (ticks, ns) = both_clocks();
    START_TICKS.store(ticks, Relaxed);
    START_NS.store(ns, Relaxed);
}

pub fn read_settings() {
    with_output(|&mut TimerFile { process, ref mut pattern, ref mut reserve, .. }| {
        let text: &mut Text = &mut Long::new();
        if sys::variable(c"PROFMILL_TIMES_MAX_PATHS", text) {
            match bytes::number(text).filter(|paths| (1..=MOST_PATHS).contains(paths)) {
                Some(paths) => MAX_PATHS.store(paths as usize, Relaxed),
                None => error::print(&[
                    b"ignoring PROFMILL_TIMES_MAX_PATHS: expected a number from 1 to 50000000",
                ]),
            }
        }
        if !sys::variable(c"PROFMILL_TIMES_FILE", text.clear()) {
            text.push(DEFAULT);
        }
        pattern.set_or(
            with_program_id(text, &mut Long::new()),
            DEFAULT,
            "using default.proftimes instead of",
        );
        if sys::variable(c"LLVM_PROFILE_VERBOSE", &mut Short::new()) {
            error::print(&[b"timing to ", text]);
        }
        if pattern.continuous {
            error::print(&[b"ignoring %c in PROFMILL_TIMES_FILE: timers have no continuous mode"]);
        }
        let begins_run = sys::set_once(STARTED) && !pattern.keeps_runs();
        let earlier = if begins_run { Earlier::Discard } else { Earlier::Keep };
        pattern.path(process, signature(), text.clear());
        _ = text.c_str().and_then(|path| reserve.make(pattern, path, earlier));
        crate::dumps::start();
    });
}

/// Fills in `%b`, which would otherwise be the ID of the owner, and that may be a library.
fn with_program_id<'a>(mut pattern: &[u8], out: &'a mut Text) -> &'a [u8] {
    while let [byte, rest @ ..] = pattern {
        pattern = if let Some(rest) = pattern.strip_prefix(b"%b") {
            out.push_hex(binaries::program().id);
            rest
        } else {
            out.push(&[*byte]);
            rest
        };
    }
    out
}

/// What `%m` stands for.
fn signature() -> u64 {
    mix_bytes(1, binaries::program().id)
}

pub fn write_at_exit() {
    with_output(|output| {
        let path: &mut Text = &mut Long::new();
        if output.write(path) == Ok(false) {
            _ = path.c_str().map(|path| output.reserve.give_up(path));
        }
    });
}

#[cfg(not(feature = "profiles"))]
pub fn write_periodically() {
    with_output(|output| {
        if output.write(&mut Long::new()) == Ok(true) && crate::dumps::has_settled() {
            output.reserve.close_unless_needed();
        }
    });
}

impl TimerFile {
    /// Adds what is new, and leaves the file's name in `path`. Functions that have not returned, on
    /// any thread, count until now. Returns false if no function has been called yet.
    fn write(&mut self, path: &mut Text) -> Result<bool> {
        let Self { process, written, reserve, pattern } = self;
        pattern.path(*process, signature(), path);
        if threads::roots().next().is_none() {
            return Ok(false);
        }
        let (ticks, ns) = both_clocks();
        let elapsed_ticks = (ticks - START_TICKS.load(Relaxed)).max(1);
        let ns_per_tick = (ns - START_NS.load(Relaxed)) as f64 / elapsed_ticks as f64;
        let total_ns = |node: &Node| (node.total(ticks) as f64 * ns_per_tick) as u64;
        let stored = body_of(threads::roots(), total_ns).and_then(|now| {
            let added_to = |stored: &[u8]| match stored.is_empty() && written.is_empty() {
                true => Buffer::copy_of(&now),
                false => add_difference(stored, &now, written),
            };
            store(path.c_str()?, &mut |path| reserve.open(pattern, path), &added_to)?;
            *written = now;
            Ok(true)
        });
        stored.inspect_err(|error| error.report("cannot write", path))
    }
}

fn store(
    path: &CStr,
    open: &mut dyn FnMut(&CStr) -> Result<Opened>,
    added_to: &dyn Fn(&[u8]) -> Result<Buffer<u8>>,
) -> Result {
    loop {
        let mut file = match open(path)? {
            Opened::File(file) => file,
            Opened::Pipe(pipe) => {
                let body = added_to(&[])?;
                pipe.write(
                    &Header { version: OWN_VERSION, ..Header::new(Header::SIZE, body.len()) }
                        .encode(),
                )?;
                return pipe.write(&body);
            }
        };
        let sum = if file.len() == 0 {
            let series = crate::series::fresh().word();
            added_to(&[]).map(|body| (Header { series, ..Header::new(Header::SIZE, 0) }, body))
        } else {
            let bytes = file.view()?;
            let old = header_and_body(&bytes).ok_or(Error::DAMAGED);
            old.and_then(|(header, body)| Ok((header, added_to(body)?)))
        };
        match sum {
            Ok((old, body)) => return replace_body(&mut file, old, &body),
            Err(Error::DAMAGED) => set_aside(path)?,
            Err(error) => return Err(error),
        }
    }
}

fn header_and_body(file: &[u8]) -> Option<(Header, &[u8])> {
    let header = Header::decode(file.first_chunk()?);
    let [start, len, size] =
        [header.body_start, header.body_size, header.size].map(|it| it as usize);
    let is_whole = header.magic.to_le_bytes() == MAGIC
        && [VERSION, VERSION_WITH_NAMES].contains(&header.version)
        && (Header::SIZE..=size.checked_sub(len)?).contains(&start)
        && first_nonzero(file, size).is_none();
    Some((header, after(file, start).get(..len).filter(|_| is_whole)?))
}

/// A writer that waits for the lock sees that the file has moved, and starts a new one.
fn set_aside(path: &CStr) -> Result {
    let aside: &mut Text = &mut Long::new();
    let aside = aside.push(path.to_bytes()).push(b".damaged").c_str()?;
    // SAFETY: both are C strings.
    if unsafe { libc::rename(path.as_ptr(), aside.as_ptr()) } != 0 {
        return Err(Error::INCOMPATIBLE);
    }
    error::print(&[b"moved what is no whole timer file to ", aside.to_bytes()]);
    Ok(())
}

fn replace_body(file: &mut Locked, old: Header, body: &[u8]) -> Result {
    let fits_before = Header::SIZE + body.len() <= old.body_start as usize;
    let start = if fits_before { Header::SIZE } else { (old.body_start + old.body_size) as usize };
    let new = Header {
        series: old.series,
        version: old.version.max(OWN_VERSION),
        ..Header::new(start, body.len())
    };
    let (old_len, size) = (file.len(), old.size.max(new.size));
    sys::check_size_limit(new.size as usize)?;
    let mut swap = || {
        file.write(0, &Header { size, ..old }.encode())?;
        file.write(start, body)?;
        file.write(0, &Header { size, ..new }.encode())
    };
    if let Err(error) = swap() {
        if file.set_len(old_len).is_ok() && old_len != 0 {
            _ = file.write(0, &old.encode());
        }
        return Err(error);
    }
    if file.len() > new.size as usize && file.set_len(new.size as usize).is_ok() {
        _ = file.write(0, &new.encode());
    }
    Ok(())
}
