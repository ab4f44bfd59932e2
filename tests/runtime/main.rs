//! The profile runtime, linked into real programs. LLVM's tools read what it writes.

mod api;
mod confinement;
mod continuous;
mod counts;
mod dumps;
mod equality;
mod faults;
mod hip;
mod jit;
mod limits;
mod linking;
mod msvc;
mod naming;
mod pipes;
mod pools;
mod program;
mod rust;
mod series;
mod timers;
mod tools;
mod uploads;
mod versions;
mod windows;
