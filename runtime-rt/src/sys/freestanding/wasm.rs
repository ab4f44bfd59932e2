//! A WebAssembly module's own memory. It imports nothing, so that any host can run it.

use core::arch::wasm32::memory_grow;
use core::hint::black_box;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// Stable Rust has no weak symbols. `wasm.imports` lets the linker leave these at address zero.
macro_rules! symbols {
    ($($name:ident)*) => {
        unsafe extern "C" {
            $(safe static $name: u8;)*
        }
        static ADDRESSES: WeakAddresses = WeakAddresses([$(&raw const $name),*]);
    };
}

struct WeakAddresses([*const u8; 15]);
// SAFETY: the addresses never change.
unsafe impl Sync for WeakAddresses {}

symbols! {
    __start___llvm_prf_data __stop___llvm_prf_data
    __start___llvm_prf_cnts __stop___llvm_prf_cnts
    __start___llvm_prf_bits __stop___llvm_prf_bits
    __start___llvm_prf_names __stop___llvm_prf_names
    __start___llvm_prf_vnds __stop___llvm_prf_vnds
    __start___llvm_prf_vtab __stop___llvm_prf_vtab
    __start___llvm_prf_vns __stop___llvm_prf_vns
    __llvm_profile_raw_version
}

pub fn addresses() -> &'static [*const u8; 15] {
    // Otherwise the optimizer would assume that none of them is zero.
    black_box(&ADDRESSES.0)
}

/// A module's ID is in a section that is not loaded.
pub fn build_id() -> &'static [u8] {
    &[]
}

pub fn page_size() -> usize {
    64 << 10
}

/// Memory cannot shrink, so freed blocks wait here, in one list for each power of two pages.
static FREED: [AtomicPtr<u8>; 16] = [const { AtomicPtr::new(ptr::null_mut()) }; _];

fn pages_and_list(size: usize) -> Option<(usize, &'static AtomicPtr<u8>)> {
    let pages = size.div_ceil(page_size()).next_power_of_two();
    Some((pages, FREED.get(pages.trailing_zeros() as usize)?))
}

/// Zeroed pages. The program's own heap may be the cause of a trap, or stopped in mid-change.
pub fn allocate(size: usize) -> Option<NonNull<u8>> {
    let (pages, list) = pages_and_list(size)?;
    let Some(block) = NonNull::new(list.load(Relaxed)) else {
        // A failure is the largest number, so it overflows.
        return NonNull::new(memory_grow::<0>(pages).checked_mul(page_size())? as *mut u8);
    };
    // SAFETY: the block is this large and unused, and `free` started it with the next one's address.
    unsafe {
        list.store(block.cast().read(), Relaxed);
        block.write_bytes(0, size);
    }
    Some(block)
}

/// # Safety
/// The range is an allocation that nothing uses any more.
pub unsafe fn free(start: NonNull<u8>, size: usize) {
    if let Some((_, list)) = pages_and_list(size) {
        // SAFETY: the caller vouches for the range.
        unsafe { start.cast().write(list.swap(start.as_ptr(), Relaxed)) };
    }
}

/// At its first call, the `malloc` of wasi-libc before 2023 takes all memory that there is,
/// whoever asked for it. So that call must come before any of ours to grow it.
#[cfg(feature = "wasi")]
#[used]
#[unsafe(link_section = ".init_array.00001")]
static START_HEAP: extern "C" fn() = {
    use core::ffi::c_void;
    unsafe extern "C" {
        safe fn malloc(size: usize) -> *mut c_void;
        fn free(block: *mut c_void);
    }
    extern "C" fn start_heap() {
        // SAFETY: the block is `malloc`'s.
        unsafe { free(black_box(malloc(1))) };
    }
    start_heap
};
