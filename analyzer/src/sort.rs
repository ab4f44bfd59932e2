use std::cmp::Ordering;

use rayon::prelude::*;

use crate::profile::Function;

/// Sorts by name, and namesakes by `tie`.
pub(crate) fn sort_by_name(
    functions: &mut Vec<Function>,
    tie: impl Fn(&Function, &Function) -> Ordering + Sync,
) {
    functions.par_sort_unstable_by(|a, b| a.name.cmp(&b.name).then_with(|| tie(a, b)));
}
