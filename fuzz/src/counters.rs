//! Raw, indexed and text profiles.

use std::io::sink;

use profmill_analyzer::counters::indexed::{self, IndexedVersion};
use profmill_analyzer::counters::text;
use profmill_analyzer::explore::{Comparison, Explorer, Loader, Query, Scoping};
use profmill_analyzer::input::identify;
use profmill_analyzer::report::{Grouping, Matcher, Ranking, Top};
use profmill_analyzer::{
    Cause, CounterMerge, Fate, Format, FunctionOrder, Merger, OverlapOptions, Profile, ProfileFile,
    ShowJson, ShowOptions, overlap, read, show,
};

pub fn check(bytes: &[u8], format: Format) -> bool {
    if identify("", bytes).format(bytes) != Ok(Some(format)) {
        return false;
    }
    let file = read(bytes, Vec::new());
    if format == Format::Indexed {
        let streamed = indexed::read(bytes, bytes.len() as u64).ok().map(|file| file.profile);
        assert_eq!(streamed.as_ref(), file.as_ref().ok().map(|file| &file.profile));
    }
    let Ok(file) = file else { return true };
    can_be_shown(&file);
    let Profile { traces, .. } = &file.profile;
    FunctionOrder::of(traces).write(&file.profile.symbols(), traces, &mut sink()).unwrap();
    let Some(merged) = merge(bytes, &[1]) else { return true };
    let [twice, doubled] = [&[1, 1][..], &[2]].map(|weights| merge(bytes, weights).unwrap());
    assert_eq!(counters(&twice.profile), counters(&doubled.profile), "a weight is a repeat");
    can_be_written(&merged);
    can_be_reported(&merged.profile);
    can_be_explored(bytes);
    true
}

/// `None` if the merger leaves out what could be read, for which there are few reasons.
fn merge(bytes: &[u8], weights: &[u64]) -> Option<CounterMerge> {
    let merger = Merger::default();
    for &weight in weights {
        if let Fate::Rejected(error) = merger.add(bytes, weight) {
            assert!(
                matches!(error.cause(), Cause::CorruptCounter | Cause::Incompatible)
                    || error.to_string().contains("the hash that it is stored under"),
                "{error}"
            );
            return None;
        }
    }
    merger.finish().unwrap().into_one().into_counters().ok()
}

fn counters(profile: &Profile) -> Vec<(&[u8], u64, &[u64])> {
    profile.functions.iter().map(|f| (f.name.as_bytes(), f.hash, &f.counters[..])).collect()
}

fn can_be_shown(file: &ProfileFile) {
    let options = ShowOptions {
        all_functions: true,
        counts: true,
        ic_targets: true,
        memop_sizes: true,
        show_vtables: true,
        value_cutoff: 1,
        topn: 3,
        detailed_summary: true,
        binary_ids: true,
        temporal_profile_traces: true,
        ..ShowOptions::default()
    };
    show(file, &options, &mut sink()).unwrap();
    serde_json::to_writer(sink(), &ShowJson::new(file, &options)).unwrap();
    let options = OverlapOptions { value_cutoff: Some(0), ..OverlapOptions::default() };
    overlap(("", &file.profile), ("", &file.profile), &options, &mut sink()).unwrap();
}

fn can_be_written(merged: &CounterMerge) {
    let write = |profile: &Profile, version| {
        let mut bytes = Vec::new();
        indexed::write(profile, version, &mut bytes).unwrap();
        bytes
    };
    let read_back = |bytes: &[u8]| {
        let back = merge(bytes, &[1]).expect("what was written can be merged");
        assert_eq!(counters(&back.profile), counters(&merged.profile));
        back.profile
    };
    for version in [IndexedVersion::OLDEST, merged.version] {
        let written = write(&merged.profile, version);
        let again = write(&read_back(&written), version);
        assert!(written == again || merged.profile.functions.is_empty(), "merging changed a merge");
    }
    // Text cannot hold every name, and says so.
    let mut written = Vec::new();
    if text::write(&merged.profile, &mut written).is_ok() {
        read_back(&written);
    }
}

fn can_be_reported(profile: &Profile) {
    serde_json::to_writer(sink(), &Top::new(&Ranking::new(profile, Grouping::default()), 3))
        .unwrap();
    if let Ok(mut matcher) = Matcher::new(profile) {
        matcher.add_profile(profile);
        assert_eq!(matcher.finish(3).stale_functions, 0, "a profile matches itself");
    }
}

/// Asks what the viewer asks.
pub fn can_be_explored(bytes: &[u8]) {
    let mut loader = Loader::default();
    loader.add_bytes("", bytes);
    let Ok(loaded) = loader.finish() else { return };
    let explorer = Explorer::new(&loaded.download);
    let top = explorer.functions(Query::default(), 0, 2);
    let details: Vec<_> = top.rows.iter().map(|row| explorer.function(&row.name)).collect();
    let views = (explorer.outline(), explorer.hotness(), explorer.treemap(Scoping::Crate));
    serde_json::to_writer(sink(), &(loaded.account, top, details, views)).unwrap();
    Comparison::new(&explorer, &explorer).unwrap();
}
