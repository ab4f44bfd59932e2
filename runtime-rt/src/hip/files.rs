//! Numbers the files of a module's device profiles, and decides when an earlier run's are replaced.

use core::ffi::CStr;

use super::list::List;
use super::source::Source;
use crate::buffer::Buffer;
use crate::bytes::{self, after};
use crate::counts::{Combine, Counts};
use crate::device::{self, DeviceFile};
use crate::error::Result;
use crate::file::Earlier;
use crate::hash::{mix, mix_bytes};
use crate::run::Run;
use crate::session;
use crate::sys::{self, process};
use crate::text::{Long, Short, Text};

/// Hands `Files::run` and `Files::replaces` on to the other modules and processes of a run.
const RUN: &CStr = c"__PROFMILL_HIP_RUN";

pub struct Files {
    linked_binaries: u32,
    /// The signature of each loaded module that has been written. Its place gives its number.
    modules: Buffer<u64>,
    stored: List<StoredProfile>,
    run: u32,
    /// The hash of the host's path, if this run starts that file afresh, or else zero.
    replaces: u32,
}

/// A profile that this module has put in a file.
struct StoredProfile {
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
            stored: List::new(),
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
            shared.push_decimal(mix(process::clock_ns(), process::id().into()) >> 32).push(b".");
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
                    device::path(host, source.architecture(), number, path)?;
                    let replaces = self.replaces == path_hash(host);
                    let earlier = if replaces { Earlier::Discard } else { Earlier::Keep };
                    let key = mix_bytes(signature, path);
                    let new = || Ok(StoredProfile { key, start: None });
                    let own = self.stored.find_or_push(|it| it.key == key, new)?;
                    let counters = Combine::counters(module.shape.flags);
                    if own.start.is_none() || !counters.is_neutral(counts.counters) {
                        let file = DeviceFile {
                            path: path.c_str()?,
                            pattern,
                            earlier,
                            own_profile: own.start,
                        };
                        own.start = Some(file.store(run, scratch)?);
                    }
                    Ok(())
                })
            });
            result.inspect_err(|error| error.report_loss("cannot write", path))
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
}
