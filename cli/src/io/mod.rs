//! Files, folders and the terminal.

pub mod messages;
pub mod output;
pub mod read;
pub mod stamp;
pub mod table;
pub mod text_file;
