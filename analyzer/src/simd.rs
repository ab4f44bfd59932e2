//! The loops that touch every byte of every input, compiled for each vector width
//! and chosen at run time.

use multiversion::multiversion;

/// Whether `a` and `b` are equal wherever `mask`, repeated end to end, has bits set.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
pub(crate) fn equal_under_mask(a: &[u8], b: &[u8], mask: &[u8]) -> bool {
    let mut difference = 0;
    for (a, b) in a.chunks(mask.len()).zip(b.chunks(mask.len())) {
        for ((a, b), mask) in a.iter().zip(b).zip(mask) {
            difference |= (a ^ b) & mask;
        }
    }
    a.len() == b.len() && difference == 0
}

/// The wrapping sum of little-endian counters, and every bit that is set in any of them.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
pub(crate) fn sum_and_bits(counters: &[[u8; 8]]) -> (u64, u64) {
    let (mut sum, mut bits) = (0u64, 0);
    for &counter in counters {
        let count = u64::from_le_bytes(counter);
        sum = sum.wrapping_add(count);
        bits |= count;
    }
    (sum, bits)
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
