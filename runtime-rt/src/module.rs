//! The parts of a profile that are the same in every run of a module.

use core::sync::atomic::{AtomicU32, Ordering};

use profmill_layout::RawVersion;

use crate::error::{Error, Result};
use crate::hash::{mix, mix_bytes};
use crate::inference::Shape;
use crate::values::Sites;
use crate::{bytes, sys};

pub const VTABLE_RECORD_SIZE: usize = bytes::WIDTH.vtable_record_size();

/// `PROFMILL_RAW_VERSION`, or zero.
pub static VERSION_HINT: AtomicU32 = AtomicU32::new(0);

pub struct Module {
    pub shape: Shape,
    pub build_id: &'static [u8],
    pub records: &'static [u8],
    pub names: &'static [u8],
    pub vtables: &'static [u8],
    pub vtable_names: &'static [u8],
    pub counters_delta: u64,
    pub bitmap_delta: u64,
    /// Bytes that the file's counter section has before the first counter.
    pub counters_lead: usize,
    pub device: Option<Device>,
}

/// What only a module of GPU code has. Wherever others have bitmaps, it has uniform counters.
#[derive(Clone, Copy)]
pub struct Device {
    /// A second binary ID, which names the architecture.
    pub id: &'static [u8],
    /// Tells one run's profiles from another's, in a header word that readers ignore.
    pub run: u32,
}

impl Module {
    /// The module that this copy of the runtime is linked into.
    ///
    /// Takes no lock, since value profiling may call it from anywhere. Threads that race each
    /// work out the same answer.
    #[cfg(not(feature = "jit"))]
    pub fn own() -> Result<&'static Self> {
        use core::ptr;
        use core::sync::atomic::AtomicPtr;

        static OWN: AtomicPtr<Result<Module>> = AtomicPtr::new(ptr::null_mut());
        let mut own = OWN.load(Ordering::Acquire);
        if own.is_null() {
            let described =
                crate::arena::keep(Self::describe(sys::sections(), sys::version_word()));
            own = ptr::from_ref(described.ok_or(Error::OUT_OF_MEMORY)?).cast_mut();
            OWN.store(own, Ordering::Release);
        }
        // SAFETY: it has been written, and is never changed or freed.
        unsafe { &*own }.as_ref().map_err(|error| *error)
    }

    /// The module that the session is at.
    #[cfg(feature = "jit")]
    pub fn own() -> Result<&'static Self> {
        crate::jit::current().map(|code| &code.module).ok_or(Error::INCOMPATIBLE)
    }

    #[inline(never)]
    pub fn describe(sections: &sys::Sections, version_word: u64) -> Result<Self> {
        let correlated = sections.records.len() == 0;
        let delta = |section: sys::Section| match correlated {
            true => 0,
            false => sys::relative_pointer(section.start.wrapping_sub(sections.records.start)),
        };
        Ok(Self {
            shape: Shape::infer(sections, version_word)?,
            build_id: sys::build_id(),
            records: sections.records.bytes(),
            names: sections.names.bytes(),
            vtables: sections.vtables.bytes(),
            vtable_names: sections.vtable_names.bytes(),
            counters_delta: delta(sections.counters),
            bitmap_delta: delta(sections.bitmap),
            counters_lead: if correlated { sys::CORRELATED_COUNTERS_LEAD } else { 0 },
            device: None,
        })
    }

    #[inline(always)]
    pub fn device(&self) -> Option<Device> {
        self.device.filter(|_| !cfg!(freestanding))
    }

    /// Cuts this module's records, or a file's copy of them, into single records.
    pub fn each<'a>(&self, mut records: &'a [u8]) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let stride = self.shape.record.stride;
        core::iter::from_fn(move || {
            let record;
            (record, records) = records.split_at_checked(stride)?;
            Some(record)
        })
    }

    /// The index and the sites of each record that has any.
    #[inline(always)]
    pub fn value_sites(&self) -> impl Iterator<Item = (usize, Sites)> {
        let mut records = if self.shape.has_value_sites { self.records } else { &[] };
        let mut next = 0;
        // Adapters would each be a call, since the runtime is optimized for size.
        core::iter::from_fn(move || {
            loop {
                let record;
                (record, records) = records.split_at_checked(self.shape.record.stride)?;
                next += 1;
                let sites = self.shape.sites(record);
                if !sites.is_empty() {
                    return Some((next - 1, sites));
                }
            }
        })
    }

    pub fn record(&self, index: usize) -> &'static [u8] {
        let stride = self.shape.record.stride;
        bytes::part(self.records, index * stride..(index + 1) * stride)
    }

    /// What `%m` stands for. Two builds never share a pool.
    pub fn signature(&self) -> u64 {
        let Shape { fingerprint, flags, counters_size, .. } = self.shape;
        let sizes = [counters_size, self.names.len(), self.vtables.len(), self.vtable_names.len()];
        let start = mix(fingerprint, flags.version_word(0));
        let start = sizes.iter().fold(start, |hash, &size| mix(hash, size as u64));
        mix_bytes(self.device().map_or(start, |device| mix_bytes(start, device.id)), self.build_id)
    }

    /// The version in which to start a new profile.
    pub fn version_to_write(&self) -> Result<&'static RawVersion> {
        let possible = self.shape.possible_versions();
        if possible.start() == possible.end() {
            return Ok(self.shape.version);
        }
        Some(VERSION_HINT.load(Ordering::Relaxed))
            .filter(|hint| possible.contains(hint))
            .or_else(|| sys::compiler_version(possible))
            .and_then(RawVersion::find)
            // Records that fit two versions mean the same in both.
            .or((!self.records.is_empty()).then_some(self.shape.version))
            .ok_or_else(|| Error::UNKNOWN_VERSION.unless_too_new())
    }
}
