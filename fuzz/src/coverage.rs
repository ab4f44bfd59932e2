//! Coverage mappings. The input is a text profile, then a zero byte, then a binary.

use std::io::{Cursor, sink};

use profmill_analyzer::Merger;
use profmill_analyzer::coverage::{
    BranchStyle, Coverage, ExportOptions, File, Function, Listing, ListingOptions, Mappings,
    Selection, TableOptions,
};

pub fn check(bytes: &[u8]) -> bool {
    let Some(zero) = bytes.iter().position(|&byte| byte == 0) else { return false };
    let mut mappings = Mappings::default();
    let Ok(mapping) = mappings.read(Cursor::new(&bytes[zero + 1..])) else { return true };
    mappings.add("program".into(), mapping);
    let merger = Merger::default();
    merger.add(&bytes[..zero], 1);
    let Ok(coverage) = Coverage::new(
        mappings,
        &merger.finish().unwrap().into_one().into_counters().unwrap_or_default(),
    ) else {
        return true;
    };
    let all = coverage.select(coverage.files());
    for (_, totals) in &all.files {
        for share in [totals.lines, totals.regions, totals.functions, totals.branches] {
            assert!(share.covered <= share.count, "more is covered than there is");
        }
    }
    can_be_exported(&all);
    can_be_listed(&all);
    true
}

fn can_be_exported(all: &Selection) {
    let options = ExportOptions::default();
    let mut json = Vec::new();
    all.write_json(options, &mut json).unwrap();
    serde_json::from_slice::<serde_json::Value>(&json).expect("the export is JSON");
    all.write_lcov(options, &mut sink()).unwrap();
    all.write_cobertura(options, 0, &mut sink()).unwrap();
    let columns = TableOptions {
        regions: true,
        instantiations: true,
        branches: true,
        mcdc: true,
        color: true,
    };
    all.write_table(columns, &mut sink()).unwrap();
    all.write_function_tables(columns, |_| "f".into(), &mut sink()).unwrap();
}

fn can_be_listed(all: &Selection) {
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
    let (read, name) =
        (|_: &File| Ok("größe(<a>);\n".repeat(30).into()), |_: &Function| "f".into());
    let listing = Listing::new(all.coverage, options, &read, &name);
    for (file, totals) in &all.files {
        listing.problem(file);
        listing.write_file(file, true, &mut Vec::new()).unwrap();
        listing.source_html(file, totals, [80.0, 100.0]);
    }
    all.tree(&|_| String::new(), [80.0, 100.0]);
}
