//! Profiles in the program's own memory.

use core::ffi::c_int;

use profmill_layout::Flags;

use super::status;
use crate::bytes::after;
use crate::counts::Counts;
use crate::error::{Error, Result};
use crate::file::{NewProfile, Profile};
use crate::module::Module;
use crate::run::Run;
use crate::session;
use crate::values::addresses::{self, Addresses};
use crate::values::{blocks, live};

fn size() -> Result<usize> {
    let module = Module::own()?;
    let values = &blocks::encode_new(module, &[])?;
    let new =
        NewProfile { module, counts: Counts::default(), values, continuous: false, series: None };
    Ok(new.place(0)?.values.end)
}

/// # Safety
/// `start` is null, or `size` bytes at it stay readable and unchanged for `'a`.
unsafe fn parse<'a>(start: *const u8, size: u64) -> Result<(&'static Module, Profile, &'a [u8])> {
    if start.is_null() {
        return Err(Error::INCOMPATIBLE);
    }
    // SAFETY: the caller vouches for the bytes.
    let bytes = unsafe { core::slice::from_raw_parts(start, size as usize) };
    let module = Module::own()?;
    let profile = Profile::parse_without_values(module, bytes, 0).ok_or(Error::INCOMPATIBLE)?;
    Ok((module, profile, bytes))
}

fn merge((module, profile, bytes): (&Module, Profile, &[u8])) -> Result {
    if module.shape.flags.has(Flags::TEMPORAL) {
        return Err(Error::INCOMPATIBLE);
    }
    let mut values = blocks::decode(module, after(bytes, profile.values.start))?;
    addresses::translate(module, &mut values, profile.addresses(bytes), Addresses::live(module))?;
    profile.counts(bytes).add_to_live(module);
    for entry in values.iter() {
        let record = module.record(entry.record);
        // SAFETY: `decode` takes records and sites from the module, not from the buffer.
        unsafe { live::observe_many(entry.value, record.as_ptr(), entry.site as u32, entry.count) };
    }
    Ok(())
}

define! {
    fn get_size_for_buffer() -> u64 {
        size().unwrap_or(0) as u64
    }

    fn write_buffer(buffer: *mut u8) -> c_int {
        let mut copy = |offset, bytes: &[u8]| {
            // SAFETY: the header asks for `size()` bytes, and this is the profile that it measured.
            unsafe { buffer.add(offset).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            Ok(())
        };
        status(session::with(|session| {
            let module = Module::own()?;
            let run = Run { module, counts: Counts::live(module), values: &[] };
            run.stream(None, &mut session.scratch, &mut copy)
        }))
    }

    fn check_compatibility(buffer: *const u8, size: u64) -> c_int {
        // SAFETY: the header asks for `size` readable bytes.
        unsafe { parse(buffer, size) }.is_err().into()
    }

    fn merge_from_buffer(buffer: *const u8, size: u64) -> c_int {
        // SAFETY: the header asks for `size` readable bytes.
        let parsed = unsafe { parse(buffer, size) };
        session::with(|_| parsed.and_then(merge)).is_err().into()
    }
}
