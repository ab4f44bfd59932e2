//! Function timers: the call trees that the runtime writes under `-finstrument-functions`.
//!
//! 1. [`Times`] adds up timer files, which know functions only by build ID and offset.
//! 2. [`SymbolTable`] has the names in one binary.
//! 3. [`CallTree`] joins the two. It serializes, and writes folded stacks and speedscope files.
//!
//! A tree may be millions of calls deep, so it is a flat list, and nothing here recurses.

mod export;
mod forest;
mod read;
mod sum;
mod symbols;
mod tree;

pub(crate) use profmill_layout::times::MAGIC;
pub use read::series;
pub use sum::{Figures, Times};
pub use symbols::SymbolTable;
pub use tree::{CallTree, Clones, Node, TimedBinary, TimedFunction};
