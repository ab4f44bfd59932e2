//! The one step of wasm-bindgen's command that the project needs. As a library it builds in a
//! fraction of the time, and `Cargo.lock` keeps it at the module's version. The module's functions are
//! then put in an order that compresses well.

mod likeness;
mod reorder;

use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [module, folder, name] = &arguments[..] else {
        bail!("usage: profmill-bindgen MODULE FOLDER NAME")
    };
    Bindgen::new()
        .input_path(module)
        .out_name(&name.to_string_lossy())
        .web(true)?
        .omit_default_module_path(false)
        .remove_name_section(true)
        .typescript(true)
        .generate(folder)?;
    let written = Path::new(folder).join(format!("{}_bg.wasm", name.display()));
    Ok(fs::write(&written, reorder::reorder(&fs::read(&written)?)?)?)
}
