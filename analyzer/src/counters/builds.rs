//! Which builds a profile has counts of.

use std::sync::Arc;

use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_128;

use crate::account::kind::CounterKind;
use crate::binary::build_id::BuildId;
use crate::binary::device::Device;

/// Those of a profile with these binary IDs. Each function is its name's MD5, its hash and its
/// number of counters.
pub(super) fn builds_of(
    ids: &[BuildId],
    kind: CounterKind,
    functions: impl Iterator<Item = [u64; 3]>,
) -> Vec<BuildId> {
    let mut builds =
        ids.iter().filter(|id| Device::marked_by(id).is_none()).unique().cloned().collect_vec();
    if builds.is_empty() {
        builds.push(fingerprint(kind, functions));
    }
    let device = kind.device().map(|device| Arc::from(device.slug()));
    builds.into_iter().map(|build| build.on_device(device.clone())).collect()
}

/// Stands in for a binary ID where the linker made none. The order of the functions does not
/// matter, so a raw profile and its full merge have the same fingerprint.
fn fingerprint(kind: CounterKind, functions: impl Iterator<Item = [u64; 3]>) -> BuildId {
    let hash = |words: [u64; 3]| xxh3_128(words.map(u64::to_le_bytes).as_flattened());
    let kind = kind.flags().version_word(0);
    let sum = functions.map(hash).fold(hash([kind, 0, 0]), u128::wrapping_add);
    BuildId::new(&sum.to_be_bytes())
}
