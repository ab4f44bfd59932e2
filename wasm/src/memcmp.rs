//! Rust's own `memcmp` for wasm goes a byte at a time, and comparing layouts and sorting names is
//! most of a merge. The linker prefers this one.

use std::arch::wasm32::{u8x16_bitmask, u8x16_ne, v128_load};

/// # Safety
/// `a` and `b` must each point to `size` readable bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(a: *const u8, b: *const u8, size: usize) -> i32 {
    let mut index = 0;
    // SAFETY: every read ends at or before `size`, and these loads need no alignment.
    unsafe {
        while size - index >= 16 {
            let (left, right) = (v128_load(a.add(index).cast()), v128_load(b.add(index).cast()));
            let differing = u8x16_bitmask(u8x16_ne(left, right));
            if differing != 0 {
                index += differing.trailing_zeros() as usize;
                break;
            }
            index += 16;
        }
        while index < size && *a.add(index) == *b.add(index) {
            index += 1;
        }
        if index == size { 0 } else { i32::from(*a.add(index)) - i32::from(*b.add(index)) }
    }
}
