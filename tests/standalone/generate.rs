//! Seeded generators of profiles. Names, hashes and sizes come from small sets, so that inputs
//! share functions and sometimes disagree about them.

use profmill_analyzer::{
    BuildId, Extras, Flags, Function, Name, Profile, SiteValue, Sites, Trace, Uniform,
};
use profmill_layout::Target;
use profmill_tests::raw_writer::Machine;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..Config::default() }
}

const NAMES: [&str; 6] = ["main", "a.c:f", "dir/b.c;f", "_ZN1a1bEv", "-[A b:c:]", "größe"];
const VTABLES: [&str; 2] = ["_ZTV1A", "_ZTV1B"];

fn name(text: &'static str) -> Name {
    Name::new(text)
}

fn count() -> impl Strategy<Value = u64> {
    prop_oneof![Just(0), 0..4u64, 0..1u64 << 56]
}

/// Sites whose values are drawn from `values`; zero may repeat at a site, as in real files.
fn sites(count: u32, values: Vec<u64>, zeros: usize) -> impl Strategy<Value = Sites> {
    let site = (btree_map(select(values), 1..5u64, 0..3), vec(1..5u64, 0..=zeros));
    let sites = vec(site, count as usize);
    sites.prop_map(move |sites| {
        let values = (0..).zip(sites).flat_map(|(site, (named, unnamed))| {
            let pairs = named.into_iter().rev().chain(unnamed.into_iter().map(|count| (0, count)));
            pairs.map(move |(value, count)| SiteValue { site, value, count })
        });
        Sites { count, values: values.collect() }
    })
}

/// The sizes of a function: counters, bitmap bytes, and sites of each kind.
type Shape = (usize, usize, [u32; 3]);

fn function(
    text: &'static str,
    hash: u64,
    (counters, bitmap, kinds): Shape,
) -> impl Strategy<Value = Function> {
    let vtables = VTABLES.map(|text| name(text).md5()).to_vec();
    let sites = (
        sites(kinds[0], vec![name("main").md5()], 3),
        sites(kinds[1], vec![1, 8, 9, 513], 0),
        sites(kinds[2], vtables, 1),
    );
    // Counter 0 is never zero, or which of two mismatched records ran would depend on grouping.
    (1..9u64, vec(count(), counters - 1), vec(any::<u8>(), bitmap), sites).prop_map(
        move |(first, rest, bitmap, sites)| {
            let extras = Extras { bitmap, sites: sites.into(), ..Extras::default() };
            Function {
                name: name(text),
                hash,
                counters: [vec![first], rest].concat(),
                extras: extras.boxed(),
            }
        },
    )
}

/// One to three runs of one program.
pub fn runs(flags: Flags) -> impl Strategy<Value = Vec<Profile>> {
    let shape = || (1..4usize, 0..3usize, [0..3u32, 0..2u32, 0..2u32]);
    let others = btree_map((select(&NAMES[1..]), select(&[0, 1 << 60 | 5][..])), shape(), 0..6);
    (shape(), others, 1..4u8).prop_flat_map(move |(main, mut others, build)| {
        others.insert(("main", 0), main);
        let functions: Vec<_> =
            others.into_iter().map(|((text, hash), shape)| function(text, hash, shape)).collect();
        let run = (functions, 0..3usize).prop_map(move |(functions, first_called)| {
            let called = functions
                .iter()
                .filter(|function| function.hash == 0)
                .map(|function| function.name.md5());
            let mut called: Vec<u64> = called.collect();
            let first_called = first_called % called.len();
            called.rotate_left(first_called);
            let traces = Vec::from_iter(
                flags.has(Flags::TEMPORAL).then_some(Trace { weight: 1, functions: called }),
            );
            Profile {
                flags,
                functions,
                binary_ids: vec![BuildId::new(&[build; 20])],
                vtable_names: VTABLES.map(name).to_vec(),
                traces_seen: traces.len() as u64,
                traces,
                ..Profile::default()
            }
        });
        vec(run, 1..4)
    })
}

pub fn flags() -> impl Strategy<Value = Flags> {
    select(vec![
        Flags::NONE,
        Flags::IR,
        Flags::IR | Flags::CONTEXT_SENSITIVE | Flags::ENTRY_FIRST,
        Flags::IR | Flags::TEMPORAL,
    ])
}

pub fn profile() -> impl Strategy<Value = Profile> {
    flags().prop_flat_map(runs).prop_map(|mut runs| runs.remove(0))
}

pub fn machine(versions: std::ops::RangeInclusive<u32>) -> impl Strategy<Value = Machine> {
    (versions, select(&Target::ALL[..]))
        .prop_map(|(version, target)| Machine { target, ..Machine::new(version) })
}

/// The files of several runs of several programs, each loaded at another address.
pub fn files() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let programs = flags().prop_flat_map(|flags| vec((runs(flags), machine(4..=11), 0..4u8), 1..4));
    programs.prop_map(|programs| {
        let encode = |(index, run, machine, format): (usize, Profile, Machine, u8)| {
            let raw = Machine { base: machine.base + 4096 * index as u64, ..machine }.write(&run);
            match format {
                0 => crate::to_text(&crate::merge(&[raw]).profile),
                1 => crate::gzip(&raw),
                _ => raw,
            }
        };
        let runs = programs.into_iter().flat_map(|(runs, machine, format)| {
            runs.into_iter().enumerate().map(move |(index, run)| (index, run, machine, format))
        });
        runs.map(encode).collect()
    })
}

/// Gives every function uniform counts: all of its even counters' executions, and none of the odd.
pub fn with_uniform_counters(mut profile: Profile) -> Profile {
    for function in &mut profile.functions {
        let uniform = (0..)
            .zip(&function.counters)
            .map(|(index, &all)| Uniform { whole_wave: all * (1 - index % 2), all });
        function.extras.get_or_insert_default().uniform = uniform.collect();
    }
    profile
}
