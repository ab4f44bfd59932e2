//! What a JIT calls.

use core::ffi::{CStr, c_char, c_int};

use super::status;
use crate::sys::Sections;
use crate::{jit, session};

/// The header's `profmill_sections`.
#[repr(C)]
struct Loaded {
    sections: Sections,
    version_word: Option<&'static u64>,
    file_name: *const c_char,
}

define! {
    fn register_sections(loaded: &Loaded) -> c_int {
        let Loaded { sections, version_word, file_name } = *loaded;
        if sections.counters.len() == 0 {
            return 0;
        }
        // SAFETY: the header asks for null, or the module's own C string.
        let pattern = if file_name.is_null() { c"" } else { unsafe { CStr::from_ptr(file_name) } };
        let version_word = version_word.copied().unwrap_or(0);
        let result = session::with(|session| {
            jit::register(session, sections, version_word, pattern.to_bytes())
                .inspect_err(|error| error.report_loss("cannot profile", b"a JIT module"))
        });
        status(result.map(|()| super::files::start()))
    }

    fn unregister_sections(loaded: &Loaded) -> c_int {
        if loaded.sections.counters.len() == 0 {
            return 0;
        }
        status(session::with(|session| jit::unregister(session, &loaded.sections)))
    }
}
