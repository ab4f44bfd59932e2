//! `%c`: the counters live in the file's own pages, so no ending can lose them.
//!
//! Each process has a profile to itself. Increments are not atomic, and coverage is worked out by
//! subtraction, which goes wrong if two processes return from one counted call. A process may take
//! over a profile that no running one has marked.

use profmill_layout::Flags;

use crate::buffer::Buffer;
use crate::bytes;
use crate::counts::{self, Combine, Counts};
use crate::error::{Error, Result};
use crate::file::{self, Locked, NewProfile, Profile, Scope, Scratch};
use crate::module::Module;
use crate::values::blocks;
use crate::{series, sys};

/// A copy of the counters and the bitmaps. Either is empty if nothing in it has run.
pub struct Snapshot {
    counters: Buffer<u8>,
    bitmap: Buffer<u8>,
}

impl Snapshot {
    pub const fn empty() -> Self {
        Self { counters: Buffer::new(), bitmap: Buffer::new() }
    }

    pub fn of(module: &Module, counts: Counts) -> Result<Self> {
        let copy = |bytes, combine: Combine| match combine.is_neutral(bytes) {
            true => Ok(Buffer::new()),
            false => Buffer::copy_of(bytes),
        };
        let counters = copy(counts.counters, Combine::counters(module.shape.flags))?;
        Ok(Self { counters, bitmap: copy(counts.bitmap, Combine::Or)? })
    }

    /// Copies the running program's counts. Frees nothing, since another thread may be forking.
    pub fn refresh(&mut self, module: &Module) -> Result {
        let Counts { counters, bitmap } = Counts::live(module);
        for (copy, live) in [(&mut self.counters, counters), (&mut self.bitmap, bitmap)] {
            copy.resize(live.len(), 0)?;
            bytes::put(copy, 0, live);
        }
        Ok(())
    }

    /// Takes out the counts of `earlier`. Bits and single bytes can be written any number of times.
    pub fn subtract(&mut self, module: &Module, earlier: &Self) {
        if Combine::counters(module.shape.flags) == Combine::Add {
            counts::zip_words(&mut self.counters, &earlier.counters, u64::saturating_sub);
        }
    }

    /// Makes the running program's counts these.
    pub fn restore(&self, module: &Module) {
        counts::restore(module, &self.counters, &self.bitmap);
    }
}

/// Fails if the counts cannot be moved into a file.
pub fn check_possible(module: &Module) -> Result {
    let [counters, bitmap] = sys::count_sections();
    let possible = counters.can_move() && (module.shape.bitmap_size == 0 || bitmap.can_move());
    possible.then_some(()).ok_or(Error::CANNOT_MAP)
}

/// Moves the counts into `file`, where they go on from `so_far`. They may join those of
/// earlier runs in `scope`, which are returned.
pub fn map(
    file: &mut Locked,
    module: &Module,
    scope: Option<Scope>,
    mut so_far: Snapshot,
    again: bool,
    scratch: &mut Scratch,
) -> Result<Snapshot> {
    let idle = |file: &Locked, profile: &Profile| {
        profile.is_continuous()
            && profile.tail & (sys::page_size() - 1) == 0
            && !file.is_marked(profile.start..profile.start + 1)
    };
    let found = match scope {
        Some(scope) => file::survey(file, module, scope, &idle)?,
        None => None,
    };
    let (profile, earlier) = match found {
        Some(found) => {
            let earlier = Snapshot::of(module, found.profile.counts(&found.bytes))?;
            (found.profile, earlier)
        }
        None => {
            let values = &blocks::encode_new(module, &[], None)?;
            let (counts, series) = (Counts::default(), Some(series::fresh()));
            let new = NewProfile { module, counts, values, continuous: true, series };
            (file::append(file, &new, false, scratch)?, Snapshot::empty())
        }
    };
    file.mark(profile.start);
    let [counters, bitmap] = sys::count_sections();
    let mapped_counters = file.share(profile.counters)?;
    // Bitmaps go first: if the counters then fail to move, all is written at exit, and writing a
    // bit twice does no harm.
    if !profile.bitmap.is_empty() {
        bitmap.move_to(file.share(profile.bitmap)?, again)?;
        Counts { counters: &[], bitmap: &so_far.bitmap }.add_to_live(module);
    }
    counters.move_to(mapped_counters, again)?;
    if module.shape.flags.has(Flags::TEMPORAL) {
        counts::keep_first_timestamps(module, &earlier.counters, &mut so_far.counters);
    }
    Counts { counters: &so_far.counters, bitmap: &[] }.add_to_live(module);
    Ok(earlier)
}
