//! Runs a WebAssembly module in wasmtime, and takes its profile however the run ends.

mod call;
mod capture;
mod destination;
mod guest;

use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;
use wasmtime::{Config, Engine, Module};
use wasmtime_wasi::I32Exit;

use self::call::Call;
use self::capture::Capture;
use self::destination::Destination;
use crate::args::guest::GuestArgs;
use crate::io::messages;

/// How often a running module pauses, so that a time-out or a signal is noticed.
const TICK: Duration = Duration::from_millis(20);

/// The statuses that a shell reports for `abort`, `timeout` and Ctrl-C.
const TRAPPED: i32 = 134;
const TIMED_OUT: i32 = 124;
const INTERRUPTED: i32 = 130;

/// Returns the exit status.
pub fn run(args: &GuestArgs) -> Result<i32> {
    let name = || args.module.display().to_string();
    let engine = Engine::new(Config::new().epoch_interruption(true).wasm_multi_memory(false))?;
    let bytes = fs::read(&args.module).with_context(|| format!("cannot read {}", name()))?;
    let module = compile(&engine, &bytes).with_context(name)?;
    let call = Call::new(&module, args).with_context(name)?;
    let destination = Destination::new(&args.output)?;
    thread::spawn(move || {
        loop {
            thread::sleep(TICK);
            engine.increment_epoch();
        }
    });
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(profile(&module, &call, args));
    // A thread may still be waiting for a read that was cancelled.
    runtime.shutdown_background();
    let (status, profile) = outcome.with_context(name)?;
    if profile.is_empty() {
        messages::warning(format_args!("{}: it has no counters, so there is no profile", name()));
    } else {
        destination.write(&profile)?;
    }
    Ok(status)
}

fn compile(engine: &Engine, bytes: &[u8]) -> Result<Module> {
    anyhow::ensure!(bytes.starts_with(b"\0asm"), "it is not a WebAssembly module");
    let module = Module::from_binary(engine, bytes)?;
    capture::check_exports(&module)?;
    Ok(module)
}

async fn profile(module: &Module, call: &Call, args: &GuestArgs) -> Result<(i32, Vec<u8>)> {
    let (mut store, linker) = guest::prepare(module, args)?;
    let interrupted = CancellationToken::new();
    let handle = interrupted.clone();
    ctrlc::set_handler(move || handle.cancel())?;

    let mut capture = None;
    let run = async {
        let instance = linker.instantiate_async(&mut store, module).await?;
        capture = Some(Capture::find(&mut store, instance)?);
        call.run(&mut store, instance).await
    };
    let limit = args.timeout.unwrap_or(Duration::MAX);
    let (status, reason) =
        match tokio::time::timeout(limit, interrupted.run_until_cancelled(run)).await {
            Ok(Some(Ok(()))) => (0, None),
            Ok(Some(Err(error))) => match error.downcast_ref() {
                Some(&I32Exit(status)) => (status, None),
                None => (TRAPPED, Some(describe(&error))),
            },
            Ok(None) => (INTERRUPTED, Some("interrupted".into())),
            Err(_) => (TIMED_OUT, Some(format!("timed out after {limit:?}"))),
        };
    if store.data().limits.was_reached {
        messages::warning(format_args!(
            "the module was refused more than {} MiB; --max-memory raises that",
            args.max_memory
        ));
    }
    let Some(capture) = capture else {
        anyhow::bail!("it did not start: {}", reason.unwrap_or_else(|| "it exited".into()));
    };
    if let Some(reason) = reason {
        messages::error(format_args!("{}: {reason}", args.module.display()));
    }
    let profile = capture.take(&mut store).await.context("cannot take its profile")?;
    Ok((status, profile))
}

/// The cause, and then the functions that were running.
fn describe(error: &wasmtime::Error) -> String {
    let stack = error.downcast_ref::<wasmtime::WasmBacktrace>().map(|stack| stack.frames());
    let names = stack.into_iter().flatten().map(|frame| frame.func_name().unwrap_or("?"));
    names.fold(error.root_cause().to_string(), |text, name| format!("{text}\n    in {name}"))
}
