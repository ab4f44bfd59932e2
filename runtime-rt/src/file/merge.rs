//! Adds a run to a profile that is already in a file.
//!
//! The records stay as they are. The *tail*, from the counters on, takes turns between two places,
//! and the header's padding before the counters says which one is real:
//!
//! ```text
//! header records | tail                     The next tail goes after it, behind a filler.
//! header records | padding       | tail     The next goes into the padding. This is cut or zeroed.
//! ```
//!
//! Without value data, all after the counts is constant. Then only the counts take turns, and the
//! file keeps its size:
//!
//! ```text
//! header records | padding | counts  | names
//! header records | counts  | padding | names
//! ```

use core::ops::Range;

use super::filler::{Filler, LID};
use super::locked::Locked;
use super::profile::Profile;
use super::survey::Found;
use super::writer::{Output, Scratch, Writer};
use super::{PAGE, within_one_page};
use crate::bytes::{first_nonzero, part, round_up};
use crate::counts::{Combine, Counts};
use crate::error::Result;
use crate::module::Module;
use crate::sys;
use crate::values::blocks::Encoded;

/// Zeroing this much costs less than shortening the file, only for the next run to extend it.
const LARGEST_SPARE: usize = 16 * PAGE;

/// Adds `counts`, and changes the value data to `values`. Returns false, having changed
/// nothing, if the next profile in the file leaves no room.
#[inline(never)]
pub fn merge(
    file: &mut Locked,
    found: Found,
    module: &Module,
    counts: Counts,
    values: &Encoded,
    scratch: &mut Scratch,
) -> Result<bool> {
    let Found { profile, bytes } = found;
    let tail = Tail { profile: &profile, old: &bytes, module, counts, values };
    let filler = Filler { version: profile.version, flags: module.shape.flags };
    let (first, old_end, size) = (profile.earliest_tail(), profile.values.end, tail.size());
    let next_profile = first_nonzero(&bytes, old_end);
    let fits = |end: usize| next_profile.is_none_or(|next| end <= next);

    let end_in_place = profile.tail + size;
    if within_one_page(profile.tail, end_in_place) && fits(end_in_place) {
        sys::check_size_limit(end_in_place)?;
        tail.write(profile.tail, true, scratch, &mut |offset, bytes| file.write(offset, bytes))?;
        return Ok(true);
    }

    let last = profile.names.start - tail.counts_size();
    // Version 8 has no padding after its bitmaps.
    if values.size == 0 && profile.version.bitmaps && first + tail.counts_size() <= last {
        let start = if profile.tail == last { first } else { last };
        let mut changes = |offset, new: &[u8]| write_changes(file, offset, new, &bytes);
        tail.write(start, false, scratch, &mut changes)?;
        return tail.commit(file, start, profile.names.start).map(|()| true);
    }

    let (result, spare);
    let names_after = |start| profile.names.start - profile.tail + start;
    if Filler::align(first + size) + LID <= profile.tail {
        let lid = Filler::align(first + size);
        // Most of the padding still holds the tail before last, so few pages change.
        let mut changes = |offset, new: &[u8]| write_changes(file, offset, new, &bytes);
        tail.write(first, true, scratch, &mut changes)?;
        changes(first + size, part(&[0; LID], 0..lid - first - size))?;
        filler.cover(file, lid..old_end)?;
        tail.commit(file, first, names_after(first))?;
        (result, spare) = (Ok(true), first + size..old_end);
    } else {
        let lid = Filler::align(old_end);
        let (start, end) = (lid + LID, lid + LID + size);
        if !fits(end) {
            return Ok(false);
        }
        let moved = filler
            .cover(file, lid..end)
            .and_then(|()| tail.write(start, true, scratch, &mut |at, bytes| file.write(at, bytes)))
            .and_then(|()| tail.commit(file, start, names_after(start)));
        let Err(error) = moved else { return Ok(true) };
        (result, spare) = (Err(error), old_end..end);
    }
    drop(bytes);
    // If this fails, the filler stays, and the file is no less valid.
    let cut = next_profile.is_none() && (result.is_err() || spare.len() > LARGEST_SPARE);
    _ = if cut { file.set_len(spare.start) } else { wipe(file, spare, scratch) };
    result
}

/// Writes the pages of `new` that differ from the file's `old` contents.
fn write_changes(file: &mut Locked, offset: usize, new: &[u8], old: &[u8]) -> Result {
    let (mut changed_from, mut page) = (0, 0);
    while changed_from < new.len() {
        let next = new.len().min(page + PAGE);
        // Past the end, both are empty.
        if part(new, page..next) == part(old, offset + page..offset + next) {
            file.write(offset + changed_from, part(new, changed_from..page))?;
            changed_from = next;
        }
        page = next;
    }
    Ok(())
}

/// Zeroes the filler in `spare`: what it hides, and only then its lid.
fn wipe(file: &mut Locked, spare: Range<usize>, scratch: &mut Scratch) -> Result {
    let lid = Filler::align(spare.start);
    let mut output = |offset, bytes: &[u8]| file.write(offset, bytes);
    let mut writer = Writer::new(lid + LID, scratch, &mut output);
    writer.fill_to(spare.end, 0)?;
    writer.flush()?;
    file.write(lid, &[0; LID])
}

/// A profile's tail with a run added.
struct Tail<'a> {
    profile: &'a Profile,
    old: &'a [u8],
    module: &'a Module,
    counts: Counts<'a>,
    values: &'a Encoded,
}

impl Tail<'_> {
    fn size(&self) -> usize {
        self.profile.values.start - self.profile.tail + self.values.size
    }

    fn counts_size(&self) -> usize {
        round_up(self.profile.bitmap.end - self.profile.tail, 8)
    }

    /// The one write that makes a run count: from now on, the counts are those at `start`.
    fn commit(&self, file: &mut Locked, start: usize, names: usize) -> Result {
        let header = self.profile.header(self.module, start, names);
        sys::check_size_limit(self.profile.records.start)?;
        file.write(self.profile.start, part(&header, 0..self.profile.version.header_size()))
    }

    /// Writes the counts at `start`, and if `whole` all that follows them.
    fn write(&self, start: usize, whole: bool, scratch: &mut Scratch, output: Output) -> Result {
        let Profile { tail, counters, bitmap, values, .. } = self.profile;
        let (old, new) = (self.profile.counts(self.old), self.counts);
        let mut writer = Writer::new(start, scratch, output);
        writer.bytes(part(self.old, *tail..counters.start))?;
        writer.combined(old.counters, new.counters, Combine::counters(self.module.shape.flags))?;
        writer.bytes(part(self.old, counters.end..bitmap.start))?;
        writer.combined(old.bitmap, new.bitmap, Combine::bitmap(self.module))?;
        if whole {
            writer.bytes(part(self.old, bitmap.end..values.start))?;
            self.values.pieces(part(self.old, values.clone()), &mut |piece| writer.bytes(piece))?;
        }
        writer.flush()
    }
}
