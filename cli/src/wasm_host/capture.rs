//! The host's side of `runtime-rt/src/abi/capture.rs`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use wasmtime::{Global, Instance, Memory, Module, Store, Table, Val};

use super::guest::Guest;

const DESCRIPTOR: &str = "__profmill_capture";
const STACK_POINTER: &str = "__stack_pointer";
const TABLE: &str = "__indirect_function_table";
const MEMORY: &str = "memory";

/// The capture is the module's own code, so it too is bounded.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const SPARE_BYTES: usize = 16 << 20;

pub struct Capture {
    memory: Memory,
    stack_pointer: Global,
    table: Table,
    descriptor: Global,
}

pub fn check_exports(module: &Module) -> Result<()> {
    for name in [DESCRIPTOR, STACK_POINTER, TABLE, MEMORY] {
        module.get_export(name).with_context(|| {
            format!(
                "it does not export {name}; link it with what \
                 `profmill flags clang --target wasm32-wasip1` or its like prints"
            )
        })?;
    }
    Ok(())
}

impl Capture {
    pub fn find(store: &mut Store<Guest>, instance: Instance) -> wasmtime::Result<Self> {
        let mut find = || {
            Some(Self {
                memory: instance.get_memory(&mut *store, MEMORY)?,
                stack_pointer: instance.get_global(&mut *store, STACK_POINTER)?,
                table: instance.get_table(&mut *store, TABLE)?,
                descriptor: instance.get_global(&mut *store, DESCRIPTOR)?,
            })
        };
        find().ok_or_else(|| wasmtime::format_err!("the runtime's exports are of the wrong kinds"))
    }

    pub async fn take(&self, store: &mut Store<Guest>) -> Result<Vec<u8>> {
        const DAMAGED: &str = "the module has overwritten the runtime's data";
        // The module may have ended because it had used all that it may.
        store.data_mut().limits.memory_bytes = 8 * self.memory.data_size(&*store) + SPARE_BYTES;
        let [index, stack_top, ..] = self.words(store).context(DAMAGED)?;
        self.stack_pointer.set(&mut *store, Val::I32(stack_top.cast_signed()))?;
        let entry = self.table.get(&mut *store, index.into());
        let function = entry.as_ref().and_then(|entry| entry.as_func()?).context(DAMAGED)?;
        let function = function.typed::<(), i32>(&*store)?;
        let status =
            tokio::time::timeout(TIME_LIMIT, function.call_async(&mut *store, ())).await??;
        let [.., start, len] = self.words(store).context(DAMAGED)?.map(|word| word as usize);
        let bytes = self.memory.data(&*store).get(start..start + len).context(DAMAGED)?;
        ensure!(status == 0, "{}", String::from_utf8_lossy(bytes));
        Ok(bytes.to_vec())
    }

    fn words(&self, store: &mut Store<Guest>) -> Option<[u32; 4]> {
        let address = self.descriptor.get(&mut *store).i32()?.cast_unsigned() as usize;
        let words = self.memory.data(&*store).get(address..)?.as_chunks().0;
        Some(words.first_chunk()?.map(u32::from_le_bytes))
    }
}
