//! A [`Review`] as one row for each file.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use foldhash::HashMap;
use serde::Serialize;

use crate::coverage::{File, LineCoverage, LineRanges, Patch, Review, Selection, Share};

/// What a change did to the coverage of some files.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Reviewed {
    /// How many of the changed lines ran, if there is a patch.
    pub changed: Option<Share>,
    /// The baseline's lines, if there is one.
    pub before: Option<Share>,
    /// The lines now.
    pub after: Share,
    /// Those that the patch changes or that differ from the baseline, in order of name.
    pub files: Vec<ReviewedFile>,
    /// The files of the patch in which no changed line is counted.
    pub uncounted: Vec<String>,
}

/// What a change did to the coverage of one file.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ReviewedFile {
    /// Its path from the top of the project.
    pub name: String,
    /// The path that it was compiled at, unless only the baseline has it.
    pub path: Option<String>,
    /// How many of its changed lines ran.
    pub changed: Share,
    /// Its lines in the baseline, or now if there is none.
    pub before: Share,
    /// Its lines now.
    pub after: Share,
    /// The changed lines that have code.
    pub changed_lines: Vec<u32>,
    /// The lines that ran in the baseline, and no longer do.
    pub lost_lines: Vec<u32>,
    /// The reverse.
    pub gained_lines: Vec<u32>,
}

impl Reviewed {
    /// See [`Review::new`].
    pub fn new(
        selection: &Selection,
        patch: Option<&Patch>,
        baseline: Option<&LineCoverage>,
    ) -> Self {
        let review = Review::new(selection, patch, baseline);
        let reported: HashMap<String, (&File, Share)> = selection
            .files
            .iter()
            .map(|&(file, all)| (file.name_text(), (file, all.lines)))
            .collect();
        let unchanged = |name: &String| {
            let own = reported.get(name);
            let (path, lines) = own.map(|(file, lines)| (file.path_text().into(), *lines)).unzip();
            let lines = lines.unwrap_or_default();
            ReviewedFile {
                name: name.clone(),
                path,
                before: lines,
                after: lines,
                ..Default::default()
            }
        };
        let mut files = BTreeMap::new();
        for (file, lines) in review.changed.iter().flatten() {
            let row = files.entry(file.name_text()).or_insert_with_key(unchanged);
            row.changed = lines.totals().lines;
            row.changed_lines = lines.lines().map(|(line, _)| line).collect();
        }
        let names = patch.into_iter().flat_map(Patch::names).map(|name| name.to_str_lossy().into());
        let uncounted = names.filter(|name: &String| !files.contains_key(name)).collect();
        let each = |lines: &LineRanges| lines.iter().flatten().collect();
        for moved in review.movement.iter().flat_map(|movement| &movement.files) {
            let row = files.entry(moved.name.clone()).or_insert_with_key(unchanged);
            (row.before, row.lost_lines, row.gained_lines) =
                (moved.before, each(&moved.lost), each(&moved.gained));
        }
        Self {
            changed: review.changed_lines(),
            before: review.movement.map(|movement| movement.before),
            after: selection.totals.lines,
            files: files.into_values().collect(),
            uncounted,
        }
    }
}
