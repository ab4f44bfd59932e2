//! What reports call functions.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{BufWriter, Seek, Write};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use profmill_analyzer::Demangled;
use profmill_analyzer::coverage::{Coverage, Function};

use crate::io::own_name::is_llvm_cov;

#[derive(clap::Args, Default)]
#[group(skip)]
pub struct DemanglerArgs {
    /// A program that demangles in place of profmill; again for each of its arguments
    #[arg(long = "Xdemangler", value_name = "WORD", allow_hyphen_values = true)]
    demangler: Vec<OsString>,
}

pub enum Namer<'a> {
    Mangled,
    BuiltIn,
    Listed(HashMap<&'a [u8], String>),
}

impl DemanglerArgs {
    /// Under llvm-cov's name, text stays mangled unless a demangler is named, as it does there.
    pub fn namer<'a>(&self, coverage: &'a Coverage, for_html: bool) -> Result<Namer<'a>> {
        match &self.demangler[..] {
            [] if is_llvm_cov() && !for_html => Ok(Namer::Mangled),
            [] => Ok(Namer::BuiltIn),
            [program, arguments @ ..] => run(Command::new(program).args(arguments), coverage)
                .with_context(|| format!("--Xdemangler {}", program.display())),
        }
    }
}

fn run<'a>(demangler: &mut Command, coverage: &'a Coverage) -> Result<Namer<'a>> {
    let names = coverage.functions().iter().map(Function::name);
    let mut list = BufWriter::new(tempfile::tempfile()?);
    names.clone().try_for_each(|name| list.write_all(name).and_then(|()| writeln!(list)))?;
    list.rewind()?;
    let output = demangler.stdin(list.into_inner()?).output()?;
    ensure!(output.status.success(), "{}: {}", output.status, output.stderr.trim_ascii().as_bstr());
    ensure!(
        output.stdout.lines().count() == names.len(),
        "it did not print one line for each name"
    );
    let demangled =
        output.stdout.lines().map(|line| line.trim_ascii_end().to_str_lossy().into_owned());
    Ok(Namer::Listed(names.zip(demangled).collect()))
}

impl Namer<'_> {
    pub fn name(&self, function: &Function) -> String {
        match self {
            Self::Mangled => function.name().to_str_lossy().into_owned(),
            Self::BuiltIn => Demangled::new(function.name()).name,
            Self::Listed(names) => names[function.name()].clone(),
        }
    }
}
