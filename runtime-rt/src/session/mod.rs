//! One module's life: which file it writes, when, and what that file has had already.

mod mapping;
mod naming;
mod writing;

use core::sync::atomic::{AtomicU32, Ordering};

use crate::continuous::Snapshot;
use crate::counts::Written;
use crate::dumps;
use crate::file::{Reserve, Scratch};
use crate::module::Module;
use crate::pattern::Pattern;
use crate::sys::{self, Stream};
use crate::text::Text;
use crate::values::live;

/// Starts as all zeros, so it adds nothing to a binary's size. The large fields come last, so that
/// most runs touch few pages.
#[repr(C)]
pub struct Session {
    /// The process that the rest describes.
    process: AtomicU32,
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
    /// What marks the profiles that other collectors have had this run write.
    pub custom_run: Option<u32>,
    pub continuous: bool,
    /// Whether the counters are in the file.
    mapped: bool,
    /// What the mapped counters held before this run.
    earlier_runs: Snapshot,
    /// The mapped counters as a child will inherit them.
    before_fork: Snapshot,
    reserve: Reserve,
    pattern: Pattern,
    pub scratch: Scratch,
}

/// Runs `action` with the session to itself.
pub fn with<T>(action: impl FnOnce(&mut Session) -> T) -> T {
    let _exclusive = enter();
    // SAFETY: that keeps out other threads and signal handlers, and no action calls `with`.
    action(unsafe { &mut *session() })
}

fn enter() -> sys::Exclusive {
    let exclusive = sys::Exclusive::enter();
    // SAFETY: as in `with`.
    unsafe { (*session()).notice_fork(exclusive.process) };
    exclusive
}

#[inline(always)]
fn session() -> *mut Session {
    static mut SESSION: Session = Session::new();
    &raw mut SESSION
}

impl Session {
    const fn new() -> Self {
        Self {
            process: AtomicU32::new(0),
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
            custom_run: None,
            continuous: false,
            mapped: false,
            earlier_runs: Snapshot::empty(),
            before_fork: Snapshot::empty(),
            reserve: Reserve::none(),
            scratch: [0; _],
        }
    }

    /// A child writes all its counts, whatever its parent wrote: coverage is worked out by
    /// subtraction, which goes wrong if a function returns more often than it was entered.
    fn notice_fork(&mut self, process: u32) {
        // One instruction, since a page that is read before it is written faults twice.
        let before = self.process.swap(process, Ordering::Relaxed);
        if before != process && before != 0 {
            self.each_module(|session| {
                // Not freed, since another thread may have been changing it during the fork.
                core::mem::forget(core::mem::replace(&mut session.written, Written::nothing()));
                session.forget_writes(live::mark_all_unwritten);
            });
        }
    }

    fn process(&self) -> u32 {
        self.process.load(Ordering::Relaxed)
    }

    /// Appends the path of the module's file.
    fn path(&self, out: &mut Text) {
        // Only a pool needs the pass over all records.
        let signature = if self.pattern.is_pool() { signature() } else { 0 };
        self.pattern.path(self.process(), signature, out);
    }

    /// Only the shared build for JITs has more than one module.
    #[inline(always)]
    fn each_module(&mut self, mut action: impl FnMut(&mut Self)) {
        #[cfg(feature = "jit")]
        crate::jit::each(self, &mut action);
        #[cfg(not(feature = "jit"))]
        action(self);
    }

    fn forget_writes(&mut self, change_values: fn(&Module)) {
        self.written = Written::nothing();
        if let Ok(module) = Module::own() {
            change_values(module);
        }
    }

    pub fn start_dumps(&mut self) {
        if !self.periodic && has_counters() {
            self.periodic = dumps::start();
        }
    }

    pub fn reset(&mut self) {
        self.each_module(|session| {
            if let Ok(module) = Module::own() {
                session.earlier_runs.restore(module);
            }
            session.forget_writes(live::reset);
        });
        self.dumped = false;
    }
}

fn has_counters() -> bool {
    sys::sections().counters.len() != 0
}

/// A module may be instrumented and have no counters, as a test binary without tests is. Its
/// profile then says that it ran. One that only links the runtime, for its timers, has none.
fn is_instrumented() -> bool {
    has_counters() || !cfg!(feature = "jit") && sys::has_traces_of_instrumentation()
}

fn signature() -> u64 {
    Module::own().map_or(0, |module| module.signature())
}
