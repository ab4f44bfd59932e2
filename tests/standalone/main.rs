//! Suites that need nothing but Rust.

mod account;
mod archives;
mod builds;
mod command_line;
mod coverage;
mod explore;
mod folders;
mod front_ends;
mod generate;
mod layers;
mod lcov;
mod limits;
mod merging;
mod properties;
mod record;
mod refusals;
mod reports;
mod samples;
mod stored;
mod times;
#[cfg(target_os = "linux")]
mod watch;

use profmill_analyzer::counters::indexed::{self, IndexedVersion};
use profmill_analyzer::{BuildId, CounterMerge, Fate, Function, Merger, Name, Profile};
use profmill_tests::raw_writer::Machine;

fn function(name: &str, counters: &[u64]) -> Function {
    Function {
        name: Name::new(name.to_owned()),
        hash: 7,
        counters: counters.to_vec(),
        extras: None,
    }
}

/// A raw v10 profile of the build whose ID is eight times `build`.
fn raw(build: u8, functions: &[Function]) -> Vec<u8> {
    let binary_ids = vec![BuildId::new(&[build; 8])];
    Machine::new(10).write(&Profile {
        functions: functions.to_vec(),
        binary_ids,
        ..Profile::default()
    })
}

fn with_word(mut file: Vec<u8>, index: usize, word: u64) -> Vec<u8> {
    file[8 * index..][..8].copy_from_slice(&word.to_le_bytes());
    file
}

/// What the runtime makes of a damaged pool: a profile of nothing, with the pool as its padding.
fn set_aside(pool: &[u8]) -> Vec<u8> {
    let lid = Machine::new(10).write(&Profile::default());
    let lid = with_word(with_word(lid, 6, pool.len() as u64), 12, profmill_layout::FILLER_MARK);
    [&lid, pool].concat()
}

/// Merges inputs that must all be good.
#[track_caller]
fn merge(inputs: &[impl AsRef<[u8]>]) -> CounterMerge {
    let merger = Merger::default();
    for input in inputs {
        let fate = merger.add(input.as_ref(), 1);
        assert!(!matches!(fate, Fate::Rejected(_)), "{fate:?}");
    }
    merger.finish().unwrap().into_one().into_counters().unwrap()
}

fn to_indexed(profile: &Profile, version: IndexedVersion) -> Vec<u8> {
    let mut bytes = Vec::new();
    indexed::write(profile, version, &mut bytes).unwrap();
    bytes
}

fn to_text(profile: &Profile) -> Vec<u8> {
    let mut bytes = Vec::new();
    profmill_analyzer::counters::text::write(profile, &mut bytes).unwrap();
    bytes
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    ruzstd::encoding::compress_to_vec(bytes, ruzstd::encoding::CompressionLevel::Fastest)
}
