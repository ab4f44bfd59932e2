//! The viewer's queries.

use std::cmp::Reverse;

use profmill_analyzer::explore::{Column, Comparison, Explorer, Loaded, Loader, Query, Scoping};
use profmill_analyzer::{Cause, Demangled, Function};
use proptest::prelude::*;

use crate::{function, raw};

fn load(bytes: &[u8]) -> Loaded {
    let mut loader = Loader::default();
    loader.add_bytes("input", bytes);
    loader.finish().unwrap()
}

#[test]
fn scopes_are_read_from_names() {
    for (name, namespace) in [
        ("main", ""),
        ("alloc::vec::from_elem::<core::option::Option<u8>>", "alloc::vec"),
        ("app::run::{closure#0}", "app"),
        ("app::apply::<fn(u8) -> a::B>::{closure#1}", "app"),
        ("<alloc::vec::Vec<a::B> as core::ops::Drop>::drop", "alloc::vec::Vec"),
        ("<&str as clap::IntoValue>::into", "clap::IntoValue"),
        ("<char>::is_whitespace", ""),
        ("std::pair<int, a::b> geo::make<int>(a::b const&)", "geo"),
        ("std::vector<int>::operator<<(std::ostream&)", "std::vector"),
        ("geo::Shape::operator unsigned int() const", "geo::Shape"),
        ("geo::operators::add(int)", "geo::operators"),
        ("(anonymous namespace)::helper(int)", "(anonymous namespace)"),
        ("geo::walk(int)::{lambda()#1}::operator()() const", "geo"),
    ] {
        let function = Demangled { name: name.into(), file: None };
        assert_eq!(Scoping::Namespace.scope(&function), namespace, "{name}");
        assert_eq!(Some(&*Scoping::Crate.scope(&function)), namespace.split("::").next());
    }
}

#[test]
fn an_operator_keeps_its_signs() {
    for (name, own) in [
        ("_ZN3geo4GridixEi", "operator[]"),
        ("_ZN3geo4GridclEi", "operator()"),
        ("_ZN3geo4GridlsEi", "operator<<"),
        ("_ZN3geo4GridnwEm", "operator new"),
    ] {
        let loaded = load(&raw(1, &[function(name, &[1])]));
        let page = Explorer::new(&loaded.download).functions(Query::default(), 0, 1);
        assert_eq!(page.rows[0].segments[..2], ["geo::Grid::", own]);
    }
}

#[test]
fn a_mangled_name_finds_its_function() {
    let loaded = load(&raw(1, &[function("_ZN3geo4walkEii", &[1]), function("walk", &[2])]));
    let query = Query { search: "_ZN3geo4walkEii".into(), ..Query::default() };
    let page = Explorer::new(&loaded.download).functions(query, 0, 9);
    assert_eq!((page.total, &*page.rows[0].demangled), (1, "geo::walk(int, int)"));
}

#[test]
fn answers_are_the_same_at_every_step_of_preparing() {
    let name = |number: u64| format!("_ZN3geo4f{:03}Ev", number * 7 % 300);
    let functions = (0..300).map(|number| function(&name(number), &[number % 9, number]));
    let loaded = load(&raw(1, &Vec::from_iter(functions)));
    let query = Query { search: "geo::f 99".into(), sort: Column::Name, ..Query::default() };
    let is_ready_after = |steps: &usize| {
        let explorer = Explorer::new(&loaded.download);
        let is_ready = !(0..*steps).all(|_| explorer.prepare());
        let rows = explorer.functions(query.clone(), 0, 9).rows;
        let names = Vec::from_iter(rows.iter().map(|row| &*row.demangled));
        assert_eq!(names, ["geo::f099()", "geo::f199()", "geo::f299()"], "{steps} steps");
        is_ready
    };
    assert!((0..20).find(is_ready_after).is_some_and(|steps| steps > 3));
}

#[test]
fn samples_have_cutoffs_by_line_and_are_compared_only_with_samples() {
    let samples = load(b"main:1000:1\n 1: 995\n 2: inlined:5\n  1: 5\n");
    let samples = Explorer::new(&samples.download);
    let hotness = samples.hotness();
    assert_eq!((hotness.counters, hotness.hot.min_count, hotness.cold.min_count), (2, 995, 5));

    let counters = load(b":ir\nmain\n1\n1\n5\n");
    let error = Comparison::new(&samples, &Explorer::new(&counters.download)).err().unwrap();
    assert_eq!(error.cause(), Cause::Incompatible);
}

fn functions() -> impl Strategy<Value = Vec<Function>> {
    let name = "([abAB]{1,2}::){0,2}[abAB<>( é]{0,4}[ab](\\.cold|\\.isra\\.0)?";
    let counters = prop::collection::vec(0..2000u64, 1..4);
    prop::collection::btree_map(name, counters, 1..30).prop_map(|functions| {
        functions.iter().map(|(name, counters)| function(name, counters)).collect()
    })
}

proptest! {
    #![proptest_config(crate::generate::seeded(100))]

    #[test]
    fn a_query_is_a_filter_and_a_sort(
        functions in functions(),
        search in "[abA: ]{0,4}",
        sort in prop::sample::select(&[Column::Counts, Column::Calls, Column::MaxCount, Column::Name]),
        reverse: bool,
        offset in 0..5usize,
    ) {
        let loaded = load(&raw(1, &functions));
        let explorer = Explorer::new(&loaded.download);
        let mut rows = explorer.functions(Query::default(), 0, usize::MAX).rows;
        let words = search.to_lowercase();
        rows.retain(|row| words.split_whitespace().all(|word| row.demangled.to_lowercase().contains(word)));
        match sort {
            Column::Counts => rows.sort_by_key(|row| Reverse(row.counts)),
            Column::Calls => rows.sort_by_key(|row| Reverse(row.calls)),
            Column::MaxCount => rows.sort_by_key(|row| Reverse(row.max_count)),
            Column::Name => rows.sort_by_key(|row| row.demangled.to_lowercase()),
        }
        if reverse {
            rows.reverse();
        }
        let page = explorer.functions(Query { search, sort, reverse, ..Query::default() }, offset, 7);
        prop_assert_eq!(page.total, rows.len());
        prop_assert_eq!(page.rows, Vec::from_iter(rows.into_iter().skip(offset).take(7)));
    }

    #[test]
    fn clones_and_scopes_add_up(functions in functions()) {
        let loaded = load(&raw(1, &functions));
        let explorer = Explorer::new(&loaded.download);
        let list = |query| explorer.functions(query, 0, usize::MAX).rows;
        let all = list(Query { expanded: (0..30).collect(), ..Query::default() });
        for rows in all.chunk_by(|_, next| next.is_clone) {
            let (parent, clones) = rows.split_first().unwrap();
            prop_assert_eq!(parent.segments.concat(), parent.demangled.clone());
            prop_assert_eq!(clones.len(), parent.clones);
            for clone in clones {
                prop_assert_eq!(&explorer.function(&clone.name).unwrap().row, parent);
            }
            let counts: u64 = clones.iter().map(|clone| clone.counts).sum();
            prop_assert!(clones.is_empty() || counts == parent.counts);
        }
        for scoping in [Scoping::Crate, Scoping::Namespace, Scoping::File] {
            let treemap = explorer.treemap(scoping);
            let mut whole = treemap.other_share;
            for group in treemap.groups {
                let rows = list(Query { scope: Some((scoping, group.name)), ..Query::default() });
                let share: f64 = rows.iter().map(|row| row.share).sum();
                prop_assert!((share - group.share).abs() < 1e-9);
                whole += share;
            }
            prop_assert!((whole - 1.0).abs() < 1e-9);
        }
    }
}
