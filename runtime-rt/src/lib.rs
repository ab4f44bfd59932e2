//! The profile runtime: linked into an instrumented program in place of compiler-rt's.
//!
//! Each executable and shared library (a *module*) has a private copy. From the outside in:
//!
//! - `abi` is what compilers and programs call.
//! - `timers` times functions, and is an object of its own that shares only helpers with the rest.
//! - `session` decides when and where to write; `continuous` and `dumps` are its two opt-in modes.
//! - `module`, `counts` and `values` say what there is to write, `run` gathers it and `store` files it.
//! - `file` reads and changes profile files, such that a kill at any point leaves a valid one.
//! - `hip` does the same for GPU code, in a second build of the runtime.
//! - `jit` serves any number of modules that were never linked, in a shared build.
//! - `device` names and stores the profiles of GPU code, for `hip` and for other collectors.
//! - `sys` is all that differs between Linux, Windows and *freestanding* modules, which have no
//!   files. The host of a WebAssembly module takes its profile from `abi::capture`, and a program
//!   without a C library writes it to a buffer. `--cfg freestanding` selects those two builds.
//!
//! Writing the host's profile never uses the C heap, so it is safe in a signal handler, after
//! `fork`, and when `malloc` itself is instrumented. No path can panic: a test checks that the
//! optimizer removes the panic handler.

#![cfg_attr(not(test), no_std)]
#![cfg(any(
    all(target_os = "linux", target_pointer_width = "64", target_endian = "little"),
    all(windows, target_arch = "x86_64"),
    all(target_arch = "wasm32", freestanding)
))]
#![cfg_attr(freestanding, allow(dead_code, reason = "what only files need"))]
#![cfg_attr(not(test), deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::panic))]
#![cfg_attr(not(feature = "profiles"), allow(unused, reason = "what only profiles need"))]

#[cfg(feature = "profiles")]
mod abi;
mod arena;
mod block;
mod buffer;
mod bytes;
#[cfg(not(freestanding))]
mod continuous;
mod counts;
#[cfg(not(freestanding))]
mod device;
#[cfg(not(freestanding))]
mod dumps;
mod error;
mod file;
mod hash;
#[cfg_attr(not(feature = "hip"), path = "hip/absent.rs")]
mod hip;
mod inference;
#[cfg(feature = "jit")]
mod jit;
mod module;
#[cfg(not(freestanding))]
mod pattern;
mod run;
#[cfg(not(freestanding))]
mod series;
#[cfg_attr(freestanding, path = "session/freestanding.rs")]
mod session;
#[cfg(not(freestanding))]
mod store;
mod sys;
mod text;
#[cfg(all(feature = "timers", target_os = "linux", target_arch = "x86_64"))]
mod timers;
mod values;

#[cfg(all(not(test), panic = "abort"))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    #[cfg(target_arch = "wasm32")]
    use core::arch::wasm32::unreachable as abort;
    #[cfg(not(target_arch = "wasm32"))]
    unsafe extern "C" {
        safe fn abort() -> !;
    }
    abort()
}
