//! Where the sections are, and how large.

use profmill_layout::{Flags, padding};

use crate::bytes::{WIDTH, round_up};
use crate::module::{Module, VTABLE_RECORD_SIZE};
use crate::sys::{sections, version_word};

macro_rules! bounds {
    ($($begin:ident $end:ident $section:ident,)*) => {
        define! {$(
            fn $begin() -> usize {
                sections().$section.start
            }

            fn $end() -> usize {
                sections().$section.end
            }
        )*}
    };
}

bounds! {
    begin_data end_data records,
    begin_counters end_counters counters,
    begin_bitmap end_bitmap bitmap,
    begin_names end_names names,
    begin_vnodes end_vnodes value_nodes,
    begin_vtables end_vtables vtables,
    begin_vtabnames end_vtabnames vtable_names,
}

fn counter_size() -> usize {
    Flags::split(version_word()).1.counter_size()
}

/// The number of records that start in a range, and the size of each.
fn records_between(begin: usize, end: usize) -> (usize, usize) {
    let stride = Module::own().map_or(1, |module| module.shape.record.stride).max(1);
    (end.saturating_sub(begin).div_ceil(stride), stride)
}

define! {
    fn get_magic() -> u64 {
        WIDTH.magic()
    }

    fn get_version() -> u64 {
        let version = Module::own().and_then(|module| module.version_to_write());
        let flags = Flags::split(version_word()).1;
        flags.version_word(version.map_or(0, |version| version.number))
    }

    fn get_num_data(begin: usize, end: usize) -> u64 {
        records_between(begin, end).0 as u64
    }

    fn get_data_size(begin: usize, end: usize) -> u64 {
        let (count, stride) = records_between(begin, end);
        (count * stride) as u64
    }

    fn counter_entry_size() -> usize {
        counter_size()
    }

    fn get_num_counters(begin: usize, end: usize) -> u64 {
        end.saturating_sub(begin).div_ceil(counter_size()) as u64
    }

    fn get_counters_size(begin: usize, end: usize) -> u64 {
        round_up(end.saturating_sub(begin), counter_size()) as u64
    }

    fn get_num_bitmap_bytes(begin: usize, end: usize) -> u64 {
        end.saturating_sub(begin) as u64
    }

    fn get_name_size(begin: usize, end: usize) -> u64 {
        end.saturating_sub(begin) as u64
    }

    fn get_num_vtable(begin: usize, end: usize) -> u64 {
        (end.saturating_sub(begin) / VTABLE_RECORD_SIZE) as u64
    }

    fn get_vtable_section_size(begin: usize, end: usize) -> u64 {
        end.saturating_sub(begin) as u64
    }

    /// There is no gcov runtime, so nothing is in these two bounds.
    fn begin_covinit() -> usize {
        0
    }

    fn end_covinit() -> usize {
        0
    }

    fn get_num_padding_bytes(size: u64) -> u8 {
        padding(size as usize) as u8
    }
}
