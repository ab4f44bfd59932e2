//! When `%c` moves the counters into a file: at the start, for a forked child, or into the
//! program's own `FILE`.

use core::ffi::CStr;

use super::{Session, is_instrumented, signature, with};
use crate::continuous::{self, Snapshot};
use crate::counts::{Counts, Written};
use crate::error::{Error, Result};
use crate::file::{self, Locked, Opened};
use crate::module::Module;
use crate::sys::{self, Stream};
use crate::text::{Long, Text};

impl Session {
    pub(super) fn start_continuous(&mut self) {
        if !self.continuous || self.mapped || !is_instrumented() {
            return;
        }
        self.map_named_file(None);
        self.continuous = self.mapped;
        if self.mapped && self.pattern.per_process {
            sys::around_fork(Some(before_fork), in_child);
        }
    }

    pub(super) fn map_stream(&mut self, stream: Option<Stream>) -> Result {
        let (file, module) = (stream.ok_or(Error::NOT_FOR_MERGING)?.reopen()?, Module::own()?);
        continuous::check_possible(module)?;
        let so_far = self.counts_for_mapping(module)?;
        self.map(&mut Locked::new(file)?, module, Some(c""), so_far)
    }

    /// Without `inherited` counts, those in memory go into the file.
    fn map_named_file(&mut self, inherited: Option<Snapshot>) {
        let path: &mut Text = &mut Long::new();
        self.pattern.path(self.process(), signature(), path);
        let mapped = Module::own().and_then(|module| {
            continuous::check_possible(module)?;
            let so_far = inherited.map_or_else(|| self.counts_for_mapping(module), Ok)?;
            // A child would inherit the earlier runs of a profile that was taken over.
            let pool = self.pattern.is_pool() && !self.pattern.per_process;
            let path = path.c_str()?;
            match file::open(path)? {
                Opened::File(mut file) => self.map(&mut file, module, pool.then_some(path), so_far),
                Opened::Stream(_) => Err(Error::NOT_A_FILE),
            }
        });
        if let Err(error) = mapped {
            error.report("cannot count continuously in", path);
        }
    }

    /// The counts that no file holds.
    fn counts_for_mapping(&mut self, module: &Module) -> Result<Snapshot> {
        let mut counts = if self.mapped { Counts::default() } else { Counts::live(module) };
        let remainder;
        if !self.written.is_nothing() {
            remainder = self.written.remainder(module)?;
            counts.counters = &remainder;
        }
        Snapshot::of(module, counts)
    }

    fn map(
        &mut self,
        file: &mut Locked,
        module: &Module,
        pool: Option<&CStr>,
        so_far: Snapshot,
    ) -> Result {
        self.earlier_runs =
            continuous::map(file, module, pool, so_far, self.mapped, &mut self.scratch)?;
        (self.mapped, self.written) = (true, Written::nothing());
        Ok(())
    }
}

extern "C" fn before_fork() {
    with(|session| _ = Module::own().and_then(|module| session.before_fork.refresh(module)));
}

extern "C" fn in_child() {
    with(|session| {
        let inherited = core::mem::replace(&mut session.before_fork, Snapshot::empty());
        session.map_named_file(Some(inherited));
    });
}
