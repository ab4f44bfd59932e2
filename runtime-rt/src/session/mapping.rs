//! When `%c` moves the counters into a file: at the start, for a forked child, or into the
//! program's own `FILE`.

use super::{Session, has_counters, with};
use crate::continuous::{self, Snapshot};
use crate::counts::{Counts, Written};
use crate::error::{Error, Result};
use crate::file::{Locked, Opened, Scope};
use crate::module::Module;
use crate::sys::{self, FileKind, Stream};
use crate::text::{Long, Text};

impl Session {
    pub(super) fn start_continuous(&mut self) {
        if !self.continuous || self.mapped || !has_counters() {
            return;
        }
        self.map_named_file(None);
        self.continuous = self.mapped;
    }

    /// Without `inherited` counts, those that no file holds go into this one, here and below.
    pub(super) fn map_stream(
        &mut self,
        stream: Option<Stream>,
        inherited: Option<Snapshot>,
    ) -> Result {
        let mapped = Module::own().and_then(|module| {
            let file = stream.ok_or(Error::NOT_FOR_MERGING)?.reopen()?;
            continuous::check_possible(module)?;
            let so_far = inherited.map_or_else(|| self.counts_for_mapping(module), Ok)?;
            self.map(&mut Locked::new(file)?, module, Some(Scope::Pool(None)), so_far)
        });
        mapped.inspect_err(|error| error.report_loss("cannot map", b"the program's FILE"))
    }

    fn map_named_file(&mut self, inherited: Option<Snapshot>) {
        let path: &mut Text = &mut Long::new();
        self.path(path);
        let mapped = Module::own().and_then(|module| {
            continuous::check_possible(module)?;
            // Reusing the places of children that have ended keeps the file from growing.
            let in_child = inherited.is_some().then_some(Scope::Anywhere);
            let so_far = inherited.map_or_else(|| self.counts_for_mapping(module), Ok)?;
            let path = path.c_str()?;
            // Opening a pipe would wait for its reader.
            if sys::status_at(path).is_ok_and(|status| status.kind != FileKind::Regular) {
                return Err(Error::NOT_A_FILE);
            }
            let scope =
                if self.pattern.is_pool() { Some(Scope::Pool(Some(path))) } else { in_child };
            match self.reserve.open(&self.pattern, path)? {
                Opened::File(mut file) => self.map(&mut file, module, scope, so_far),
                Opened::Pipe(_) => Err(Error::NOT_A_FILE),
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
        scope: Option<Scope>,
        so_far: Snapshot,
    ) -> Result {
        self.earlier_runs =
            continuous::map(file, module, scope, so_far, self.mapped, &mut self.scratch)?;
        if !self.mapped {
            sys::around_fork(Some(before_fork), in_child);
        }
        (self.mapped, self.written) = (true, Written::nothing());
        Ok(())
    }
}

extern "C" fn before_fork() {
    with(|session| _ = Module::own().and_then(|module| session.before_fork.refresh(module)));
}

/// The child starts from its parent's counts, as it does when they are in memory.
extern "C" fn in_child() {
    with(|session| {
        let mut inherited = core::mem::replace(&mut session.before_fork, Snapshot::empty());
        _ = Module::own().map(|module| inherited.subtract(module, &session.earlier_runs));
        match session.stream {
            Some(stream) => _ = session.map_stream(Some(stream), Some(inherited)),
            None => session.map_named_file(Some(inherited)),
        }
    });
}
