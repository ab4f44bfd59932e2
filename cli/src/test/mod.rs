//! What `profmill test` does: build with counters, have the project's own tool run the tests, and
//! record each one's coverage.
//!
//! - `project` finds the project and our folder in it, and `store` keeps the last record there.
//! - A `suite` builds, lists and runs tests: `cargo` or `cmake`. `script` runs any command.
//! - `on_disk` finds the programs that a command or a test has built by itself.
//! - Cargo calls the `hooks` for each crate and each test.
//! - Tests leave profiles in `runs`, from where `harvest` takes them as they end.
//! - `changed` picks the tests that an edit can affect.
//! - `folders` makes a record of profiles that were collected some other way.
//! - `session` puts these steps in order.

pub mod cargo;
pub mod changed;
pub mod clang;
pub mod cmake;
mod dep_info;
mod doc_tests;
pub mod folders;
pub mod harvest;
pub mod hooks;
mod on_disk;
pub mod project;
pub mod runs;
pub mod script;
pub mod session;
pub mod store;
pub mod suite;
