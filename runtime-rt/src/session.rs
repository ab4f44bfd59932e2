//! One module's life: which file it writes, when, and what that file has had already.

use core::cell::UnsafeCell;
use core::ffi::CStr;
use core::sync::atomic::Ordering;

use profmill_layout::MAX_VALUES_PER_SITE;

use crate::buffer::Buffer;
use crate::continuous::{self, Snapshot};
use crate::counts::{Counts, Written};
use crate::error::{self, Error, Result};
use crate::file::{self, Locked, Opened, Scope, Scratch};
use crate::inference::mix;
use crate::module::{Module, VERSION_HINT};
use crate::pattern::{self, Pattern};
use crate::run::Run;
use crate::sys::{self, Stream};
use crate::text::{Long, Short, Text};
use crate::values::live;
use crate::{bytes, dumps};

/// Set for the first module of a process tree, which alone empties the file. Shared with
/// compiler-rt, so that programs with either runtime can run each other.
const STARTED: &CStr = c"__LLVM_PROFILE_RT_INIT_ONCE";

/// Starts as all zeros, so it adds nothing to a binary's size. The large fields come last, so that
/// most runs touch few pages.
#[repr(C)]
pub struct Session {
    /// The process that the rest describes.
    process: u32,
    /// A hash of the pattern as it was given, or zero before there is one.
    pattern_hash: u64,
    /// The program's own `FILE`, which takes the place of the pattern.
    stream: Option<Stream>,
    merge_into_stream: bool,
    pub written: Written,
    /// One past where this module's profile starts in a file that is no pool, or zero.
    pub own_profile: usize,
    /// Stops writes until the counters are reset.
    pub dumped: bool,
    /// Whether a timer or a signal writes, too.
    periodic: bool,
    pub writes_at_exit: bool,
    /// Whether this module is the one that emptied the file.
    #[cfg(feature = "hip")]
    pub began_run: bool,
    pub continuous: bool,
    /// Whether the counters are in the file.
    mapped: bool,
    /// What the mapped counters held before this run.
    earlier_runs: Snapshot,
    /// The mapped counters as a child will inherit them.
    before_fork: Snapshot,
    pattern: Pattern,
    pub scratch: Scratch,
}

/// Runs `action` with the session to itself.
pub fn with<T>(action: impl FnOnce(&mut Session) -> T) -> T {
    struct Shared(UnsafeCell<Session>);
    // SAFETY: only reached below, under the lock.
    unsafe impl Sync for Shared {}
    static SESSION: Shared = Shared(UnsafeCell::new(Session::new()));

    let exclusive = sys::Exclusive::enter();
    // SAFETY: `exclusive` keeps out other threads and signal handlers, and no action calls `with`.
    let session = unsafe { &mut *SESSION.0.get() };
    session.notice_fork(exclusive.process);
    action(session)
}

impl Session {
    const fn new() -> Self {
        Self {
            process: 0,
            pattern: Pattern::new(),
            pattern_hash: 0,
            stream: None,
            merge_into_stream: false,
            written: Written::nothing(),
            own_profile: 0,
            dumped: false,
            periodic: false,
            writes_at_exit: false,
            #[cfg(feature = "hip")]
            began_run: false,
            continuous: false,
            mapped: false,
            earlier_runs: Snapshot::empty(),
            before_fork: Snapshot::empty(),
            scratch: [0; _],
        }
    }

    /// A child writes all its counts, whatever its parent wrote: coverage is worked out by
    /// subtraction, which goes wrong if a function returns more often than it was entered.
    fn notice_fork(&mut self, process: u32) {
        let before = core::mem::replace(&mut self.process, process);
        if before != process && before != 0 {
            self.each_module(|session| {
                // Not freed, since another thread may have been changing it during the fork.
                core::mem::forget(core::mem::replace(&mut session.written, Written::nothing()));
                // But if it shares its parent's counters, values too should count only once.
                session.forget_writes(session.mapped && !session.pattern.per_process);
            });
        }
    }

    /// Only the shared build has other than one.
    #[inline(always)]
    fn each_module(&mut self, mut action: impl FnMut(&mut Self)) {
        #[cfg(feature = "jit")]
        crate::jit::each(self, &mut action);
        #[cfg(not(feature = "jit"))]
        action(self);
    }

    fn forget_writes(&mut self, zero_values: bool) {
        self.written = Written::nothing();
        if let Ok(module) = Module::own() {
            live::start_over(module, zero_values);
        }
    }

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

    pub fn set_pattern(&mut self, source: &[u8]) {
        let hash = source.iter().fold(1, |hash, &byte| mix(hash, byte.into())) | 1;
        let previous = core::mem::replace(&mut self.pattern_hash, hash);
        if self.mapped || previous == hash {
            return;
        }
        if previous == 0 {
            read_limits();
        } else {
            self.change_file();
        }
        self.pattern.set(source);
        self.continuous |= self.pattern.continuous;
        if sys::variable(c"LLVM_PROFILE_VERBOSE", &mut Short::new()) {
            error::print(&[b"profiling to ", source]);
        }
        // Process IDs come round again, in containers and on Windows at once.
        let keeps_runs = self.pattern.is_pool() || self.pattern.per_process;
        if is_instrumented() && sys::set_variable_if_unset(STARTED) && !keeps_runs {
            self.empty_file();
            #[cfg(feature = "hip")]
            {
                self.began_run = true;
            }
        }
        self.start_continuous();
    }

    #[inline(never)]
    fn empty_file(&self) {
        let path: &mut Text = &mut Long::new();
        self.pattern.path(self.process, 0, path);
        // Whatever is wrong with the file will be reported when it is written.
        _ = path.c_str().and_then(file::empty_if_idle);
    }

    /// A file that the program names gets all counts since the last reset, as under compiler-rt.
    /// But it cannot know what a timer wrote, so that is never written again.
    fn change_file(&mut self) {
        self.each_module(|session| {
            session.own_profile = 0;
            if !session.periodic {
                session.forget_writes(false);
            }
        });
    }

    pub fn set_stream(&mut self, stream: Option<Stream>, merge: bool) -> Result {
        if self.continuous {
            let file =
                stream.filter(|_| merge).ok_or(Error::NotForMerging).and_then(Stream::reopen);
            let mapped = file.and_then(|file| {
                let module = Module::own()?;
                continuous::check_possible(module)?;
                let so_far = self.counts_for_mapping(module)?;
                self.map(&mut Locked::new(file)?, module, Some(c""), so_far)
            });
            mapped.inspect_err(|error| error.report("cannot map", b"the program's FILE"))?;
        } else if self.stream != stream {
            self.change_file();
        }
        (self.stream, self.merge_into_stream) = (stream, merge);
        Ok(())
    }

    pub fn write_at_exit(&mut self) -> bool {
        extern "C" fn write_last() {
            sys::despite_parent_death(&|| with(|session| _ = session.write(true)));
        }
        if !self.writes_at_exit {
            self.writes_at_exit = sys::at_exit(write_last);
        }
        self.writes_at_exit
    }

    pub fn start_dumps(&mut self) {
        if !self.periodic && is_instrumented() {
            self.periodic = dumps::start();
        }
    }

    /// The file's name, as the pattern gives it.
    pub fn name(&mut self, out: &mut Text) {
        self.require_pattern();
        self.pattern.name(self.process, signature(), out);
    }

    /// The pattern, the process to fill it in for, and room for a write.
    #[cfg(feature = "hip")]
    pub fn output(&mut self) -> (&Pattern, u32, &mut Scratch) {
        self.require_pattern();
        (&self.pattern, self.process, &mut self.scratch)
    }

    fn require_pattern(&mut self) {
        if self.pattern_hash == 0 {
            self.initialize_file();
        }
    }

    pub fn reset(&mut self) {
        self.each_module(|session| {
            if let Ok(module) = Module::own() {
                session.earlier_runs.restore(module);
            }
            session.forget_writes(true);
        });
        self.dumped = false;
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
        self.pattern.path(self.process, signature(), path);
        let result = self.write_to(path, last);
        let name: &[u8] = if self.stream.is_some() { b"the program's FILE" } else { path };
        result.inspect_err(|error| error.report("cannot write", name))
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
        live::mark_written(values);
        Ok(())
    }

    fn store(&mut self, run: &Run, path: &CStr, last: bool) -> Result {
        let scratch = &mut self.scratch;
        if let Some(stream) = self.stream {
            if !self.merge_into_stream {
                run.stream(scratch, &mut |_, bytes| stream.write(bytes))?;
                return stream.flush();
            }
            let mut file = Locked::new(stream.reopen()?)?;
            return run.store(&mut file, Some(Scope::Pool(c"")), false, scratch).map(drop);
        }
        // Fails before a file is made.
        if run.module.records.is_empty() {
            run.module.version_to_write()?;
        }
        match file::open(path)? {
            Opened::Stream(file) => run.stream(scratch, &mut |_, bytes| file.write(bytes)),
            Opened::File(mut file) if self.pattern.is_pool() => {
                run.store(&mut file, Some(Scope::Pool(path)), false, scratch).map(drop)
            }
            Opened::File(mut file) => {
                let scope = self.own_profile.checked_sub(1).map(Scope::From);
                self.own_profile =
                    1 + run.store(&mut file, scope, self.periodic && !last, scratch)?;
                Ok(())
            }
        }
    }

    fn start_continuous(&mut self) {
        if !self.continuous || self.mapped || !is_instrumented() {
            return;
        }
        self.map_named_file(None);
        self.continuous = self.mapped;
        if self.mapped && self.pattern.per_process {
            sys::around_fork(Some(before_fork), in_child);
        }
    }

    /// Without `inherited` counts, those in memory go into the file.
    fn map_named_file(&mut self, inherited: Option<Snapshot>) {
        let path: &mut Text = &mut Long::new();
        self.pattern.path(self.process, signature(), path);
        let mapped = Module::own().and_then(|module| {
            continuous::check_possible(module)?;
            let so_far = inherited.map_or_else(|| self.counts_for_mapping(module), Ok)?;
            // A child would inherit the earlier runs of a profile that was taken over.
            let pool = self.pattern.is_pool() && !self.pattern.per_process;
            let path = path.c_str()?;
            match file::open(path)? {
                Opened::File(mut file) => self.map(&mut file, module, pool.then_some(path), so_far),
                Opened::Stream(_) => Err(Error::NotAFile),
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

fn is_instrumented() -> bool {
    sys::sections().counters.len() != 0
}

fn signature() -> u64 {
    Module::own().map_or(0, |module| module.signature())
}

fn read_limits() {
    let number = |name| {
        let text: &mut Text = &mut Short::new();
        sys::variable(name, text).then(|| bytes::number(text)).flatten()
    };
    if let Some(limit) = number(c"LLVM_VP_MAX_NUM_VALS_PER_SITE") {
        let limit = (limit as usize).clamp(1, MAX_VALUES_PER_SITE);
        live::VALUES_PER_SITE.store(limit, Ordering::Relaxed);
    }
    VERSION_HINT.store(number(c"PROFMILL_RAW_VERSION").unwrap_or(0), Ordering::Relaxed);
}
