//! Puts trees in order without recursion.

use profmill_layout::times::NO_PARENT;

/// The indices of `parents`, each before all that are below it, and siblings by rising `rank`.
pub(super) fn preorder<K: Ord>(parents: &[u32], rank: impl Fn(u32) -> K) -> Vec<u32> {
    // The children of node N are `children[starts[N + 1]..starts[N + 2]]`, and the roots lead.
    let group = |parent: u32| parent.wrapping_add(1) as usize;
    let mut starts = vec![0u32; parents.len() + 2];
    parents.iter().for_each(|&parent| starts[group(parent)] += 1);
    for index in 1..starts.len() {
        starts[index] += starts[index - 1];
    }
    let mut children = vec![0; parents.len()];
    for (&parent, node) in parents.iter().zip(0..) {
        starts[group(parent)] -= 1;
        children[starts[group(parent)] as usize] = node;
    }

    let (mut order, mut waiting) = (Vec::with_capacity(parents.len()), Vec::new());
    let mut parent = NO_PARENT;
    loop {
        let siblings = starts[group(parent)] as usize..starts[group(parent) + 1] as usize;
        let siblings = &mut children[siblings];
        siblings.sort_unstable_by_key(|&node| rank(node));
        waiting.extend(siblings.iter().rev());
        let Some(next) = waiting.pop() else { return order };
        order.push(next);
        parent = next;
    }
}

/// Where each index is in `order`.
pub(super) fn places(order: &[u32]) -> Vec<u32> {
    let mut places = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(&index, place)| places[index as usize] = place);
    places
}

/// What `table` makes of `parent`, which may be [`NO_PARENT`].
pub(super) fn translate(table: &[u32], parent: u32) -> u32 {
    table.get(parent as usize).copied().unwrap_or(NO_PARENT)
}
