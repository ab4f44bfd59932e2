//! Zeroed memory that is never freed, handed out without a lock and without `malloc`.

use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, Ordering};

use crate::sys;

const FIRST_WORDS: usize = if cfg!(freestanding) { 509 } else { 8189 };
/// A huge page, which costs far less to touch than as many small ones.
const LARGEST_CHUNK: usize = 2 << 20;

/// Valid when all zero. In this order, a small program touches only its first page.
#[repr(C)]
struct Chunk {
    /// In the first chunk: the one that is in use, once it is another.
    latest: AtomicPtr<Chunk>,
    used: AtomicUsize,
    /// How many more words follow `words`.
    extra: usize,
    words: [AtomicU64; FIRST_WORDS],
}

/// Enough for most modules, and it goes away when a library is unloaded.
static FIRST: Chunk = Chunk {
    latest: AtomicPtr::new(ptr::null_mut()),
    used: AtomicUsize::new(0),
    extra: 0,
    words: [const { AtomicU64::new(0) }; FIRST_WORDS],
};

/// The size of all other chunks.
static LATER_BYTES: AtomicUsize = AtomicUsize::new(0);

/// At least as many bytes as have been handed out in small pieces.
pub fn bytes_given() -> usize {
    8 * FIRST.used.load(Ordering::Relaxed) + LATER_BYTES.load(Ordering::Relaxed)
}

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

/// The same for a copy of `items`.
#[cfg(feature = "timers")]
pub fn copy_of<T: Copy>(items: &[T]) -> Option<&'static mut [T]> {
    const { assert!(align_of::<T>() <= 8) };
    let copy = allocate(size_of_val(items).div_ceil(8))?.cast::<T>().as_ptr();
    // SAFETY: the memory is new, aligned and large enough, and is never freed.
    unsafe {
        copy.copy_from_nonoverlapping(items.as_ptr(), items.len());
        Some(core::slice::from_raw_parts_mut(copy, items.len()))
    }
}

/// Room for `count` 64-bit words.
pub fn allocate(count: usize) -> Option<NonNull<AtomicU64>> {
    if count > FIRST_WORDS / 4 {
        return sys::allocate(count * 8).map(NonNull::cast);
    }
    loop {
        let latest = FIRST.latest.load(Ordering::Acquire);
        let chunk = if latest.is_null() { &raw const FIRST } else { latest };
        // SAFETY: a chunk that was published is never freed, and has room for its extra words.
        let extra = unsafe {
            let (start, extra) =
                ((*chunk).used.fetch_add(count, Ordering::Relaxed), (*chunk).extra);
            if start + count <= FIRST_WORDS + extra {
                let words = (&raw const (*chunk).words).cast::<AtomicU64>();
                return NonNull::new(words.add(start).cast_mut());
            }
            extra
        };
        let size = (4 * (size_of::<Chunk>() + 8 * extra)).next_power_of_two();
        let size = if size > LARGEST_CHUNK / 4 { LARGEST_CHUNK } else { size };
        let fresh = sys::allocate(size)?.cast::<Chunk>();
        // SAFETY: the memory is zeroed and large enough, and nobody else has seen it.
        unsafe { (*fresh.as_ptr()).extra = (size - size_of::<Chunk>()) / 8 };
        let (success, failure) = (Ordering::Release, Ordering::Relaxed);
        match FIRST.latest.compare_exchange(latest, fresh.as_ptr(), success, failure) {
            Ok(_) => _ = LATER_BYTES.fetch_add(size, Ordering::Relaxed),
            // SAFETY: another thread was first, so nobody has seen `fresh`.
            Err(_) => unsafe { sys::free(fresh.cast(), size) },
        }
    }
}
