//! The code that `profmill jit` runs, which no loader knows. It tells the timers its functions'
//! names, and calls the functions here in place of the hooks and of the imports in `escapes`.

use super::{binaries, escapes, output};
use crate::arena;
use crate::error::{Error, Result};

core::arch::global_asm!(
    ".macro profmill_jit name, target",
    ".globl __profmill_jit_\\name",
    ".type __profmill_jit_\\name, @function",
    "__profmill_jit_\\name: jmp \\target",
    ".endm",
    ".pushsection .text.profmill_jit, \"ax\", @progbits",
    "profmill_jit __cyg_profile_func_enter, __cyg_profile_func_enter",
    "profmill_jit __cyg_profile_func_exit, __cyg_profile_func_exit",
    "profmill_jit __cxa_begin_catch, {}",
    "profmill_jit longjmp, {}",
    "profmill_jit _longjmp, {}",
    "profmill_jit siglongjmp, {}",
    "profmill_jit __longjmp_chk, {}",
    ".popsection",
    sym escapes::stub::<0>,
    sym escapes::stub::<1>,
    sym escapes::stub::<2>,
    sym escapes::stub::<3>,
    sym escapes::stub::<4>,
);

#[repr(C)]
struct Items<T>(*const T, usize);

impl<T: Copy> Items<T> {
    /// The JIT's memory is gone by the time that the file is written.
    ///
    /// # Safety
    /// It points at that many items.
    unsafe fn keep(&self) -> Result<&'static mut [T]> {
        // SAFETY: the caller vouches for the items.
        arena::copy_of(unsafe { core::slice::from_raw_parts(self.0, self.1) })
            .ok_or(Error::OUT_OF_MEMORY)
    }
}

#[repr(C)]
struct Description {
    id: Items<u8>,
    path: Items<u8>,
    /// Each ends in a zero.
    names: Items<u8>,
    /// The address of each function, and where its name starts.
    functions: Items<[usize; 2]>,
}

/// Comes before any of the code has run.
#[unsafe(no_mangle)]
unsafe extern "C" fn __profmill_jit_register(code: &Description) {
    // SAFETY: `profmill jit` has made the description.
    let register = || unsafe {
        let functions = code.functions.keep()?;
        functions.sort_unstable();
        binaries::set_program(code.id.keep()?, code.path.keep()?, code.names.keep()?, functions)
    };
    _ = register().inspect_err(|error| error.report("cannot name", b"the JIT's functions"));
    escapes::find_originals();
    output::read_settings();
}
