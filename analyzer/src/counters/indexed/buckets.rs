//! Orders names as LLVM's on-disk hash table does, so that the files are the same bytes.
//!
//! LLVM inserts the names in sorted order, each at the front of its chain, and doubles the
//! table when it is three quarters full. Doubling walks each chain and again inserts at the
//! front, which reverses it. So the growth has to be replayed, but it needs no chains: a list
//! of all the names in which each chain is a subsequence does as well.

use std::collections::VecDeque;

const FIRST_SIZE: usize = 64;

/// The number of buckets, and the indices of `hashes` in the order in which they are written.
pub(super) fn arrange(hashes: &[u64]) -> (usize, Vec<u32>) {
    let mut order = VecDeque::with_capacity(hashes.len());
    let mut size = FIRST_SIZE;
    for index in 0..hashes.len() {
        if 4 * (index + 1) >= 3 * size {
            size *= 2;
            order.make_contiguous().reverse();
        }
        order.push_front(index as u32);
    }
    let mut order = Vec::from(order);
    let sort_by_bucket = |order: &mut Vec<u32>, size: usize| {
        let bucket = |index: u32| hashes[index as usize] as usize & (size - 1);
        // Counting sort: each name goes to the next free place of its bucket.
        let mut next = vec![0u32; size];
        order.iter().for_each(|&index| next[bucket(index)] += 1);
        next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for index in order.clone() {
            order[next[bucket(index)] as usize] = index;
            next[bucket(index)] += 1;
        }
    };
    let final_size =
        if hashes.len() <= 2 { 1 } else { (4 * hashes.len() / 3 + 1).next_power_of_two() };
    if final_size != size {
        // Shrinking joins chains, so here the order of the old buckets matters too.
        sort_by_bucket(&mut order, size);
        order.reverse();
    }
    sort_by_bucket(&mut order, final_size);
    (final_size, order)
}
