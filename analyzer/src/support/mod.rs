//! What every reader and writer shares. Nothing here knows a profile format.

pub mod cursor;
pub mod inflation;
pub mod lines;
pub mod parallel;
pub mod pool;
pub mod print;
pub mod short_sort;
pub mod simd;
