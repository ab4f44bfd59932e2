//! A small set of tests that covers as much as all of them. The smallest is too hard to find, so
//! this takes the test that adds most until none adds anything, and then drops any that the later
//! ones made needless.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::hash_map::Entry;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::column::Counts;
use super::model::{RecordedFunction, Test, TestRecord};
use crate::coverage::shape::Goal;
use crate::error::Result;

#[derive(PartialEq, Eq, Hash)]
enum Reached<'a> {
    Code(Goal<'a>),
    /// A function's index, and a bit of its MC/DC bitmap.
    TestVector(usize, usize),
}

impl TestRecord {
    /// Some tests that cover every region, branch and MC/DC test vector that all do, on the lines
    /// that `is_counted` wants of each file. None is needless. The one that covers most is first.
    ///
    /// # Errors
    ///
    /// If a function's mapping is damaged.
    pub fn minimize(&self, is_counted: impl Fn(&[u8], u32) -> bool) -> Result<Vec<&Test>> {
        let mut all: IndexSet<Reached, RandomState> = IndexSet::default();
        let mut sets: Vec<Vec<u32>> = vec![Vec::new(); self.tests().len()];
        for (index, RecordedFunction { shape, column, .. }) in self.functions.iter().enumerate() {
            let mut seen: HashMap<&[u8], Vec<u32>> = HashMap::default();
            for (test, counts) in column.entries() {
                if let Entry::Vacant(place) = seen.entry(counts) {
                    let Counts { counters, bitmap } = Counts::read(counts);
                    let code = shape.goals(&counters, &is_counted)?;
                    let bits = 0..if code.is_empty() { 0 } else { bitmap.len() * 8 };
                    let vectors = bits.filter(|bit| bitmap[bit / 8] >> (bit % 8) & 1 == 1);
                    let vectors = vectors.map(|bit| Reached::TestVector(index, bit));
                    let covered = code.into_iter().map(Reached::Code).chain(vectors);
                    place.insert(covered.map(|it| all.insert_full(it).0 as u32).collect());
                }
                sets[test as usize].extend(&seen[counts]);
            }
        }
        for set in &mut sets {
            set.sort_unstable();
            set.dedup();
        }
        Ok(cover(&sets, all.len()).into_iter().map(|test| &self.tests()[test]).collect())
    }
}

/// The indices of some `sets` that have between them all that any has. Members are below `limit`.
fn cover(sets: &[Vec<u32>], limit: usize) -> Vec<usize> {
    let mut times = vec![0_u32; limit];
    let mut chosen = Vec::new();
    // What a set adds only falls, so the first one is the best if its figure is still right.
    let mut queue: BinaryHeap<_> = sets.iter().map(Vec::len).zip((0..).map(Reverse)).collect();
    while let Some((promised @ 1.., Reverse(index))) = queue.pop() {
        let set: &Vec<u32> = &sets[index];
        let gain = set.iter().filter(|&&member| times[member as usize] == 0).count();
        if gain == promised {
            set.iter().for_each(|&member| times[member as usize] += 1);
            chosen.push(index);
        } else {
            queue.push((gain, Reverse(index)));
        }
    }
    chosen.retain(|&index| {
        let is_needed = sets[index].iter().any(|&member| times[member as usize] == 1);
        if !is_needed {
            sets[index].iter().for_each(|&member| times[member as usize] -= 1);
        }
        is_needed
    });
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_set_goes_if_the_others_make_it_needless() {
        let sets = [vec![0, 1, 2, 3], vec![0, 1, 4], vec![2, 3, 5], vec![4], vec![]];
        assert_eq!(cover(&sets, 6), [1, 2]);
    }
}
