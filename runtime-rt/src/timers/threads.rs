//! Gives each thread a tree. One that has ended leaves its tree to the next, so memory follows the
//! number of threads that run at once. Threads share nothing that a hook writes.

use core::ffi::c_void;
use core::iter::successors;
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, compiler_fence};

use super::now;
use super::stack::{Call, Stack, signal_stack_parts};
use super::tree::{Link, Node, ROOM_GIVEN, new_chunk};
use crate::error::Error;

/// How many hooks may be interrupted at once by signal handlers that are timed.
const MAX_INTERRUPTIONS: usize = 8;

const NOT_TIMING: u32 = u32::MAX;

/// Not a thread-local variable: the fast kind can keep a library from loading, and the other allocates.
static KEY: AtomicU32 = AtomicU32::new(NOT_TIMING);
static LATEST: Link<Thread> = Link::none();

/// Valid when zero. It lies at the start of its first chunk.
#[repr(C, align(128))]
struct Thread {
    /// The stack pointer of the hook that is changing `stack`, or zero.
    busy_at: AtomicUsize,
    /// For a signal handler that interrupts that hook.
    interruption: Link<Thread>,
    earlier: Link<Thread>,
    is_free: AtomicBool,
    stack: Stack,
}

pub fn start() {
    let mut key = 0;
    // SAFETY: `end` takes what `adopt` stores, and the owner is never unloaded.
    match unsafe { libc::pthread_key_create(&mut key, Some(end)) } {
        0 => KEY.store(key, Release),
        code => Error::system(code as u16).report("cannot start", b"the timers"),
    }
    crate::sys::around_fork(None, in_child);
}

/// Makes all hooks do nothing.
pub fn stop() {
    KEY.store(NOT_TIMING, SeqCst);
}

pub fn roots() -> impl Iterator<Item = &'static Node> {
    all().map(|thread| &thread.stack.root)
}

fn all() -> impl Iterator<Item = &'static Thread> {
    successors(LATEST.get(), |thread| thread.earlier.get())
}

impl Thread {
    #[inline(always)]
    fn own() -> Option<&'static Self> {
        let key = Some(KEY.load(Acquire)).filter(|&key| key != NOT_TIMING)?;
        // SAFETY: the key is valid, and holds null or a thread that is never freed.
        unsafe { libc::pthread_getspecific(key).cast::<Self>().as_ref() }
    }

    #[cold]
    fn adopt() -> Option<&'static Self> {
        let key = Some(KEY.load(Acquire)).filter(|&key| key != NOT_TIMING)?;
        let is_taken = |it: &&Self| it.is_free.load(Relaxed) && it.is_free.swap(false, Acquire);
        let thread = all().find(is_taken).or_else(Self::new)?;
        // SAFETY: the key is valid.
        unsafe { libc::pthread_setspecific(key, ptr::from_ref(thread).cast()) };
        Some(thread)
    }

    fn new() -> Option<&'static Self> {
        let chunk = new_chunk()?;
        // SAFETY: the chunk is zero and never freed, and the thread takes only its start.
        let thread = unsafe {
            let thread = &*(chunk as *const Self);
            thread.stack.supply.refill(chunk, size_of::<Self>());
            thread
        };
        thread.stack.prepare();
        LATEST.push(thread, &thread.earlier);
        Some(thread)
    }

    fn levels(&'static self) -> impl Iterator<Item = &'static Self> {
        successors(Some(self), |level| level.interruption.get())
    }

    /// Runs `change` on this thread's stack, or on a spare one if a hook was interrupted.
    #[inline(always)]
    fn with_stack(&'static self, sp: usize, change: impl FnOnce(&'static Stack)) {
        let is_idle = self.busy_at.load(Relaxed) == 0;
        if let Some(level) = if is_idle { Some(self) } else { self.idle_level(sp) } {
            level.busy_at.store(sp, Relaxed);
            compiler_fence(SeqCst);
            change(&level.stack);
            level.busy_at.store(0, Release);
        }
    }

    /// A handler runs below the hook that it interrupts. Anywhere else, a jump has ended that hook.
    fn is_idle_at(&self, sp: usize) -> bool {
        let busy_at = self.busy_at.load(Relaxed);
        busy_at == 0 || (sp >= busy_at && !signal_stack_parts(sp, busy_at))
    }

    #[cold]
    #[inline(never)]
    fn idle_level(&'static self, sp: usize) -> Option<&'static Self> {
        let mut level = self;
        for _ in 0..MAX_INTERRUPTIONS {
            if level.is_idle_at(sp) {
                return Some(level);
            }
            let next = level.interruption.get().or_else(Self::new);
            level.interruption.set(next);
            level = next?;
        }
        None
    }
}

/// # Safety
/// The arguments are those of a hook in `hooks.s`, here and below.
pub unsafe extern "C" fn enter(function: usize, site: usize, sp: usize) {
    if let Some(thread) = Thread::own().or_else(Thread::adopt) {
        thread.with_stack(sp, |stack| stack.enter(Call { function, site, sp }));
    }
}

pub unsafe extern "C" fn exit(function: usize, site: usize, sp: usize) {
    let now = now();
    if let Some(thread) = Thread::own() {
        thread.with_stack(sp, |stack| stack.exit(Call { function, site, sp }, now));
    }
}

pub unsafe extern "C" fn catch(sp: usize) {
    if let Some(thread) = Thread::own() {
        thread.with_stack(sp, |stack| stack.catch(sp));
    }
}

/// A jump out of a signal handler also ends the hooks that were interrupted.
pub extern "C" fn jump(from: usize, to: usize) {
    let levels = Thread::own().into_iter().flat_map(Thread::levels);
    for level in levels.filter(|level| level.is_idle_at(to)) {
        level.busy_at.store(0, Relaxed);
        level.with_stack(from, |stack| stack.jump(from, to));
    }
}

/// Destructors that run later adopt a tree again, and then the C library calls this again.
unsafe extern "C" fn end(thread: *mut c_void) {
    // SAFETY: it is what `adopt` stored.
    let thread = unsafe { &*thread.cast::<Thread>() };
    for level in thread.levels() {
        level.stack.leave_while(|_| true);
        level.busy_at.store(0, Relaxed);
    }
    thread.is_free.store(true, Release);
}

/// The parent writes what came before the fork.
extern "C" fn in_child() {
    LATEST.set(None);
    ROOM_GIVEN.store(0, Relaxed);
    for level in Thread::own().into_iter().flat_map(Thread::levels) {
        level.stack.restart();
        LATEST.push(level, &level.earlier);
    }
}
