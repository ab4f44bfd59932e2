//! Environment variables.

use core::ffi::{CStr, c_char};

use super::image::is_library;
use crate::arena;
use crate::sys::Mark;
use crate::text::Text;

unsafe extern "C" {
    static mut environ: *mut *const c_char;
}

/// Appends an environment variable. Returns false if it is unset or empty.
pub fn variable(name: &CStr, out: &mut Text) -> bool {
    // SAFETY: `getenv` returns null or a C string, which is copied at once.
    unsafe {
        let value = libc::getenv(name.as_ptr());
        if value.is_null() || *value == 0 {
            return false;
        }
        out.push(CStr::from_ptr(value).to_bytes());
    }
    true
}

/// Returns false if it was set already.
pub fn set_once(Mark { name, entry }: Mark) -> bool {
    // SAFETY: all are C strings. This runs in a constructor, before most programs have threads.
    unsafe {
        let set = || libc::setenv(name.as_ptr(), c"1".as_ptr(), 0) == 0;
        libc::getenv(name.as_ptr()).is_null() && if is_library() { set() } else { append(entry) }
    }
}

/// `setenv` would start the C heap, which costs a small program as much as writing its profile,
/// and would count as the program's own calls if its `malloc` is instrumented.
///
/// # Safety
/// This module is never unloaded, and no other thread changes the environment.
unsafe fn append(entry: &'static CStr) -> bool {
    // SAFETY: `environ` is null or ends in a null. So does the new list, which has room for both.
    unsafe {
        let (old, mut count) = (environ, 0);
        while !old.is_null() && !old.add(count).read().is_null() {
            count += 1;
        }
        let Some(new) = arena::allocate(count + 2) else { return false };
        let new = new.as_ptr().cast::<*const c_char>();
        new.copy_from_nonoverlapping(old, count);
        new.add(count).write(entry.as_ptr());
        environ = new;
    }
    true
}
