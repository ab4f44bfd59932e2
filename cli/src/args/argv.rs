//! Lets clap read command lines that were written for LLVM's tools: long options with one dash,
//! `=true` after a switch, and `@file` for a file of further arguments.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Command, Parser};

use crate::io::own_name::{is_llvm_cov, is_llvm_profdata};
use crate::io::{platform, text_file};

const MAX_RESPONSE_FILE_DEPTH: usize = 8;
const MAX_RESPONSE_FILES: usize = 10_000;

/// Scripts look for `LLVM version N.N.N`, or take the first number, to learn which flags they may use.
const LLVM_VERSION: &str = concat!(
    "version 22.1.0\n  Its commands are provided by profmill ",
    env!("CARGO_PKG_VERSION"),
    "."
);

/// The parts of llvm-profdata that profmill does not have, with the options that belong to each.
const UNSUPPORTED: [(&str, &[&str]); 4] = [
    (
        "memory profiles (MemProf) are",
        &[
            "memory",
            "profiled-binary",
            "memprof-version",
            "memprof-full-schema",
            "memprof-random-hotness",
            "memprof-random-hotness-seed",
        ],
    ),
    (
        "adjusting a profile by a sample profile is",
        &[
            "supplement-instr-with-sample",
            "suppl-min-size-threshold",
            "zero-counter-threshold",
            "instr-prof-cold-threshold",
        ],
    ),
    (
        "this layout of sample profiles is",
        &["compbinary", "split-layout", "output-size-limit", "show-sec-info-only"],
    ),
    (
        "reshaping sample profiles is",
        &[
            "convert-sample-profile-layout",
            "sample-merge-cold-context",
            "sample-trim-cold-context",
            "sample-frame-depth-for-cold-context",
            "fs-discriminator-pass",
        ],
    ),
];

pub fn parse<T: Parser>(mut words: impl Iterator<Item = OsString>) -> Result<T> {
    let program = words.next();
    let mut expanded = Vec::from_iter(is_llvm_cov().then(|| "cov".into()));
    expand_response_files(words.collect(), 0, &mut 0, &mut expanded)?;
    let asks_version = expanded.iter().any(|word| word == "--version" || word == "-version");
    if asks_version && (is_llvm_cov() || is_llvm_profdata()) {
        // clap answers with an error that holds the text.
        Command::new("LLVM").version(LLVM_VERSION).try_get_matches_from(["", "--version"])?;
    }
    ensure!(
        !expanded.starts_with(&["cov".into(), "gcov".into()]),
        "`gcov` is not supported: use llvm-cov"
    );

    let mut command = T::command();
    // `test` has cargo's and CMake's options, such as `-DNAME=ON`, and none of LLVM's.
    let is_test = expanded.first().is_some_and(|word| word == "test");
    let words = if is_test { expanded } else { respell(expanded, &command)? };
    // Help is plainer without the values that switches may take.
    if !words.iter().any(|word| word == "-h" || word == "--help")
        && words.first().is_some_and(|word| word != "help")
    {
        command = loosen(command);
    }
    let mut matches = command.try_get_matches_from(program.into_iter().chain(words))?;
    Ok(T::from_arg_matches_mut(&mut matches)?)
}

fn expand_response_files(
    words: Vec<OsString>,
    depth: usize,
    files_read: &mut usize,
    out: &mut Vec<OsString>,
) -> Result<()> {
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        // What follows is another program's, or plain names.
        if word == "--" {
            out.extend([word].into_iter().chain(words));
            break;
        }
        let file = word.to_str().and_then(|word| word.strip_prefix('@')).map(Path::new);
        // As in LLVM, it is an ordinary argument if there is no such file.
        let Some(file) = file.filter(|file| file.exists()) else {
            out.push(word);
            continue;
        };
        let name = file.display();
        ensure!(
            depth < MAX_RESPONSE_FILE_DEPTH,
            "{name}: response files nest more than {MAX_RESPONSE_FILE_DEPTH} deep"
        );
        *files_read += 1;
        ensure!(
            *files_read <= MAX_RESPONSE_FILES,
            "{name}: more than {MAX_RESPONSE_FILES} response files"
        );
        let text = text_file::read(file)?.replace("\r", "\n");
        let inner = platform::split_arguments(&text)
            .with_context(|| format!("{name}: a quote is not closed"))?;
        expand_response_files(
            inner.into_iter().map(|word| word.to_os_str_lossy().into_owned()).collect(),
            depth + 1,
            files_read,
            out,
        )?;
    }
    Ok(())
}

/// Gives each option the dashes that clap expects.
fn respell(words: Vec<OsString>, mut command: &Command) -> Result<Vec<OsString>> {
    let mut respelled = Vec::with_capacity(words.len());
    let mut words = words.into_iter().peekable();
    while let Some(word) = words.next() {
        let bytes = word.as_encoded_bytes();
        if bytes == b"--" {
            respelled.push(word);
            break;
        }
        let Some(option @ [_, ..]) = bytes.strip_prefix(b"--").or_else(|| bytes.strip_prefix(b"-"))
        else {
            command = command.find_subcommand(&word).unwrap_or(command);
            respelled.push(word);
            continue;
        };
        let (name, has_value) =
            option.split_once_str("=").map_or((option, false), |(name, _)| (name, true));
        let name = name.to_str_lossy();
        let is_named = |arg: &&Arg| {
            arg.get_long_and_visible_aliases().is_some_and(|longs| longs.contains(&&*name))
                || arg.get_short().is_some_and(|short| name == short.to_string())
        };
        let known = command.get_arguments().find(is_named);
        let unsupported = UNSUPPORTED.iter().find(|(_, names)| names.contains(&&*name));
        if let Some((feature, _)) = unsupported.filter(|_| known.is_none()) {
            bail!("--{name}: {feature} not supported; use llvm-profdata for this");
        }
        if name == "binary"
            && command.get_name() == "merge"
            && is_format_switch(option, words.peek())
        {
            respelled.push([b"--plain-", option].concat().to_os_str_lossy().into_owned());
            continue;
        }
        let is_thread_count =
            name.strip_prefix('j').is_some_and(|count| count.parse::<u32>().is_ok());
        let dashes = if name.len() == 1 || is_thread_count { "-" } else { "--" };
        respelled.push([dashes.as_bytes(), option].concat().to_os_str_lossy().into_owned());
        let takes_next =
            |arg: &Arg| arg.get_action().takes_values() && !arg.is_require_equals_set();
        if !has_value && known.is_some_and(takes_next) {
            respelled.extend(words.next());
        }
    }
    respelled.extend(words);
    Ok(respelled)
}

/// LLVM's `--binary` asks for binary output, and ours names an executable.
fn is_format_switch(option: &[u8], next: Option<&OsString>) -> bool {
    match option.strip_prefix(b"binary=") {
        Some(value) => ["true", "false", "1", "0"]
            .iter()
            .any(|word| value.eq_ignore_ascii_case(word.as_bytes())),
        None => !next.is_some_and(|path| crate::io::read::is_binary(Path::new(path))),
    }
}

/// Lets switches take `=true` and `=false`, and takes an empty environment variable as unset.
fn loosen(command: Command) -> Command {
    let loosen_arg = |mut arg: Arg| {
        if arg.get_env().and_then(std::env::var_os).is_some_and(|value| value.is_empty()) {
            arg = arg.env(None);
        }
        if !matches!(arg.get_action(), ArgAction::SetTrue) {
            return arg;
        }
        let optional_value = arg.action(ArgAction::Set).num_args(0..=1).require_equals(true);
        optional_value
            .value_parser(BoolishValueParser::new())
            .default_missing_value("true")
            .default_value("false")
    };
    command.mut_args(loosen_arg).mut_subcommands(loosen)
}

/// A number from 0 to 100, with or without its `%`.
pub fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number
        .filter(|number| (0.0..=100.0).contains(number))
        .ok_or("expected a percentage from 0 to 100")
}
