//! Which file a module writes, as the environment, the compiler and the program choose it.

use core::sync::atomic::Ordering;

use profmill_layout::MAX_VALUES_PER_SITE;

use super::{Session, has_counters, signature};
use crate::error::{self, Error, Result};
use crate::file::{Earlier, Scratch};
use crate::hash::mix_bytes;
use crate::module::VERSION_HINT;
use crate::sys::{self, Stream};
use crate::text::{Long, Short, Text};
use crate::values::live;
use crate::{bytes, pattern};

/// Set for the first module of a process tree, which alone empties the file. Shared with
/// compiler-rt, so that programs with either runtime can run each other.
const STARTED: sys::Mark =
    sys::Mark { name: c"__LLVM_PROFILE_RT_INIT_ONCE", entry: c"__LLVM_PROFILE_RT_INIT_ONCE=1" };

impl Session {
    /// Reads the environment, unless the program has chosen a file already.
    pub fn initialize_file(&mut self) {
        if self.pattern_hash != 0 {
            return self.start_continuous();
        }
        let source: &mut Text = &mut Long::new();
        if !sys::variable(c"LLVM_PROFILE_FILE", source) {
            let built_in = sys::built_in_pattern();
            source.push(if built_in.is_empty() { pattern::DEFAULT } else { built_in });
        }
        self.set_pattern(source);
    }

    /// Leaves anything in `source`. Reusing its page of stack saves a fault.
    pub fn set_pattern(&mut self, source: &mut Text) {
        let hash = mix_bytes(1, source) | 1;
        let previous = core::mem::replace(&mut self.pattern_hash, hash);
        if self.mapped || previous == hash {
            return;
        }
        if previous == 0 {
            read_settings();
        } else {
            self.change_file();
        }
        self.pattern.set(source);
        self.continuous |= self.pattern.continuous;
        if sys::variable(c"LLVM_PROFILE_VERBOSE", &mut Short::new()) {
            error::print(&[b"profiling to ", source]);
        }
        // A module without counters has nothing to put in the place of an earlier run.
        let begins_run = has_counters() && sys::set_once(STARTED) && !self.pattern.keeps_runs();
        #[cfg(feature = "hip")]
        {
            self.began_run |= begins_run;
        }
        if has_counters() && self.stream.is_none() {
            self.reserve_file(
                source.clear(),
                if begins_run { Earlier::Discard } else { Earlier::Keep },
            );
        }
        self.start_continuous();
    }

    fn reserve_file(&mut self, path: &mut Text, earlier: Earlier) {
        self.path(path);
        if path.c_str().and_then(|path| self.reserve.make(&self.pattern, path, earlier)) == Ok(true)
        {
            // A new profile needs the compiler's name, from a binary that a sandbox may hide.
            sys::note_compiler();
        }
    }

    #[inline(never)]
    pub(super) fn give_up_file(&mut self) {
        let path: &mut Text = &mut Long::new();
        self.path(path);
        _ = path.c_str().map(|path| self.reserve.give_up(path));
    }

    /// A file that the program names gets all counts since the last reset, as under compiler-rt.
    /// But it cannot know what a timer wrote, so that is never written again.
    fn change_file(&mut self) {
        self.give_up_file();
        self.each_module(|session| {
            session.own_profile = 0;
            if !session.periodic {
                session.forget_writes(live::mark_all_unwritten);
            }
        });
    }

    pub fn set_stream(&mut self, stream: Option<Stream>, merge: bool) -> Result {
        if self.continuous {
            self.map_stream(stream.filter(|_| merge), None)?;
        } else if self.stream != stream {
            self.change_file();
        }
        (self.stream, self.merge_into_stream) = (stream, merge);
        Ok(())
    }

    /// The file's name, as the pattern gives it.
    pub fn name(&mut self, out: &mut Text) {
        self.require_pattern();
        self.pattern.name(self.process(), signature(), out);
    }

    /// The pattern, the process to fill it in for, and room for a write.
    pub fn output(&mut self) -> (&pattern::Pattern, u32, &mut Scratch) {
        self.require_pattern();
        (&self.pattern, self.process(), &mut self.scratch)
    }

    pub(super) fn require_pattern(&mut self) {
        if self.pattern_hash == 0 {
            self.initialize_file();
        }
    }
}

fn read_settings() {
    let number = |name| {
        let text: &mut Text = &mut Short::new();
        sys::variable(name, text).then(|| bytes::number(text))
    };
    if let Some(Some(limit)) = number(c"LLVM_VP_MAX_NUM_VALS_PER_SITE") {
        live::VALUES_PER_SITE
            .store((limit as usize).clamp(1, MAX_VALUES_PER_SITE), Ordering::Relaxed);
    }
    match number(c"PROFMILL_RAW_VERSION") {
        Some(Some(version @ 8..=11)) => VERSION_HINT.store(version, Ordering::Relaxed),
        Some(_) => Error::BAD_VERSION.report("ignoring", b"PROFMILL_RAW_VERSION"),
        None => {}
    }
}
