//! Timer files.

use std::io::sink;

use profmill_analyzer::input::{Content, identify};
use profmill_analyzer::timers::{CallTree, Clones, Times};
use profmill_analyzer::{Fate, Format};

pub fn check(bytes: &[u8]) -> bool {
    let Some(once) = sum(&[(bytes, 1)]) else {
        return identify("", bytes) == Content::Profile(Format::Times);
    };
    let written = once.to_bytes();
    let again = sum(&[(&written, 1)]).expect("what was written can be read");
    assert!(again.to_bytes() == written, "adding up changed a sum");
    let [twice, doubled] = [&[(bytes, 1), (bytes, 1)][..], &[(bytes, 2)]].map(sum);
    assert!(twice.unwrap().to_bytes() == doubled.unwrap().to_bytes(), "a weight is a repeat");

    let programs = once.by_program();
    let parts: Vec<Vec<u8>> = programs.values().map(Times::to_bytes).collect();
    let joined = sum(&parts.iter().map(|part| (&part[..], 1)).collect::<Vec<_>>());
    assert_eq!(joined.map_or(0, |joined| joined.runs()), once.runs(), "a run is in one program");

    let tree = CallTree::new(&once, &[], Clones::Folded);
    serde_json::to_writer(sink(), &(&tree, tree.speedscope())).unwrap();
    tree.write_folded(&mut sink()).unwrap();
    true
}

fn sum(inputs: &[(&[u8], u64)]) -> Option<Times> {
    let mut times = Times::default();
    let is_good = |&(bytes, weight)| !matches!(times.add(bytes, weight), Fate::Rejected(_));
    inputs.iter().all(is_good).then_some(times)
}
