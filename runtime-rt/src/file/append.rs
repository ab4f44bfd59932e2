//! Adds a whole profile to the end of a file.

use super::filler::{Filler, LID};
use super::locked::Locked;
use super::profile::{NewProfile, Profile};
use super::within_one_page;
use super::writer::Scratch;
use crate::bytes::{self, after};
use crate::error::Result;
use crate::sys;

/// With `leave_room`, zeros follow the profile, so that it can be merged into even when other
/// profiles have been appended since.
pub fn append(
    file: &mut Locked,
    new: &NewProfile,
    leave_room: bool,
    scratch: &mut Scratch,
) -> Result<Profile> {
    let old_len = file.len();
    let place = new.place(Filler::align(old_len))?;
    if let Err(error) = write(file, new, &place, scratch) {
        _ = file.set_len(old_len);
        return Err(error);
    }
    if leave_room {
        // A tail that has grown may need a third copy before it fits the gap again.
        _ = file.extend_to(place.values.end + 3 * (place.values.end - place.tail + 2 * LID));
    }
    Ok(place)
}

#[inline(never)]
fn write(file: &mut Locked, new: &NewProfile, place: &Profile, scratch: &mut Scratch) -> Result {
    let (start, end) = (place.start, place.values.end);
    if within_one_page(start, end) {
        sys::check_size_limit(end)?;
        return new.write(place, scratch, &mut |offset, bytes| file.write(offset, bytes));
    }
    Filler { version: place.version, flags: new.module.shape.flags }.cover(file, start..end)?;
    let mut lid = [0; LID];
    new.write(place, scratch, &mut |offset, bytes| {
        let held_back = (start + LID).saturating_sub(offset).min(bytes.len());
        bytes::put(&mut lid, offset - start, bytes::part(bytes, 0..held_back));
        file.write(offset + held_back, after(bytes, held_back))
    })?;
    file.write(start, &lid)
}
