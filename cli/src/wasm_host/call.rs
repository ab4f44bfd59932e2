//! The function to run, with its arguments.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use wasmtime::{Instance, Module, Store, Val, ValType};

use super::guest::Guest;
use crate::args::guest::GuestArgs;
use crate::io::messages;

pub struct Call {
    name: String,
    arguments: Vec<Val>,
    results: usize,
}

impl Call {
    pub fn new(module: &Module, args: &GuestArgs) -> Result<Self> {
        let name = args.invoke.as_deref().unwrap_or("_start");
        let export = module.get_export(name);
        let function = export.as_ref().and_then(|export| export.func()).with_context(|| {
            let functions = module.exports().filter(|export| export.ty().func().is_some());
            let names: Vec<_> = functions.map(|export| export.name()).collect();
            format!("it exports no function {name}; --invoke takes {}", messages::some_of(&names))
        })?;
        let wanted = function.params().len();
        ensure!(
            wanted == 0 || wanted == args.args.len(),
            "{name} takes {}, after `--`",
            messages::count(wanted, "argument")
        );
        let parsed = function.params().zip(&args.args).map(|(kind, text)| {
            parse(&kind, text).with_context(|| format!("{name} takes an {kind}, not {text:?}"))
        });
        let arguments = parsed.collect::<Result<_>>()?;
        Ok(Self { name: name.into(), arguments, results: function.results().len() })
    }

    pub async fn run(&self, store: &mut Store<Guest>, instance: Instance) -> wasmtime::Result<()> {
        // A WASI library's constructors.
        if self.name != "_initialize"
            && let Some(initialize) = instance.get_func(&mut *store, "_initialize")
        {
            initialize.call_async(&mut *store, &[], &mut []).await?;
        }
        let function = instance.get_func(&mut *store, &self.name).expect("`new` found it");
        let mut results = vec![Val::I32(0); self.results];
        function.call_async(store, &self.arguments, &mut results).await?;
        match results.iter().try_for_each(|result| writeln!(io::stdout(), "{}", show(result))) {
            // Whoever closed the pipe has all that they wanted, and the module did not trap.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        }
    }
}

/// WebAssembly's integers have no sign, so either reading will do.
fn parse(kind: &ValType, text: &str) -> Option<Val> {
    Some(match kind {
        ValType::I32 => Val::I32(text.parse().or(text.parse().map(u32::cast_signed)).ok()?),
        ValType::I64 => Val::I64(text.parse().or(text.parse().map(u64::cast_signed)).ok()?),
        ValType::F32 => text.parse::<f32>().ok()?.into(),
        ValType::F64 => text.parse::<f64>().ok()?.into(),
        _ => return None,
    })
}

fn show(value: &Val) -> String {
    match *value {
        Val::I32(number) => number.to_string(),
        Val::I64(number) => number.to_string(),
        Val::F32(bits) => f32::from_bits(bits).to_string(),
        Val::F64(bits) => f64::from_bits(bits).to_string(),
        other => format!("{other:?}"),
    }
}
