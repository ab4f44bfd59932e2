//! Files, folders and the terminal.

pub mod binary_search;
pub mod debuginfod;
pub mod feed;
pub mod folders;
pub mod lock;
pub mod messages;
pub mod output;
pub mod own_name;
pub mod platform;
pub mod project;
pub mod random;
pub mod read;
pub mod sources;
pub mod stamp;
pub mod table;
pub mod text_file;
