//! HIP device profiles: real clang 23 code on a stand-in HIP library, beside LLVM's collector.

mod defects;
mod equality;
mod files;
mod life_cycle;
mod linking;
pub mod rig;
mod true_counts;
