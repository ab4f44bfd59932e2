//! One thread's call tree. Only that thread changes it, and nodes never move or go away, so another
//! thread can read it at any moment. All of it is valid when zero.

use core::cell::Cell;
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicI64, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};

use super::binaries::TimedCode;
use super::stack::Frame;

/// Memory comes in pieces of this size, and each thread gets one whatever the limit.
pub const CHUNK_BYTES: usize = 32 << 10;
const CHUNK_NODES: usize = CHUNK_BYTES / size_of::<Node>();
const _: () = assert!(size_of::<Node>() == 128, "docs/timers.md gives this size");

pub static MAX_PATHS: AtomicUsize = AtomicUsize::new(2_000_000);
/// How many nodes all threads have room for.
pub static ROOM_GIVEN: AtomicUsize = AtomicUsize::new(0);

/// Points at something that is never freed, or at nothing.
pub struct Link<T>(AtomicPtr<T>);

impl<T> Link<T> {
    pub const fn none() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: only static references are stored.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    #[inline(always)]
    pub fn set(&self, to: Option<&'static T>) {
        self.0.store(to.map_or(ptr::null_mut(), |to| ptr::from_ref(to).cast_mut()), Release);
    }

    /// Puts `item`, whose link to the rest is `rest`, at the head of this shared list.
    pub fn push(&self, item: &'static T, rest: &Self) {
        _ = self.0.fetch_update(Release, Acquire, |head| {
            rest.0.store(head, Relaxed);
            Some(ptr::from_ref(item).cast_mut())
        });
    }
}

/// A function as reached by one chain of calls. A thread is in a node at most once at a time, so
/// the nodes from the current one up are also the stack.
#[repr(C, align(64))]
pub struct Node {
    /// With no `binary`, this is the address of a `catch`, and the node is a marker: see `stack`.
    pub function: AtomicUsize,
    pub binary: Link<TimedCode>,
    pub parent: Link<Node>,
    /// The children form a search tree of their own, which branches on the bits of a hash.
    pub children: Link<Node>,
    pub siblings: [Link<Node>; 2],
    pub calls: AtomicU64,
    /// The total time. During a call it is less that call's start, and so negative.
    ticks: AtomicI64,
    pub pathless_calls: AtomicU64,
    /// For a marker, the function that turned out to have the `catch`.
    pub catcher: Link<Node>,
    pub frame: Cell<Frame>,
    /// Where `sum` has put it.
    pub place: AtomicU32,
}

/// Cheaper than `fetch_add`, and as good with one writer.
#[inline(always)]
pub fn count(counter: &AtomicU64) {
    counter.store(counter.load(Relaxed) + 1, Relaxed);
}

impl Node {
    /// The child for `function` that `fits`, or else the link to put it in.
    #[inline(always)]
    pub fn child(
        &self,
        function: usize,
        fits: impl Fn(Option<&TimedCode>) -> bool,
    ) -> Result<&'static Self, &Link<Self>> {
        let mut hash = function.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut link = &self.children;
        while let Some(node) = link.get() {
            if node.function.load(Relaxed) == function && fits(node.binary.get()) {
                return Ok(node);
            }
            let [left, right] = &node.siblings;
            link = if hash >> 63 == 0 { left } else { right };
            hash = hash.rotate_left(1);
        }
        Err(link)
    }

    pub fn is_marker(&self) -> bool {
        self.binary.get().is_none()
    }

    /// A jump out of a signal handler can cut a hook short, so this and `stop` may come twice.
    #[inline(always)]
    pub fn start(&self, now: i64) {
        let ticks = self.ticks.load(Relaxed);
        self.ticks.store(if ticks < 0 { ticks } else { ticks - now }, Relaxed);
    }

    #[inline(always)]
    pub fn stop(&self, now: i64) {
        self.ticks.store(self.total(now), Relaxed);
    }

    #[inline(always)]
    pub fn total(&self, now: i64) -> i64 {
        let ticks = self.ticks.load(Relaxed);
        if ticks < 0 { (ticks + now).max(0) } else { ticks }
    }

    /// Forgets all that was counted, and all relatives but `child`.
    pub fn restart(&self, child: Option<&'static Self>, now: i64) {
        self.children.set(child);
        self.siblings.iter().for_each(|sibling| sibling.set(None));
        self.calls.store(0, Relaxed);
        self.pathless_calls.store(0, Relaxed);
        self.ticks.store(-now, Relaxed);
    }
}

/// Hands out one thread's nodes.
pub struct Supply {
    next: Cell<usize>,
    end: Cell<usize>,
}

impl Supply {
    /// # Safety
    /// The chunk is from [`new_chunk`], and nothing else will use it past `used`, a multiple of 128.
    pub unsafe fn refill(&self, chunk: usize, used: usize) {
        self.end.set(0);
        self.next.set(chunk + used);
        self.end.set(chunk + CHUNK_BYTES);
    }

    /// `None` past the limit.
    pub fn take(&self) -> Option<&'static Node> {
        if self.next.get() >= self.end.get() {
            if ROOM_GIVEN.load(Relaxed) >= MAX_PATHS.load(Relaxed) {
                return None;
            }
            // SAFETY: the chunk is new.
            unsafe { self.refill(new_chunk()?, 0) };
        }
        let node = self.next.replace(self.next.get() + size_of::<Node>());
        // SAFETY: it is aligned, zero, in a chunk that is never freed, and given out only once.
        Some(unsafe { &*(node as *const Node) })
    }
}

/// The C library's `mmap` could set `errno`, or be replaced by one that is timed.
pub fn new_chunk() -> Option<usize> {
    let result: isize;
    // SAFETY: a new mapping disturbs nothing.
    unsafe {
        core::arch::asm!(
            "syscall",
            inlateout("rax") libc::SYS_mmap => result,
            in("rdi") 0usize,
            in("rsi") CHUNK_BYTES,
            in("rdx") (libc::PROT_READ | libc::PROT_WRITE) as usize,
            in("r10") (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS) as usize,
            in("r8") -1isize,
            in("r9") 0usize,
            lateout("rcx") _,
            lateout("r11") _,
            options(nostack),
        );
    }
    let chunk = usize::try_from(result).ok()?;
    ROOM_GIVEN.fetch_add(CHUNK_NODES, Relaxed);
    Some(chunk)
}
