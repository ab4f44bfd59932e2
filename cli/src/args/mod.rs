//! The command line, and the groups of options that several commands share.

pub mod argv;
pub mod correlation;
pub mod encoding;
pub mod guest;
pub mod inputs;
pub mod installation;
pub mod load;
pub mod query;
pub mod remote;
pub mod samples;
pub mod selection;
pub mod single;
pub mod tolerance;
