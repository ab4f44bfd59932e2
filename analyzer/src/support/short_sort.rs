//! One sort for all the lists whose order takes no time to speak of. The standard sorts are
//! compiled anew for each use, which costs the page's first load a kilobyte or more every time.

use std::cmp::Ordering;

pub(crate) trait ShortSort<T> {
    /// As `sort_by_key`.
    fn short_sort_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K);
}

impl<T> ShortSort<T> for [T] {
    fn short_sort_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        if self.len() > 1 {
            for (a, b) in swaps(self.len(), &|a, b| key(&self[a]).cmp(&key(&self[b]))) {
                self.swap(a, b);
            }
        }
    }
}

/// The swaps that put `count` items in order.
#[inline(never)]
fn swaps(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<(usize, usize)> {
    let mut sources = Vec::from_iter(0..count);
    sources.sort_by(|&a, &b| compare(a, b));
    let mut swaps = Vec::new();
    // Each cycle of the permutation is followed once, and marked as done on the way.
    for start in 0..count {
        let mut place = start;
        while sources[place] != start {
            let source = std::mem::replace(&mut sources[place], place);
            swaps.push((place, source));
            place = source;
        }
        sources[place] = place;
    }
    swaps
}

#[test]
fn it_is_the_standard_stable_sort() {
    for count in 0..60_usize {
        let mut ours = Vec::from_iter((0..count).map(|index| (index * index * 31 % 13, index)));
        let mut standard = ours.clone();
        ours.short_sort_by_key(|&(key, _)| key);
        standard.sort_by_key(|&(key, _)| key);
        assert_eq!(ours, standard);
    }
}
