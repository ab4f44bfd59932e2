use anyhow::Result;

use crate::args::guest::GuestArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    guest: GuestArgs,
}

impl Args {
    #[cfg(feature = "wasmtime")]
    pub fn run(self) -> Result<()> {
        std::process::exit(crate::wasm_host::run(&self.guest)?)
    }

    #[cfg(not(feature = "wasmtime"))]
    pub fn run(self) -> Result<()> {
        anyhow::bail!(
            "this profmill was built without wasmtime: install it again with `--features wasmtime`"
        )
    }
}
