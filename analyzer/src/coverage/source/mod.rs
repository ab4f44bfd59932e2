//! What the text of a source file tells: its colours, which lines to leave out, and whether it is still the
//! text that was compiled.

pub mod changes;
pub mod colours;
pub mod markers;
pub mod rust_tests;
pub mod text;
pub mod tokens;
