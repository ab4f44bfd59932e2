//! Function timers, for `-finstrument-functions`. They are an object of their own in the archive,
//! so only programs that call the hooks get them.
//!
//! Calls cross modules, so one module's copy, the *owner*, keeps the trees of the whole process.
//!
//! - `hooks` is what each module calls. It finds the owner and passes everything on.
//! - `threads` gives each thread a `tree`, which `stack` keeps in step with the real stack.
//! - `escapes` tells it of exceptions and jumps.
//! - `binaries` knows which binary an address is in, and `jit` adds the code that `profmill jit` runs.
//! - At exit and in dumps, `sum` adds the trees to those in the file, and `output` stores that.
//!
//! A hook takes no lock of its own and never uses the C heap.

mod binaries;
mod escapes;
mod hooks;
#[cfg(feature = "jit")]
mod jit;
mod output;
mod stack;
mod sum;
mod threads;
mod tree;

#[cfg(not(feature = "profiles"))]
pub use output::write_periodically;

/// The processor's time-stamp counter, which `output` later measures against the system's clock.
#[inline(always)]
fn now() -> i64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { core::arch::x86_64::_rdtsc() as i64 }
}
