//! The names of functions: as profiles store them, as people read them, and their clones.

pub mod clones;
pub mod demangle;
pub mod label;
pub mod md5_lanes;
pub mod name;
pub mod name_section;
