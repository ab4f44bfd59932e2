//! What a module may reach and use.

use std::env;

use anyhow::{Context, Result};
use wasmtime::{Linker, Module, ResourceLimiter, Store};
use wasmtime_wasi::p1::{self, WasiP1Ctx};
use wasmtime_wasi::{DirPerms, FilePerms, I32Exit, WasiCtxBuilder};

use crate::args::guest::GuestArgs;

const MAX_TABLE_ELEMENTS: usize = 10_000_000;

pub struct Guest {
    wasi: WasiP1Ctx,
    pub limits: Limits,
}

pub struct Limits {
    pub memory_bytes: usize,
    pub was_reached: bool,
    table_elements: usize,
}

pub fn prepare(module: &Module, args: &GuestArgs) -> Result<(Store<Guest>, Linker<Guest>)> {
    let memory_bytes = (args.max_memory as usize) << 20;
    let limits = Limits { memory_bytes, was_reached: false, table_elements: 0 };
    let mut store = Store::new(module.engine(), Guest { wasi: wasi(args)?, limits });
    store.limiter(|guest| &mut guest.limits);
    store.epoch_deadline_async_yield_and_update(1);

    let mut linker = Linker::new(module.engine());
    p1::add_to_linker_async(&mut linker, |guest: &mut Guest| &mut guest.wasi)?;
    // wasmtime's own turns a status above 125 into a trap.
    let exit = |status: i32| Err::<(), _>(wasmtime::Error::from(I32Exit(status)));
    linker.allow_shadowing(true).func_wrap("wasi_snapshot_preview1", "proc_exit", exit)?;
    linker.define_unknown_imports_as_traps(module)?;
    Ok((store, linker))
}

fn wasi(args: &GuestArgs) -> Result<WasiP1Ctx> {
    let mut wasi = WasiCtxBuilder::new();
    let name = args.module.file_name().unwrap_or_default().to_string_lossy();
    wasi.inherit_stdio().arg(name).args(&args.args);
    for variable in &args.env {
        if let Some((name, value)) = variable.split_once('=') {
            wasi.env(name, value);
        } else if let Ok(value) = env::var(variable) {
            wasi.env(variable, value);
        }
    }
    for folder in &args.dir {
        let (host, guest) = folder.split_once("::").unwrap_or((folder, folder));
        wasi.preopened_dir(host, guest, DirPerms::all(), FilePerms::all())
            .map_err(anyhow::Error::from)
            .with_context(|| format!("--dir {host}"))?;
    }
    Ok(wasi.build_p1())
}

impl ResourceLimiter for Limits {
    fn memory_growing(
        &mut self,
        _: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.was_reached |= desired > self.memory_bytes;
        Ok(desired <= self.memory_bytes)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let total = self.table_elements.saturating_add(desired - current);
        let fits = total <= MAX_TABLE_ELEMENTS;
        if fits {
            self.table_elements = total;
        }
        Ok(fits)
    }
}
