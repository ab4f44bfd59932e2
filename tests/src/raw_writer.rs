//! Writes raw profiles for versions and machines that no compiler at hand has.
//! The suites check its files with LLVM's tools wherever a release reads them.

use profmill_analyzer::{Flags, Function, Name, Profile, ValueKind};
use profmill_layout::HeaderField::*;
use profmill_layout::{ByteOrder, Header, RawVersion, RecordLayout, Target};

/// How to write a run.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub version: u32,
    pub target: Target,
    /// Where the program was loaded.
    pub base: u64,
}

impl Machine {
    /// x86-64, with this raw version.
    pub fn new(version: u32) -> Self {
        Self { version, target: Target::ALL[0], base: 0x1000_0000 }
    }

    fn encode(self, value: u64, size: usize) -> Vec<u8> {
        match self.target.order {
            ByteOrder::Little => value.to_le_bytes()[..size].to_vec(),
            ByteOrder::Big => value.to_be_bytes()[8 - size..].to_vec(),
        }
    }

    fn words(self, words: impl IntoIterator<Item = u64>) -> Vec<u8> {
        words.into_iter().flat_map(|word| self.encode(word, 8)).collect()
    }

    /// The raw file of a run that counted `profile`, less what the version has no room for.
    pub fn write(self, profile: &Profile) -> Vec<u8> {
        let version = RawVersion::find(self.version).expect("a known version");
        let (record, pointer) = (version.record(self.target.width), self.target.width.bytes());
        let has = |field| version.header.contains(&field);
        let [records_at, counters_at, bitmap_at, uniform_at] =
            [4, 1, 2, 3].map(|n| self.base + (n << 24));
        let origin =
            |offset: usize| if version.relative_pointers { records_at + offset as u64 } else { 0 };
        let [mut records, mut counters, mut bitmap, mut uniform, mut values] =
            [const { Vec::new() }; 5];
        for (index, function) in profile.functions.iter().enumerate() {
            let extras = function.extras();
            let slots = self.counters(function, profile);
            let address = |section: u64, offset: usize| {
                (section + offset as u64).wrapping_sub(origin(records.len()))
            };
            let mut fields = vec![
                (Some(RecordLayout::NAME_REF), function.name.md5(), 8),
                (Some(RecordLayout::FUNC_HASH), function.hash, 8),
                (
                    Some(RecordLayout::COUNTER_POINTER),
                    address(counters_at, counters.len()),
                    pointer,
                ),
                (record.bitmap_pointer, address(bitmap_at, bitmap.len()), pointer),
                (record.uniform_pointer, address(uniform_at, uniform.len()), pointer),
                (Some(record.function_pointer), self.function_address(index), pointer),
                (Some(record.values_pointer), self.base + index as u64, pointer),
                (Some(record.num_counters), (slots.len() / profile.flags.counter_size()) as u64, 4),
                (record.num_bitmap_bytes, extras.bitmap.len() as u64, 4),
            ];
            for (kind, sites) in extras.sites[..version.value_kinds].iter().enumerate() {
                fields.push((Some(record.num_value_sites + 2 * kind), sites.count.into(), 2));
            }
            let mut bytes = vec![0; record.stride];
            for (offset, value, size) in
                fields.into_iter().filter_map(|(at, value, size)| Some((at?, value, size)))
            {
                bytes[offset..offset + size].copy_from_slice(&self.encode(value, size));
            }
            records.extend(bytes);
            counters.extend(slots);
            bitmap.extend(extras.bitmap.iter().filter(|_| version.bitmaps));
            if profile.flags.has(Flags::TEMPORAL) && !extras.uniform.is_empty() {
                uniform.extend([0; 8]);
            }
            uniform.extend(self.words(
                extras.uniform.iter().filter(|_| version.uniform_counters).map(|u| u.whole_wave),
            ));
            values.extend(self.value_block(function, profile, version.value_kinds));
        }
        let ids = profile.binary_ids.iter().filter(|_| has(BinaryIdsSize)).map(|id| id.as_bytes());
        let ids: Vec<u8> =
            ids.flat_map(|id| padded([&self.words([id.len() as u64]), id].concat())).collect();
        let names = name_chunks(profile.functions.iter().map(|function| &function.name));
        let vtables = if has(NumVTables) { &profile.vtable_names[..] } else { &[] };
        let vtable_records = vtables.iter().enumerate().flat_map(|(index, name)| {
            let fields = [(name.md5(), 8), (self.vtable_address(index), pointer), (32, 4)];
            padded(fields.into_iter().flat_map(|(value, size)| self.encode(value, size)).collect())
        });
        let vtable_names = name_chunks(vtables.iter());

        let mut header = Header::default();
        let sizes = [
            (BinaryIdsSize, ids.len()),
            (NumData, profile.functions.len()),
            (NumCounters, counters.len() / profile.flags.counter_size()),
            (PaddingAfterCounters, profmill_layout::padding(counters.len())),
            (NumBitmapBytes, bitmap.len()),
            (PaddingAfterBitmap, profmill_layout::padding(bitmap.len())),
            (NumUniformCounters, uniform.len() / 8),
            (NamesSize, names.len()),
            (NumVTables, vtables.len()),
            (VNamesSize, vtable_names.len()),
            (ValueKindLast, version.value_kinds - 1),
        ];
        sizes.into_iter().for_each(|(field, size)| header[field] = size as u64);
        header[Magic] = self.target.width.magic();
        header[Version] = profile.flags.version_word(self.version);
        header[NamesDelta] = self.base;
        for (field, section) in [
            (CountersDelta, counters_at),
            (BitmapDelta, bitmap_at),
            (UniformCountersDelta, uniform_at),
        ] {
            header[field] = section.wrapping_sub(origin(0)) & (u64::MAX >> (64 - 8 * pointer));
        }
        let header = self.words(version.header.iter().map(|&field| header[field]));
        let sections = [
            header,
            ids,
            records,
            counters,
            bitmap,
            uniform,
            names,
            vtable_records.collect(),
            vtable_names,
            values,
        ];
        sections.into_iter().flat_map(padded).collect()
    }

    fn function_address(self, index: usize) -> u64 {
        self.base + 0x1000 + 16 * index as u64
    }

    fn vtable_address(self, index: usize) -> u64 {
        self.base + (5 << 24) + 64 * index as u64
    }

    fn counters(self, function: &Function, profile: &Profile) -> Vec<u8> {
        let mut bytes = Vec::new();
        if profile.flags.has(Flags::TEMPORAL) {
            let called = profile
                .traces
                .iter()
                .flat_map(|trace| &trace.functions)
                .position(|&md5| md5 == function.name.md5());
            bytes = self.words([called.map_or(0, |order| order as u64 + 1)]);
        }
        if profile.flags.has(Flags::SINGLE_BYTE) {
            bytes.extend(
                function.counters.iter().map(|&count| if count == 0 { u8::MAX } else { 0 }),
            );
        } else {
            bytes.extend(self.words(function.counters.iter().copied()));
        }
        bytes
    }

    fn value_block(self, function: &Function, profile: &Profile, kinds: usize) -> Vec<u8> {
        let address = |kind: ValueKind, value: u64| match kind {
            ValueKind::MemorySize => Some(value),
            ValueKind::CallTarget => profile
                .functions
                .iter()
                .position(|f| f.name.md5() == value)
                .map(|index| self.function_address(index)),
            ValueKind::Vtable => profile
                .vtable_names
                .iter()
                .position(|name| name.md5() == value)
                .map(|index| self.vtable_address(index) + 16),
        };
        let present: Vec<ValueKind> = ValueKind::ALL
            .into_iter()
            .take(kinds)
            .filter(|&kind| function.sites(kind).count > 0)
            .collect();
        let mut body = Vec::new();
        for &kind in &present {
            let sites = function.sites(kind);
            body.extend([self.encode(kind as u64, 4), self.encode(sites.count.into(), 4)].concat());
            body.extend(padded(sites.iter().map(|site| site.len() as u8).collect()));
            for (foreign, seen) in (0x100..).zip(&sites.values) {
                body.extend(self.words([address(kind, seen.value).unwrap_or(foreign), seen.count]));
            }
        }
        if present.is_empty() {
            return body;
        }
        [self.encode(8 + body.len() as u64, 4), self.encode(present.len() as u64, 4), body].concat()
    }
}

fn padded(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes
}

/// One uncompressed chunk for each name, in the reverse of the records' order.
fn name_chunks<'a>(names: impl DoubleEndedIterator<Item = &'a Name>) -> Vec<u8> {
    let mut section = Vec::new();
    for name in names.rev().map(Name::as_bytes) {
        leb128::write::unsigned(&mut section, name.len() as u64).expect("a vector takes it");
        section.push(0);
        section.extend(name);
    }
    section
}
