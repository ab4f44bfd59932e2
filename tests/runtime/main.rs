//! The profile runtime, linked into real programs. LLVM's tools read what it writes.

mod api;
mod continuous;
mod counts;
mod dumps;
mod equality;
mod faults;
mod hip;
mod jit;
mod limits;
mod linking;
mod naming;
mod pools;
mod program;
mod series;
mod timers;
mod tools;
mod versions;
mod windows;
