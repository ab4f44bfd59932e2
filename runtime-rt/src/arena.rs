//! Zeroed memory that is never freed, handed out without a lock and without `malloc`.

use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, Ordering};

use crate::sys;

const CHUNK_WORDS: usize = 8190;

/// Valid when all zero. In this order, a small program touches only its first page.
#[repr(C)]
struct Chunk {
    /// In the first chunk: the one that is in use, once it is another.
    latest: AtomicPtr<Chunk>,
    used: AtomicUsize,
    words: [AtomicU64; CHUNK_WORDS],
}

/// Enough for most modules, and it goes away when a library is unloaded.
static FIRST: Chunk = Chunk {
    latest: AtomicPtr::new(ptr::null_mut()),
    used: AtomicUsize::new(0),
    words: [const { AtomicU64::new(0) }; CHUNK_WORDS],
};

/// Moves `value` to where it stays for as long as this module is loaded.
pub fn keep<T>(value: T) -> Option<&'static T> {
    const { assert!(align_of::<T>() <= 8) };
    let place = allocate(size_of::<T>().div_ceil(8))?.cast();
    // SAFETY: the memory is new, aligned and large enough, and is never freed.
    unsafe {
        place.write(value);
        Some(place.as_ref())
    }
}

/// Room for `count` 64-bit words.
pub fn allocate(count: usize) -> Option<NonNull<AtomicU64>> {
    if count > CHUNK_WORDS / 4 {
        return sys::allocate(count * 8).map(NonNull::cast);
    }
    loop {
        let latest = FIRST.latest.load(Ordering::Acquire);
        // SAFETY: a chunk that was published is never freed.
        let chunk = unsafe { latest.as_ref() }.unwrap_or(&FIRST);
        let start = chunk.used.fetch_add(count, Ordering::Relaxed);
        if let Some(words) = chunk.words.get(start..start + count) {
            return Some(NonNull::from(words).cast());
        }
        let fresh = sys::allocate(size_of::<Chunk>())?;
        let (success, failure) = (Ordering::Release, Ordering::Relaxed);
        if FIRST.latest.compare_exchange(latest, fresh.as_ptr().cast(), success, failure).is_err() {
            // SAFETY: another thread was first, so nobody has seen `fresh`.
            unsafe { sys::free(fresh, size_of::<Chunk>()) };
        }
    }
}
