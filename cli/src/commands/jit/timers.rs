//! Lets the function timers see and name the functions of a linked module.
//!
//! lli would resolve the hooks to the C library's, which do nothing, and no symbol table says where
//! it put a function. So the module gets hooks of its own, and a table of its functions.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;
use regex::bytes::{Captures, Regex};
use xxhash_rust::xxh3::xxh3_128;

/// What `shim.ll` calls before any of the program's code.
const START: &str = "profmill.start_timers";

/// The name, result and parameters of each function that the timers must hear of. Catches and jumps
/// skip exit hooks. The runtime has each under [`RUNTIME_PREFIX`].
const WATCHED: [(&str, &str, &str); 7] = [
    ("__cyg_profile_func_enter", "void", "ptr %a, ptr %b"),
    ("__cyg_profile_func_exit", "void", "ptr %a, ptr %b"),
    ("__cxa_begin_catch", "ptr", "ptr %a"),
    ("longjmp", "void", "ptr %a, i32 %b"),
    ("_longjmp", "void", "ptr %a, i32 %b"),
    ("siglongjmp", "void", "ptr %a, i32 %b"),
    ("__longjmp_chk", "void", "ptr %a, i32 %b"),
];
const RUNTIME_PREFIX: &str = "__profmill_jit_";

/// The changes to a module's text.
pub struct Additions {
    pub has_timers: bool,
    /// Matches the declarations that `definitions` replace.
    pub replaced: Regex,
    pub definitions: String,
}

/// A function that the module defines.
struct Defined<'a> {
    /// As the text spells it.
    symbol: &'a [u8],
    name: Vec<u8>,
}

impl Additions {
    /// `program` is how the timer file refers to the module.
    pub fn to(module: &[u8], program: &Path) -> Result<Self> {
        // The attribute asks the code generator to add the calls.
        let hook = Regex::new(
            r#"(?m-u)^declare [^@\n]*@__cyg_profile_func_enter\(|^attributes .*"instrument-function-entry[-a-z]*"="__cyg_profile_func_enter""#,
        )?;
        let functions = if hook.is_match(module) { defined_in(module)? } else { Vec::new() };
        let own = HashSet::<&[u8]>::from_iter(functions.iter().map(|function| function.symbol));
        if functions.is_empty() || own.contains(WATCHED[0].0.as_bytes()) {
            let definitions = format!("define private void @{START}() {{\n  ret void\n}}\n");
            return Ok(Self { has_timers: false, replaced: declarations(&[START])?, definitions });
        }
        let (mut definitions, mut replaced) = (table(module, program, &functions)?, vec![START]);
        for (name, result, parameters) in
            WATCHED.into_iter().filter(|it| !own.contains(it.0.as_bytes()))
        {
            let (keep, give) = if result == "void" { ("", "") } else { ("%result = ", " %result") };
            // A tail call leaves the stack as the timers expect it.
            write!(
                definitions,
                "declare {result} @{RUNTIME_PREFIX}{name}({parameters})\n\
                 define hidden {result} @{name}({parameters}) {{\n  \
                   {keep}musttail call {result} @{RUNTIME_PREFIX}{name}({parameters})\n  \
                   ret {result}{give}\n}}\n"
            )?;
            replaced.push(name);
        }
        Ok(Self { has_timers: true, replaced: declarations(&replaced)?, definitions })
    }
}

fn declarations(names: &[&str]) -> Result<Regex> {
    let names = Vec::from_iter(names.iter().map(|name| regex::escape(name))).join("|");
    Ok(Regex::new(&format!(r"(?-u)^declare [^@]*@({names})\("))?)
}

fn defined_in(module: &[u8]) -> Result<Vec<Defined<'_>>> {
    let definition = Regex::new(r#"(?m-u)^define (\w+)[^@\n]*@("([^"]*)"|[-\w$.]+)\("#)?;
    let escape = Regex::new(r"(?-u)\\([0-9A-F]{2}|\\)")?;
    let unescaped = |found: &Captures| {
        [found[1].to_str().ok().and_then(|hex| u8::from_str_radix(hex, 16).ok()).unwrap_or(b'\\')]
    };
    // llvm-link numbers the static functions of one name. Their addresses keep them apart.
    let number = Regex::new(r"(?-u)^(\w+)\.\d+$")?;
    let mut functions = Vec::new();
    for found in definition.captures_iter(module) {
        let Some(symbol) = found.get(2).map(|symbol| symbol.as_bytes()) else { continue };
        // The code of the first is in a library, which has its name.
        if &found[1] != b"available_externally" && !symbol.starts_with(b"profmill.") {
            let name =
                escape.replace_all(found.get(3).map_or(symbol, |it| it.as_bytes()), unescaped);
            let name =
                if &found[1] == b"internal" { number.replace(&name, b"$1") } else { name.clone() };
            // This byte tells LLVM to take a name as it is.
            functions
                .push(Defined { symbol, name: name.strip_prefix(b"\x01").unwrap_or(&name).into() });
        }
    }
    Ok(functions)
}

/// Defines [`START`], which passes the runtime what its `timers/jit.rs` takes.
fn table(module: &[u8], program: &Path, functions: &[Defined]) -> Result<String> {
    let (mut names, mut rows) = (Vec::new(), Vec::new());
    for Defined { symbol, name } in functions {
        rows.push(format!("{{ ptr, i64 }} {{ ptr @{}, i64 {} }}", symbol.as_bstr(), names.len()));
        names.extend(name.iter().chain(&[0]));
    }
    let path = std::path::absolute(program)?;
    let texts: [(&str, &[u8]); 3] = [
        ("id", &xxh3_128(module).to_be_bytes()),
        ("path", path.as_os_str().as_encoded_bytes()),
        ("names", &names),
    ];
    let (mut out, mut slices) = (String::new(), Vec::new());
    for (name, bytes) in texts {
        write!(out, "@profmill.{name} = private constant [{} x i8] c\"", bytes.len())?;
        bytes.iter().try_for_each(|byte| write!(out, "\\{byte:02X}"))?;
        out += "\"\n";
        slices.push(format!("ptr @profmill.{name}, i64 {}", bytes.len()));
    }
    let (count, rows, slices) = (rows.len(), rows.join(", "), slices.join(", "));
    write!(
        out,
        "@profmill.functions = private constant [{count} x {{ ptr, i64 }}] [{rows}]\n\
         @profmill.code = private constant {{ ptr, i64, ptr, i64, ptr, i64, ptr, i64 }} \
           {{ {slices}, ptr @profmill.functions, i64 {count} }}\n\
         declare void @{RUNTIME_PREFIX}register(ptr)\n\
         define private void @{START}() {{\n  \
           call void @{RUNTIME_PREFIX}register(ptr @profmill.code)\n  \
           ret void\n}}\n"
    )?;
    Ok(out)
}
