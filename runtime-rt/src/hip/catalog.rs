//! All that the host can know of a code object's profile without asking a device.

use core::ffi::CStr;
use core::ops::Range;

use profmill_layout::{Flags, PointerWidth, RawVersion, RecordLayout};

use super::api::Resolved;
use super::elf::Elf;
use crate::buffer::Buffer;
use crate::bytes::{self, after, u16_at, u32_at, u64_at};
use crate::error::{Error, Result};
use crate::inference::Shape;
use crate::module::Module;
use crate::sys;

/// Starts the name of each translation unit's table: the bounds of the names, the counters, the
/// records and the uniform counters, then the address of the version word. The bounds are the
/// linker's, so all tables of one code object are equal.
pub const TABLE_PREFIX: &[u8] = b"__llvm_profile_sections_";

/// The only raw version that has such tables.
const VERSION: u32 = 11;

/// One function's counters or uniform counters.
#[derive(Clone, Copy)]
pub struct Variable {
    /// Where its name starts in [`Catalog::symbol_names`].
    name: usize,
    /// Where it starts in [`Catalog::unrun`].
    pub offset: usize,
    pub size: usize,
    /// Its address in the code object.
    pub address: usize,
    pub on_device: Option<Resolved>,
}

pub struct Catalog {
    pub shape: Shape,
    records: Buffer<u8>,
    names: Buffer<u8>,
    /// The distance from the records to the counters, and to the uniform counters.
    deltas: [u64; 2],
    /// The counters and then the uniform counters, as they are before any kernel has run.
    pub unrun: Buffer<u8>,
    pub variables: Buffer<Variable>,
    pub symbol_names: Buffer<u8>,
}

impl Variable {
    pub fn name<'a>(&self, symbol_names: &'a [u8]) -> &'a CStr {
        CStr::from_bytes_until_nul(after(symbol_names, self.name)).unwrap_or_default()
    }
}

impl Catalog {
    pub fn of(code_object: &[u8]) -> Result<Self> {
        let elf = Elf::parse(code_object).ok_or(Error::UNKNOWN_IMAGE)?;
        let table = elf.symbols(|_| true).find(|symbol| symbol.name.starts_with(TABLE_PREFIX));
        let table: [usize; 9] = elf.pointers(table.ok_or(Error::NOT_INSTRUMENTED)?.addresses.start);
        let (names, counters) = (table[0]..table[1], table[2]..table[3]);
        let (records, uniform) = (table[4]..table[5], table[6]..table[7]);
        if records.is_empty() {
            return Err(Error::NOT_INSTRUMENTED);
        }
        let read = |range: &Range<usize>| elf.bytes(range.clone()).ok_or(Error::UNKNOWN_IMAGE);
        let (number, flags) = Flags::split(u64_at(read(&(table[8]..table[8].wrapping_add(8)))?, 0));
        let version = RawVersion::find(number).filter(|_| number == VERSION);
        let version = version.ok_or(Error::UNKNOWN_DEVICE_VERSION)?;
        let layout = version.record(PointerWidth::Bits64);

        let mut copy = Buffer::copy_of(read(&records)?)?;
        let counted = tidy(&mut copy, &layout, wave_size(&elf))? * flags.counter_size();
        let mut catalog = Self {
            shape: Shape::on_device(version, flags, &copy, [counters.len(), uniform.len()]),
            records: copy,
            names: Buffer::copy_of(read(&names)?)?,
            deltas: [&counters, &uniform].map(|it| it.start.wrapping_sub(records.start) as u64),
            unrun: Buffer::new(),
            variables: Buffer::new(),
            symbol_names: Buffer::new(),
        };
        let named = catalog.add_section(&elf, &counters, read(&counters)?)?;
        catalog.add_section(&elf, &uniform, read(&uniform)?)?;
        // Counters without a symbol would read as if they had never run.
        (named >= counted).then_some(catalog).ok_or(Error::HIDDEN_COUNTERS)
    }

    /// Returns how many of the section's bytes have a symbol.
    fn add_section(&mut self, elf: &Elf, section: &Range<usize>, contents: &[u8]) -> Result<usize> {
        let mut named = 0;
        for symbol in elf.symbols(|address| section.contains(&address)) {
            let (address, size) = (symbol.addresses.start, symbol.addresses.len());
            if size != 0 && symbol.addresses.end <= section.end {
                let (name, offset) =
                    (self.symbol_names.len(), self.unrun.len() + address - section.start);
                self.variables.push(Variable { name, offset, size, address, on_device: None })?;
                self.symbol_names.extend(symbol.name)?;
                self.symbol_names.push(0)?;
                named += size;
            }
        }
        self.unrun.extend(contents)?;
        Ok(named)
    }

    /// Runs `action` on the module that a profile of this code describes.
    pub fn as_module<T>(&self, device_id: &[u8], run: u32, action: impl FnOnce(&Module) -> T) -> T {
        // SAFETY: the module is gone before the bytes are, and the callers keep nothing of it.
        let lend = |bytes: &[u8]| unsafe { &*core::ptr::from_ref(bytes) };
        action(&Module {
            shape: self.shape,
            build_id: sys::build_id(),
            records: lend(&self.records),
            names: lend(&self.names),
            vtables: &[],
            vtable_names: &[],
            counters_delta: self.deltas[0],
            bitmap_delta: self.deltas[1],
            counters_lead: 0,
            device: Some(crate::module::Device { id: lend(device_id), run }),
        })
    }
}

/// Leaves in each record only what a device profile has, and returns their number of counters.
fn tidy(records: &mut [u8], layout: &RecordLayout, wave_size: u16) -> Result<usize> {
    let (mut rest, mut counters) = (records, 0);
    while !rest.is_empty() {
        let record;
        (record, rest) = rest.split_at_mut_checked(layout.stride).ok_or(Error::MIXED_LAYOUTS)?;
        let pointers = layout.bitmap_pointer.unwrap_or(0)..layout.num_counters;
        for unused in [pointers, layout.num_value_sites..layout.stride] {
            record.get_mut(unused).unwrap_or_default().fill(0);
        }
        // A function stores this only once it runs, but the runs in a pool need equal records.
        bytes::put(record, layout.wave_size.unwrap_or(0), &wave_size.to_le_bytes());
        counters += u32_at(record, layout.num_counters);
    }
    Ok(counters)
}

/// As the descriptor of the first kernel has it.
fn wave_size(elf: &Elf) -> u16 {
    const CODE_PROPERTIES: usize = 56;
    const WAVE_32: usize = 1 << 10;
    let descriptor = elf.symbols(|_| true).find(|symbol| symbol.name.ends_with(b".kd"));
    match descriptor.and_then(|symbol| elf.bytes(symbol.addresses)) {
        Some(descriptor) if u16_at(descriptor, CODE_PROPERTIES) & WAVE_32 != 0 => 32,
        Some(_) => 64,
        None => 0,
    }
}
