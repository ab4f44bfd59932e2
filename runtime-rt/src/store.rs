//! Adds a run to a file.

use profmill_layout::Flags;

use crate::buffer::Buffer;
use crate::bytes::part;
use crate::error::Result;
use crate::file::{self, Locked, Scope, Scratch};
use crate::run::Run;
use crate::values::addresses::{self, Addresses};
use crate::values::blocks::{self, Encoded};
use crate::{counts, series};

impl Run<'_> {
    /// Adds to a profile in `scope`, or else appends one. Returns where that profile starts.
    pub fn store(
        &self,
        file: &mut Locked,
        scope: Option<Scope>,
        leave_room: bool,
        scratch: &mut Scratch,
    ) -> Result<usize> {
        let module = self.module;
        if let Some(scope) = scope
            && let Some(start) = self.merge(file, scope, scratch)?
        {
            return Ok(start);
        }
        let values = match scope {
            Some(_) => self.encode_values(&[], Addresses::live(module))?.blocks,
            None => blocks::encode_new(module, self.values)?,
        };
        let new = self.profile(Some(series::fresh()), &values);
        Ok(file::append(file, &new, leave_room, scratch)?.start)
    }

    fn merge(
        &self,
        file: &mut Locked,
        scope: Scope,
        scratch: &mut Scratch,
    ) -> Result<Option<usize>> {
        let (module, mut counts) = (self.module, self.counts);
        let temporal = module.shape.flags.has(Flags::TEMPORAL);
        // Without records, timestamps cannot be told from counts.
        let possible = !(temporal && module.records.is_empty());
        let found = file::survey(file, module, scope, &|_, old| possible && !old.is_continuous())?;
        let Some(found) = found else { return Ok(None) };
        let (old, bytes) = (&found.profile, &*found.bytes);
        let mut counters;
        if temporal {
            counters = Buffer::copy_of(counts.counters)?;
            counts::keep_first_timestamps(module, old.counts(bytes).counters, &mut counters);
            counts.counters = &counters;
        }
        let values = self.encode_values(part(bytes, old.values.clone()), old.addresses(bytes))?;
        let start = old.start;
        Ok(file::merge(file, found, module, counts, &values, scratch)?.then_some(start))
    }

    /// Adds this run's values to `old`, which has the given `addresses`.
    fn encode_values(&self, old: &[u8], addresses: Addresses) -> Result<Encoded> {
        let mut entries = Buffer::copy_of(self.values)?;
        addresses::translate(self.module, &mut entries, Addresses::live(self.module), addresses)?;
        blocks::encode(self.module, old, &entries)
    }
}
