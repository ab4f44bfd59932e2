//! The loops that touch every byte of every input, compiled for each vector width
//! and chosen at run time.

use std::ops::Range;

use multiversion::multiversion;

/// Whether `a` and `b` are equal wherever `mask`, repeated end to end, has bits set.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
pub(crate) fn equal_under_mask(a: &[u8], b: &[u8], mask: &[u8]) -> bool {
    let mut difference = 0;
    for (a, b) in a.chunks(mask.len()).zip(b.chunks(mask.len())) {
        #[cfg(target_feature = "simd128")]
        let (a, b, mask) = wasm::compare_whole_vectors(a, b, mask, &mut difference);
        for ((a, b), mask) in a.iter().zip(b).zip(mask) {
            difference |= (a ^ b) & mask;
        }
    }
    a.len() == b.len() && difference == 0
}

/// How many eight-byte words `a` and `b` start with in common.
#[inline]
pub(crate) fn equal_words(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0);
    words.take_while(|(a, b)| u64::from_ne_bytes(**a) == u64::from_ne_bytes(**b)).count()
}

/// What one pass over little-endian counters finds.
pub(crate) struct Scan {
    /// Their wrapping sum.
    pub sum: u64,
    /// Every bit that is set in any of them.
    pub bits: u64,
    /// The stretches outside which all are zero. A run leaves most of a large program unrun.
    pub busy: Vec<Range<usize>>,
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
pub(crate) fn scan(counters: &[[u8; 8]]) -> Scan {
    const BLOCK: usize = 256;
    let mut scan = Scan { sum: 0, bits: 0, busy: Vec::new() };
    for (start, block) in (0..).step_by(BLOCK).zip(counters.chunks(BLOCK)) {
        // A plain loop: an iterator's `fold` is not always inlined, and then has narrow vectors.
        let mut bits = 0;
        for &counter in block {
            bits |= u64::from_le_bytes(counter);
            scan.sum = scan.sum.wrapping_add(u64::from_le_bytes(counter));
        }
        if bits != 0 {
            scan.bits |= bits;
            scan.busy.push(start..start + block.len());
        }
    }
    scan
}

/// Adds `weight` times each little-endian counter to its sum, saturating.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
pub(crate) fn add(sums: &mut [u64], counters: &[[u8; 8]], weight: u64) {
    // Saturating multiplication has no vector form, so the usual weight has its own loop.
    if weight == 1 {
        for (sum, &counter) in sums.iter_mut().zip(counters) {
            *sum = sum.saturating_add(u64::from_le_bytes(counter));
        }
    } else {
        for (sum, &counter) in sums.iter_mut().zip(counters) {
            *sum = sum.saturating_add(u64::from_le_bytes(counter).saturating_mul(weight));
        }
    }
}

/// Starts to load the first few cache lines of `items`, which will soon be read.
#[inline]
pub(crate) fn prefetch<T>(items: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of_val(items).min(256)).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has SSE, and a prefetch reads nothing.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(items.as_ptr().cast::<i8>().wrapping_add(offset)) };
    }
    _ = items;
}

/// The wasm module is built for size, so the compiler vectorizes none of its loops.
#[cfg(target_feature = "simd128")]
mod wasm {
    use std::arch::wasm32::*;

    /// Sets `difference` if the leading vectors differ under `mask`, and returns what is left.
    pub fn compare_whole_vectors<'a>(
        a: &'a [u8],
        b: &'a [u8],
        mask: &'a [u8],
        difference: &mut u8,
    ) -> (&'a [u8], &'a [u8], &'a [u8]) {
        let vectors = |bytes: &'a [u8]| {
            // SAFETY: each chunk is 16 bytes, and this load needs no alignment.
            bytes
                .as_chunks::<16>()
                .0
                .iter()
                .map(|chunk| unsafe { v128_load(chunk.as_ptr().cast()) })
        };
        let mut bits = u8x16_splat(0);
        for ((a, b), mask) in vectors(a).zip(vectors(b)).zip(vectors(mask)) {
            bits = v128_or(bits, v128_and(v128_xor(a, b), mask));
        }
        *difference |= u8::from(v128_any_true(bits));
        let done = a.len().min(b.len()) / 16 * 16;
        (&a[done..], &b[done..], &mask[done..])
    }
}
