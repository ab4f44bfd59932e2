//! Adds a run to a file.

use profmill_layout::Flags;

use crate::buffer::Buffer;
use crate::bytes::part;
use crate::error::Result;
use crate::file::{self, Locked, Scope, Scratch};
use crate::run::Run;
use crate::values::addresses::{Addresses, Translation};
use crate::values::blocks;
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
        // A profile that later runs will add to keeps only the addresses that they can match.
        let translation = scope.map(|_| self.translation(Addresses::live(module))).transpose()?;
        let values = blocks::encode_new(module, self.values, translation.as_ref())?;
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
        let translation = self.translation(old.addresses(bytes))?;
        let values =
            blocks::encode(module, part(bytes, old.values.clone()), self.values, &translation)?;
        let start = old.start;
        Ok(file::merge(file, found, module, counts, &values, scratch)?.then_some(start))
    }

    fn translation(&self, to: Addresses) -> Result<Translation> {
        Translation::of(self.module, self.values, Addresses::live(self.module), to)
    }
}
