//! The C symbols. `include/profmill_rt.h` documents those that programs call.

use core::ffi::c_int;

use crate::error::Result;

/// Defines functions named `__llvm_profile_NAME` that, once linked, stay private to their module.
macro_rules! define {
    ($($(#[$attribute:meta])* fn $name:ident($($parameters:tt)*) $(-> $result:ty)? $body:block)*) => {
        $(
            $(#[$attribute])*
            #[unsafe(export_name = concat!("__llvm_profile_", stringify!($name)))]
            unsafe extern "C" fn $name($($parameters)*) $(-> $result)? $body

            #[cfg(not(freestanding))]
            crate::sys::hide!(concat!("__llvm_profile_", stringify!($name)));
            #[cfg(all(freestanding, target_os = "linux"))]
            core::arch::global_asm!(concat!(".hidden __llvm_profile_", stringify!($name)));
        )*
    };
}

mod buffers;
#[cfg(target_arch = "wasm32")]
mod capture;
mod compiler;
#[cfg(not(freestanding))]
mod custom;
#[cfg(not(freestanding))]
mod files;
#[cfg(freestanding)]
mod freestanding;
#[cfg(feature = "hip")]
mod hip;
mod introspection;
#[cfg(feature = "jit")]
mod jit;

fn status(result: Result) -> c_int {
    if result.is_ok() { 0 } else { -1 }
}
