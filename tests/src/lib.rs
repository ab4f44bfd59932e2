//! What the test suites and `xtask` share.

pub mod mapping_writer;
pub mod raw_writer;
mod records;
mod sandbox;
pub mod servers;
pub mod times;

use std::path::{Path, PathBuf};

pub use records::comparable;
pub use sandbox::{Outcome, Sandbox};

/// The root of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is in the workspace")
}

/// The variables by which cargo describes a package to its program. A cargo that inherits them
/// takes ring's build script for stale, and rebuilds all that depends on it.
pub fn package_variables() -> Vec<String> {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names
        .filter(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
        .collect()
}

/// Where cargo builds.
pub fn target_dir() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Where `cargo xtask` puts the tools that it keeps to this checkout.
pub fn tools_dir() -> PathBuf {
    target_dir().join("tools")
}

/// The environment that keeps Wine quiet, and its files in this checkout.
pub fn wine_settings() -> [(&'static str, PathBuf); 3] {
    [
        ("WINEPREFIX", tools_dir().join("wine")),
        ("WINEDEBUG", "-all".into()),
        // Without these, it offers to download .NET and a browser, and adds menu entries.
        ("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe=".into()),
    ]
}
