//! What a change did to coverage: how much of its own lines ran, and what was lost or gained.

use bstr::ByteSlice;
use foldhash::HashMap;

use super::lines::{FileLines, LineCoverage};
use super::model::File;
use super::patch::Patch;
use super::paths::is_absolute;
use super::ranges::LineRanges;
use super::selection::Selection;
use super::share::{Share, Totals};
use crate::words::printable;

/// What a report is compared with. The default is nothing.
#[derive(Default)]
pub struct Review<'a> {
    /// The counts of each file's changed lines, if there is a patch.
    pub changed: Option<Vec<(&'a File, FileLines)>>,
    /// If there is a baseline, how the report differs from it.
    pub movement: Option<Movement>,
}

/// The difference from a baseline.
pub struct Movement {
    /// The baseline's lines.
    pub before: Share,
    /// The files that differ, in order of name.
    pub files: Vec<FileMovement>,
}

/// One file's difference from a baseline.
pub struct FileMovement {
    /// For display.
    pub name: String,
    /// Its lines in the baseline.
    pub before: Share,
    /// Its lines now.
    pub after: Share,
    /// The lines that ran and no longer do, if it is known which line was which.
    pub lost: LineRanges,
    /// The reverse.
    pub gained: LineRanges,
}

impl<'a> Review<'a> {
    /// The paths in `patch` are the files' names. With both, it leads from `baseline` to the report.
    pub fn new(
        selection: &Selection<'a>,
        patch: Option<&Patch>,
        baseline: Option<&LineCoverage>,
    ) -> Self {
        let changed_lines = |patch: &Patch, file: &'a File| {
            let (added, mut lines) = (&patch.of(file.name())?.added, FileLines::default());
            let all = selection.coverage.lines_of(file).lines();
            all.filter(|&(line, _)| added.contains(line))
                .for_each(|(line, count)| lines.push(line..=line, count));
            (!lines.stretches.is_empty()).then_some((file, lines))
        };
        let files = || selection.files.iter().map(|&(file, _)| file);
        Self {
            changed: patch
                .map(|patch| files().filter_map(|file| changed_lines(patch, file)).collect()),
            movement: baseline.map(|baseline| Movement::new(selection, patch, baseline)),
        }
    }

    /// How many of the changed lines ran, if there is a patch.
    pub fn changed_lines(&self) -> Option<Share> {
        let each = self.changed.as_ref()?.iter().map(|(_, lines)| lines.totals());
        Some(each.sum::<Totals>().lines)
    }
}

impl Movement {
    fn new(selection: &Selection, patch: Option<&Patch>, baseline: &LineCoverage) -> Self {
        let coverage = selection.coverage;
        let change = |file: &File| patch.and_then(|patch| patch.of(file.name()));
        let by_old_name: HashMap<&[u8], &File> = coverage
            .files()
            .iter()
            .map(|file| (change(file).map_or(file.name(), |change| &change.old_name), file))
            .collect();
        // A baseline may have the whole paths of another checkout. The closest fit is the file.
        let (mut old, mut gone) = (HashMap::<usize, (usize, &FileLines)>::default(), Vec::new());
        for (path, lines) in baseline.files() {
            let tails = path.find_iter("/").map(|at| at + 1).filter(|_| is_absolute(path));
            let found = [0]
                .into_iter()
                .chain(tails)
                .find_map(|at| Some((at, by_old_name.get(&path[at..])?)));
            match found {
                Some((skipped, file)) => {
                    let closest = old.entry(file.index()).or_insert((skipped, lines));
                    *closest = std::cmp::min_by_key(*closest, (skipped, lines), |it| it.0);
                }
                None if is_absolute(path) && !path.starts_with(coverage.root()) => {}
                None => gone.push((path.strip_prefix(coverage.root()).unwrap_or(path), lines)),
            }
        }

        let nothing = FileLines::default();
        let mut files = Vec::new();
        for (file, _) in selection.counted_files() {
            let (before, after) =
                (old.get(&file.index()).map_or(&nothing, |it| it.1), coverage.lines_of(file));
            let is_in_place =
                patch.is_some() || before.lines().map(|at| at.0).eq(after.lines().map(|at| at.0));
            let ran_before = |line| {
                let line = change(file).map_or(Some(line), |change| change.old_line(line))?;
                Some(before.count(line).filter(|_| is_in_place)? > 0)
            };
            let [lost, gained] = [false, true].map(|runs| {
                let flipped = after.lines().filter(|&(line, count)| {
                    (count > 0) == runs && ran_before(line) == Some(!runs)
                });
                flipped.map(|(line, _)| line..=line).collect()
            });
            let (before, after) = (before.totals().lines, after.totals().lines);
            files.push(FileMovement { name: file.name_text(), before, after, lost, gained });
        }
        files.extend(gone.into_iter().map(|(name, lines)| FileMovement {
            name: printable(name),
            before: lines.totals().lines,
            after: Share::default(),
            lost: LineRanges::default(),
            gained: LineRanges::default(),
        }));
        let mut before = Share::default();
        for file in &files {
            before = Share {
                covered: before.covered + file.before.covered,
                count: before.count + file.before.count,
            };
        }
        files.retain(|file| file.before != file.after || !file.lost.is_empty());
        files.sort_by(|a, b| a.name.cmp(&b.name));
        Self { before, files }
    }
}
