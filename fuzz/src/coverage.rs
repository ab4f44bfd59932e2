//! Coverage, from a binary and from text.

use std::io::{Cursor, sink};

use profmill_analyzer::Merger;
use profmill_analyzer::coverage::html::Order;
use profmill_analyzer::coverage::{
    BranchStyle, Coverage, ExportOptions, File, Function, LineCoverage, Listing, ListingOptions,
    Mappings, Patch, Project, Review, Selection, SourceTree, TableOptions, Title,
};

/// Every file has this text.
struct Everywhere<'a>(&'a [u8]);

impl SourceTree for Everywhere<'_> {
    fn read(&self, _: &[u8]) -> Option<Vec<u8>> {
        Some(self.0.into())
    }
}

/// The input is a text profile, then a zero byte, then a binary.
pub fn check(bytes: &[u8]) -> bool {
    let Some(zero) = bytes.iter().position(|&byte| byte == 0) else { return false };
    let mut mappings = Mappings::default();
    let Ok(mapping) = mappings.read(Cursor::new(&bytes[zero + 1..])) else { return true };
    mappings.add("program".into(), mapping);
    let merger = Merger::default();
    merger.add(&bytes[..zero], 1);
    let Ok(merge) = merger.finish().unwrap().into_one().into_counters() else { return true };
    let source = "größe(<a>);\n".repeat(30);
    for coverage in [Coverage::as_llvm_cov(&mappings, &merge), Coverage::new(mappings, &merge)] {
        coverage.iter().for_each(|coverage| {
            check_report(&coverage.report(), &Review::default(), source.as_bytes())
        });
    }
    true
}

/// The input is read as an lcov file, as a patch and as source.
pub fn check_text(text: &[u8]) -> bool {
    let mut lcov = LineCoverage::read(text).unwrap_or_default();
    let mut written = Vec::new();
    lcov.write(&mut written).unwrap();
    let again = LineCoverage::read(&written).expect("what was written can be read");
    assert_eq!(again.totals().lines, lcov.totals().lines);

    lcov.add(
        LineCoverage::read(b"SF:a.rs\nDA:1,0\nend_of_record\nSF:a.c\nDA:1,1\nend_of_record")
            .unwrap(),
    );
    let project = Project { tree: &Everywhere(text), ..Project::default() };
    let coverage = Coverage::of_project(&Mappings::default(), &[], lcov, &project).unwrap();
    let (all, patch) = (coverage.report(), Patch::read(text).ok());
    check_report(&all, &Review::new(&all, patch.as_ref(), Some(&again)), text);
    true
}

fn check_report(all: &Selection, review: &Review, source: &[u8]) {
    for (_, totals) in &all.files {
        for share in [totals.lines, totals.regions, totals.functions, totals.branches] {
            assert!(share.covered <= share.count, "more is covered than there is");
        }
    }
    can_be_exported(all, review);
    can_be_listed(all, source);
}

fn can_be_exported(all: &Selection, review: &Review) {
    let options = ExportOptions::default();
    let mut json = Vec::new();
    all.write_json(options, &mut json).unwrap();
    serde_json::from_slice::<serde_json::Value>(&json).expect("the export is JSON");
    all.write_lcov(options, &mut sink()).unwrap();
    all.write_cobertura(options, 0, &mut sink()).unwrap();
    all.write_sonar(options, &mut sink()).unwrap();
    let columns =
        TableOptions { mcdc: Some(true), color: true, width: Some(60), ..TableOptions::default() };
    all.write_table(review, columns, &mut sink()).unwrap();
    all.write_function_table(|_| "f".into(), review, columns, &mut sink()).unwrap();
    all.write_markdown(review, columns, &mut sink()).unwrap();
    all.write_annotations(review, &mut sink()).unwrap();
    all.write_llvm_table(columns, &mut sink()).unwrap();
    all.write_llvm_function_tables(columns, |_| "f".into(), &mut sink()).unwrap();
}

fn can_be_listed(all: &Selection, source: &[u8]) {
    let options = ListingOptions {
        line_counts: true,
        region_counts: true,
        branches: Some(BranchStyle::Percent),
        mcdc: true,
        expansions: true,
        instantiations: true,
        binary_counts: false,
        color: true,
    };
    let (read, name) = (|_: &File| Ok(source.into()), |_: &Function| "f".into());
    let listing = Listing::new(all.coverage, options, &read, &name);
    for (file, totals) in &all.files {
        listing.problem(file);
        listing.write_file(file, Title::Path, &mut Vec::new()).unwrap();
        listing.source_html(file, totals, [80.0, 100.0]);
    }
    all.tree(&|_| String::new(), Order::LeastCovered, [80.0, 100.0]);
}
