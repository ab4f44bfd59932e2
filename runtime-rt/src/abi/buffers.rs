//! Profiles in the program's own memory.

use core::ffi::c_int;

use profmill_layout::Flags;

use super::status;
use crate::bytes::{self, after};
use crate::counts::Counts;
use crate::error::{Error, Result};
use crate::file::{NewProfile, Profile, Scratch};
use crate::module::Module;
use crate::session;
use crate::values::addresses::{Addresses, Translation};
use crate::values::{blocks, live};

/// All of a profile but its value data.
fn without_values(module: &Module) -> NewProfile<'_> {
    NewProfile {
        module,
        counts: Counts::live(module),
        values: &[],
        continuous: false,
        series: None,
    }
}

fn size() -> Result<usize> {
    let module = Module::own()?;
    Ok(without_values(module).place(0)?.values.start + blocks::write_empty(module, &mut []))
}

fn write(out: &mut [u8], scratch: &mut Scratch) -> Result {
    let module = Module::own()?;
    let profile = without_values(module);
    let place = profile.place(0)?;
    blocks::write_empty(module, out.get_mut(place.values.start..).unwrap_or_default());
    profile.write(&place, scratch, &mut |offset, piece| {
        bytes::put(out, offset, piece).then_some(()).ok_or(Error::SHORT_WRITE)
    })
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
    // Without a C library there is no memory for values, and nothing that writes them.
    if cfg!(any(not(freestanding), target_arch = "wasm32")) {
        merge_values(module, after(bytes, profile.values.start), profile.addresses(bytes))?;
    }
    profile.counts(bytes).add_to_live(module);
    Ok(())
}

fn merge_values(module: &Module, data: &[u8], addresses: Addresses) -> Result {
    let values = blocks::decode(module, data)?;
    let translation = Translation::of(module, &values, addresses, Addresses::live(module))?;
    for entry in values.iter() {
        let record = module.record(entry.record as usize);
        let value = translation.value_of(entry, module.shape.sites(record));
        // SAFETY: `decode` takes records and sites from the module, not from the buffer.
        unsafe { live::observe_many(value, record.as_ptr(), entry.site, entry.count) };
    }
    Ok(())
}

define! {
    fn get_size_for_buffer() -> u64 {
        size().unwrap_or(0) as u64
    }

    fn write_buffer(buffer: *mut u8) -> c_int {
        status(size().and_then(|size| {
            // SAFETY: the header asks for that many bytes.
            let out = unsafe { core::slice::from_raw_parts_mut(buffer, size) };
            session::with(|session| write(out, &mut session.scratch))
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
