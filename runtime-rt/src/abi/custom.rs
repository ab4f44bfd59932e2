//! What other collectors call, to write profiles from sections of their own.
//!
//! Both functions have gained parameters with the raw format. A caller has the declarations of its
//! own compiler's release, so the module's raw version says which arguments there are.

use core::ffi::{CStr, c_char, c_int};

use profmill_layout::padding;

use super::status;
use crate::counts::Counts;
use crate::device::{self, DeviceFile};
use crate::error::{Error, Result};
use crate::file::Earlier;
use crate::module::{Device, Module};
use crate::run::Run;
use crate::sys::{Section, Sections};
use crate::text::{Long, Medium, Text};
use crate::{series, session};

fn own_version() -> Result<u32> {
    Module::own()?.version_to_write().map(|version| version.number)
}

define! {
    /// Takes the size of each section, and then where to store the padding that goes with each.
    #[allow(clippy::too_many_arguments, reason = "compiler-rt's declaration")]
    fn get_padding_sizes_for_counters(
        a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize,
        h: usize, i: usize, j: usize, k: usize, l: usize, m: usize, n: usize
    ) -> c_int {
        let mut arguments = [a, b, c, d, e, f, g, h, i, j, k, l, m, n];
        // The records, and the uniform counters of version 11, need no padding.
        arguments[0] = 0;
        let sections = match own_version() {
            Ok(8) => 3,
            Ok(9) => 4,
            Ok(10) => 6,
            Ok(_) => {
                arguments[3] = 0;
                7
            }
            Err(_) => return -1,
        };
        for (&size, &result) in arguments.iter().take(sections).zip(arguments.iter().skip(sections)) {
            // SAFETY: the header asks for null or room for a result.
            if let Some(result) = unsafe { (result as *mut u64).as_mut() } {
                *result = padding(size) as u64;
            }
        }
        0
    }
}

// Unlike the others it is not hidden: OpenMP's offload library calls it in the program.
#[cfg(target_os = "linux")]
core::arch::global_asm!(".protected __llvm_write_custom_profile");
#[cfg(windows)]
crate::sys::hide!("__llvm_write_custom_profile");

/// Before version 11 there are no uniform counters, and the last two arguments are missing.
#[unsafe(no_mangle)]
#[allow(clippy::too_many_arguments, reason = "compiler-rt's declaration")]
unsafe extern "C" fn __llvm_write_custom_profile(
    target: *const c_char,
    records: usize,
    records_end: usize,
    counters: usize,
    counters_end: usize,
    sixth: usize,
    seventh: usize,
    eighth: usize,
    ninth: usize,
    tenth: usize,
) -> c_int {
    let range = |start, end| Section { start, end };
    let none = range(records, records);
    // SAFETY: the header asks for a C string.
    let target = unsafe { CStr::from_ptr(target) }.to_bytes();
    let written = own_version().and_then(|version| {
        let (uniform, names, word) = match version {
            11.. => (range(sixth, seventh), range(eighth, ninth), tenth),
            _ => (none, range(sixth, seventh), eighth),
        };
        let sections = Sections {
            records: range(records, records_end),
            counters: range(counters, counters_end),
            bitmap: if uniform.len() == 0 { none } else { uniform },
            names,
            value_nodes: none,
            vtables: none,
            vtable_names: none,
        };
        // SAFETY: the header asks for null or a version word.
        let word = unsafe { (word as *const u64).as_ref() }.copied();
        write(target, &sections, word.unwrap_or(Module::own()?.shape.flags.version_word(version)))
    });
    status(written.inspect_err(|error| error.report_loss("cannot write the profile of", target)))
}

fn write(target: &[u8], sections: &Sections, version_word: u64) -> Result {
    let id: &mut Text = &mut Medium::new();
    id.push(device::ID_PREFIX).push(target);
    let mut module = Module::describe(sections, version_word)?;
    if module.shape.bitmap_size != 0 {
        return Err(Error::INCOMPATIBLE);
    }
    module.shape.bitmap_size = sections.bitmap.len();
    let counters =
        Section { end: sections.counters.start + module.shape.counters_size, ..sections.counters };
    let counts = Counts { counters: counters.bytes(), bitmap: sections.bitmap.bytes() };
    session::with(|session| {
        if session.dumped {
            return Ok(());
        }
        let run = *session.custom_run.get_or_insert_with(|| series::fresh().word() as u32);
        // SAFETY: the module is gone before the ID is, and nothing of it is kept.
        module.device = Some(Device { id: unsafe { &*core::ptr::from_ref::<[u8]>(id) }, run });
        let (pattern, process, scratch) = session.output();
        let (host, path): (&mut Text, &mut Text) = (&mut Long::new(), &mut Long::new());
        pattern.path(process, module.signature(), host);
        device::path(host, target, None, path)?;
        let earlier = if pattern.keeps_runs() { Earlier::Keep } else { Earlier::Discard };
        let file = DeviceFile { path: path.c_str()?, pattern, earlier, own_profile: None };
        file.store(&Run { module: &module, counts, values: &[] }, scratch).map(drop)
    })
}
