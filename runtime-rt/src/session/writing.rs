//! Writes what a module has counted since its last write.

use core::ffi::CStr;

use super::{Session, has_counters, is_instrumented, with};
use crate::buffer::Buffer;
use crate::counts::Counts;
use crate::error::Result;
use crate::file::{Locked, Opened, Scope};
use crate::module::Module;
use crate::run::Run;
use crate::text::{Long, Text};
use crate::values::live;
use crate::{dumps, series, sys};

impl Session {
    pub fn write_at_exit(&mut self) -> bool {
        extern "C" fn write_last() {
            sys::despite_parent_death(|| with(Session::finish));
        }
        if !self.writes_at_exit {
            self.writes_at_exit = sys::at_exit(write_last);
        }
        self.writes_at_exit
    }

    fn finish(&mut self) {
        let is_unused = self.dumped || self.write(true).is_err_and(|error| !error.is_system());
        // The end of the process closes the file, unless this is only the end of a library.
        if is_unused || sys::is_library() {
            self.give_up_file();
        }
    }

    /// What the timer and the signal handler do.
    pub fn write_periodically(&mut self) {
        if self.write(false).is_ok() && !self.mapped && dumps::has_settled() {
            self.reserve.close_unless_needed();
        }
    }

    /// Writes what is new. After the `last` write, there is none until a reset.
    pub fn write(&mut self, last: bool) -> Result {
        if self.dumped || !is_instrumented() {
            return Ok(());
        }
        self.require_pattern();
        let mut result = Ok(());
        // If one of several modules fails, the others must know what they have written.
        let forget = last && !cfg!(feature = "jit");
        self.each_module(|session| result = session.write_module(forget).and(result));
        self.dumped = last && result.is_ok();
        result
    }

    pub fn write_module(&mut self, last: bool) -> Result {
        let path: &mut Text = &mut Long::new();
        self.path(path);
        let result = self.write_to(path, last);
        let name: &[u8] = if self.stream.is_some() { b"the program's FILE" } else { path };
        result.inspect_err(|error| error.report_loss("cannot write", name))
    }

    fn write_to(&mut self, path: &mut Text, last: bool) -> Result {
        let module = Module::own()?;
        let values = &live::unwritten(module)?;
        let mut counts = Counts::live(module);
        let mut remainder = Buffer::new();
        if self.mapped {
            if values.is_empty() {
                return Ok(());
            }
            counts = Counts::default();
        } else if !last || !self.written.is_nothing() {
            remainder = self.written.remainder(module)?;
            counts.counters = &remainder;
        }
        self.store(&Run { module, counts, values }, path.c_str()?, last)?;
        self.written.add(&remainder);
        if !last {
            live::mark_written(values);
        }
        Ok(())
    }

    #[inline(never)]
    fn store(&mut self, run: &Run, path: &CStr, last: bool) -> Result {
        let scratch = &mut self.scratch;
        if let Some(stream) = self.stream {
            if !self.merge_into_stream {
                run.stream(Some(series::fresh()), scratch, &mut |_, bytes| stream.write(bytes))?;
                return stream.flush();
            }
            let mut file = Locked::new(stream.reopen()?)?;
            return run.store(&mut file, Some(Scope::Pool(None)), false, scratch).map(drop);
        }
        // Fails before a file is made.
        if run.module.records.is_empty() {
            // LLVM 14 and 15 cannot read a profile of nothing after another.
            if run.module.version_to_write()?.number == 8 && !has_counters() {
                return Ok(());
            }
        }
        match self.reserve.open(&self.pattern, path)? {
            Opened::Pipe(pipe) => {
                run.stream(Some(series::fresh()), scratch, &mut |_, bytes| pipe.write(bytes))
            }
            Opened::File(mut file) if self.pattern.is_pool() => {
                run.store(&mut file, Some(Scope::Pool(Some(path))), false, scratch).map(drop)
            }
            Opened::File(mut file) => {
                let scope = self.own_profile.checked_sub(1).map(Scope::From);
                self.own_profile =
                    1 + run.store(&mut file, scope, self.periodic && !last, scratch)?;
                Ok(())
            }
        }
    }
}
