//! Adding what two records of one function have besides counters.
//!
//! Where the two differ in size, the larger is kept. Unlike "the first wins", that gives one
//! result for any order and grouping of the inputs.

use std::cmp::Ordering;

use crate::account::fate::Conflict;
use crate::counters::profile::Extras;

pub(super) fn scale_extras(extras: &mut Extras, weight: u64) {
    extras.sites.iter_mut().for_each(|sites| sites.scale(weight));
    for block in &mut extras.uniform {
        block.whole_wave = block.whole_wave.saturating_mul(weight);
        block.all = block.all.saturating_mul(weight);
    }
}

pub(super) fn add_extras(sum: &mut Extras, other: Extras, mut conflict: impl FnMut(Conflict)) {
    if !add_or_keep_larger(&mut sum.bitmap, other.bitmap, Vec::len, |sum, other| {
        sum.iter_mut().zip(other).for_each(|(sum, byte)| *sum |= byte);
    }) {
        conflict(Conflict::Bitmap);
    }
    for (sum, other) in sum.sites.iter_mut().zip(other.sites) {
        if !add_or_keep_larger(
            sum,
            other,
            |sites| sites.count as usize,
            |sum, other| sum.add(other),
        ) {
            conflict(Conflict::ValueSites);
        }
    }
    add_or_keep_larger(&mut sum.uniform, other.uniform, Vec::len, |sum, other| {
        for (sum, block) in sum.iter_mut().zip(other) {
            sum.whole_wave = sum.whole_wave.saturating_add(block.whole_wave);
            sum.all = sum.all.saturating_add(block.all);
        }
    });
    add_or_keep_larger(&mut sum.uniform_bits, other.uniform_bits, Vec::len, |sum, other| {
        sum.iter_mut().zip(other).for_each(|(sum, byte)| *sum &= byte);
    });
}

/// Returns whether nothing was left out.
fn add_or_keep_larger<T>(
    sum: &mut T,
    other: T,
    size: fn(&T) -> usize,
    add: impl FnOnce(&mut T, T),
) -> bool {
    let (sum_size, other_size) = (size(sum), size(&other));
    match sum_size.cmp(&other_size) {
        Ordering::Equal if sum_size > 0 => add(sum, other),
        Ordering::Less => *sum = other,
        _ => {}
    }
    sum_size == other_size || sum_size.min(other_size) == 0
}
