//! One fuzzer for all parsers. `cargo xtask fuzz` builds it with libFuzzer and names the target in
//! `PROFMILL_FUZZ_TARGET`. Any other build runs the target on the files that it is given.
//!
//! A target panics if a property fails, and returns whether the input was its sort of file.

#![cfg_attr(fuzzing, no_main)]

mod binaries;
mod counters;
mod coverage;
mod manifest;
mod record;
mod samples;
mod timers;

use std::sync::LazyLock;

use profmill_analyzer::Format;

type Target = fn(&[u8]) -> bool;

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    // On one thread, an input always takes the same path.
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    match std::env::var("PROFMILL_FUZZ_TARGET").expect("PROFMILL_FUZZ_TARGET").as_str() {
        "raw" => |bytes| counters::check(bytes, Format::Raw),
        "indexed" => |bytes| counters::check(bytes, Format::Indexed),
        "text" => |bytes| counters::check(bytes, Format::Text),
        "sample" => |bytes| !samples::is_binary(bytes) && samples::check(bytes),
        "binary-sample" => |bytes| samples::is_binary(bytes) && samples::check(bytes),
        "lcov" => coverage::check_text,
        "archive" => binaries::check_archive,
        "debug-info" => binaries::check_debug_info,
        "coverage" => coverage::check,
        "record" => record::check,
        "timers" => timers::check,
        "manifest" => manifest::check,
        other => panic!("there is no target {other}"),
    }
});

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| -> libfuzzer_sys::Corpus {
    if TARGET(bytes) { libfuzzer_sys::Corpus::Keep } else { libfuzzer_sys::Corpus::Reject }
});

#[cfg(not(fuzzing))]
fn main() {
    for path in std::env::args_os().skip(1) {
        TARGET(&std::fs::read(path).unwrap());
    }
}
