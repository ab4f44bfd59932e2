//! Compilers find a record by its name's MD5, which is also the only checksum that the name has.

use std::hash::BuildHasher;
use std::sync::RwLock;

use foldhash::HashSet;
use foldhash::fast::RandomState;

use super::IndexedRecord;
use crate::error::{Result, bail};
use crate::symbols::md5_lanes::md5_of_each;
use crate::symbols::name::Name;

/// A quick hash of each name and key that were found to fit. An MD5 takes ten times as long, and
/// the inputs of a merge have mostly the same names.
#[derive(Default)]
pub(crate) struct CheckedKeys {
    checked: RwLock<HashSet<u64>>,
    hasher: RandomState,
}

impl CheckedKeys {
    #[inline]
    pub fn digest(&self, record: &IndexedRecord) -> u64 {
        self.hasher.hash_one((record.name_md5, record.name))
    }

    /// Refuses `records`, which have these `digests`, if one is not stored under the MD5 of its name.
    pub fn check(&self, records: &[IndexedRecord], digests: Vec<u64>) -> Result<()> {
        let checked = self.checked.read().expect("another thread panicked");
        // Profiles of one program have the same names, so one digest of them all saves checking each.
        let of_all = self.hasher.hash_one(&digests);
        if checked.contains(&of_all) {
            return Ok(());
        }
        let new = records.iter().zip(&digests).filter(|(_, digest)| !checked.contains(digest));
        let (names, keys): (Vec<_>, Vec<_>) =
            new.map(|(record, _)| (record.name, record.name_md5)).unzip();
        drop(checked);
        if let Some(index) = md5_of_each(&names).iter().zip(keys).position(|(&md5, key)| md5 != key)
        {
            let name = Name::new(names[index].to_vec());
            bail!(
                Damaged,
                "damaged: the name {name:.200} does not have the hash that it is stored under"
            );
        }
        self.checked
            .write()
            .expect("another thread panicked")
            .extend(digests.into_iter().chain([of_all]));
        Ok(())
    }
}
