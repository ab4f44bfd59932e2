//! The files of device profiles: their names, and when an earlier run's are replaced.

use core::ffi::CStr;

use profmill_layout::HeaderField::BitmapDelta;

use super::list::List;
use super::source::Source;
use crate::buffer::Buffer;
use crate::bytes::{self, after};
use crate::counts::{Combine, Counts};
use crate::error::Result;
use crate::file::{self, Locked, Opened, Scope, Scratch};
use crate::hash::{mix, mix_bytes};
use crate::run::Run;
use crate::sys::{self, process};
use crate::text::{Long, Short, Text};
use crate::{pattern, series, session};

/// Hands `Files::run` and `Files::replaces` on to the other modules and processes of a run.
const RUN: &CStr = c"__PROFMILL_HIP_RUN";

pub struct Files {
    linked_binaries: u32,
    /// The signature of each loaded module that has been written. Its place gives its number.
    modules: Buffer<u64>,
    written: List<Written>,
    run: u32,
    /// The hash of the host's path, if this run starts that file afresh, or else zero.
    replaces: u32,
}

/// A profile that this module has put in a file.
struct Written {
    /// A hash of the file's path and the profile's signature.
    key: u64,
    start: Option<usize>,
}

fn path_hash(path: &[u8]) -> u32 {
    (mix_bytes(1, path) >> 32) as u32 | 1
}

impl Files {
    pub const fn new() -> Self {
        Self {
            linked_binaries: 0,
            modules: Buffer::new(),
            written: List::new(),
            run: 0,
            replaces: 0,
        }
    }

    pub fn number_linked_binary(&mut self) -> u32 {
        self.linked_binaries += 1;
        self.linked_binaries - 1
    }

    /// A run empties the host's file at its start, but cannot know its device files that early.
    /// So it marks those with a number, and its first write to one drops what another run marked.
    pub fn start_run(&mut self) {
        let path: &mut Text = &mut Long::new();
        let (began_run, keeps_runs) = session::with(|session| {
            let began_run = session.began_run;
            let (pattern, process, _) = session.output();
            pattern.path(process, 0, path);
            (began_run, pattern.keeps_runs())
        });
        let shared: &mut Text = &mut Short::new();
        if began_run || !sys::variable(RUN, shared) {
            // A module with the plain runtime may have begun the run, and left the file empty.
            let has_counts = path.c_str().and_then(sys::status_at).is_ok_and(|file| file.len != 0);
            let replaces = !keeps_runs && (began_run || !has_counts);
            shared.push_decimal(mix(process::clock(), process::id().into()) >> 32).push(b".");
            shared.push_decimal(if replaces { path_hash(path).into() } else { 0 });
            _ = shared.c_str().map(|value| process::set_variable(RUN, value));
        }
        let (run, rest) = bytes::leading_number(shared).unwrap_or_default();
        (self.run, self.replaces) = (run, bytes::number(after(rest, 1)).unwrap_or(0));
    }

    /// `linked` is the number of a linked binary, or `None` for a loaded module.
    pub fn write(&mut self, source: &Source, linked: Option<u32>, counts: Counts) -> Result {
        source.catalog.as_module(source.id(), self.run, |module| {
            let (signature, run) = (module.signature(), &Run { module, counts, values: &[] });
            let path: &mut Text = &mut Long::new();
            let result = self.number(linked, signature).and_then(|number| {
                session::with(|session| {
                    let (pattern, process, scratch) = session.output();
                    let host: &mut Text = &mut Long::new();
                    pattern.path(process, signature, host);
                    device_path(host, source.architecture(), number, path)?;
                    let replace = self.replaces == path_hash(host);
                    let key = mix_bytes(signature, path);
                    self.store(run, key, path.c_str()?, pattern.is_pool(), replace, scratch)
                })
            });
            result.inspect_err(|error| error.report("cannot write", path))
        })
    }

    /// Loaded modules come after the linked binaries, and keep their number if loaded again.
    fn number(&mut self, linked: Option<u32>, signature: u64) -> Result<Option<u32>> {
        if linked.is_some() {
            return Ok(linked.filter(|_| self.linked_binaries > 1));
        }
        let place = self.modules.iter().take_while(|&&known| known != signature).count();
        if place == self.modules.len() {
            self.modules.push(signature)?;
        }
        let taken = if self.linked_binaries > 1 { self.linked_binaries } else { 0 };
        Ok(Some(taken + place as u32))
    }

    fn store(
        &mut self,
        run: &Run,
        key: u64,
        path: &CStr,
        pool: bool,
        replace: bool,
        scratch: &mut Scratch,
    ) -> Result {
        let own =
            self.written.find_or_push(|it| it.key == key, || Ok(Written { key, start: None }))?;
        let nothing_new = Combine::counters(run.module.shape.flags).is_neutral(run.counts.counters);
        if own.start.is_some() && nothing_new {
            return Ok(());
        }
        own.start = Some(match file::open(path)? {
            Opened::Stream(file) => run
                .stream(Some(series::fresh()), scratch, &mut |_, bytes| file.write(bytes))
                .map(|()| 0)?,
            Opened::File(mut file) => {
                if replace && own.start.is_none() && is_from_another_run(&file, self.run)? {
                    file.cut(0)?;
                }
                let scope = if pool { Some(Scope::Pool(path)) } else { own.start.map(Scope::From) };
                run.store(&mut file, scope, false, scratch)?
            }
        });
        Ok(())
    }
}

fn is_from_another_run(file: &Locked, run: u32) -> Result<bool> {
    if file.len() == 0 {
        return Ok(false);
    }
    Ok(file::decode_header(&file.view()?)
        .is_none_or(|(_, header)| header[BitmapDelta] != run.into()))
}

/// Puts `ARCHITECTURE.` or `ARCHITECTURE.NUMBER.` before the last part of the host's path.
fn device_path(
    host: &mut Text,
    architecture: &[u8],
    number: Option<u32>,
    out: &mut Text,
) -> Result {
    // Nothing belongs beside `/dev/null` or a pipe.
    if sys::status_at(host.c_str()?).is_ok_and(|file| !file.regular) {
        out.push(host);
        return Ok(());
    }
    let folder = pattern::folder_of(host);
    out.push(folder);
    for &byte in architecture {
        // On Windows, a colon would name a hidden stream of another file.
        out.push(&[if cfg!(windows) && byte == b':' { b'_' } else { byte }]);
    }
    if let Some(number) = number {
        out.push(b".").push_decimal(number.into());
    }
    out.push(b".").push(after(host, folder.len()));
    Ok(())
}
