//! What the text and HTML listings share: their options, and the source files, each read once.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::OnceLock;

use super::model::{Condition, Coverage, Decision, File, Function, Rules, TestVector};
use super::segments::{Line, Segment};
use super::source::colours::Colours;
use super::source::text::SourceText;
use super::source::tokens::Language;
use super::view::View;

/// What a listing shows besides source.
#[derive(Clone, Copy, Debug, Default)]
pub struct ListingOptions {
    /// Each line's count. HTML always has them.
    pub line_counts: bool,
    /// The count of each region that differs from its line's. HTML always has them.
    pub region_counts: bool,
    /// Both sides of each condition. HTML always has them.
    pub branches: Option<BranchStyle>,
    /// The test vectors of each MC/DC decision. HTML always has them.
    pub mcdc: bool,
    /// The body of each macro where it is used. HTML always has those that ran only in part.
    pub expansions: bool,
    /// Each instantiation of a generic function on its own.
    pub instantiations: bool,
    /// 1 in place of any count above zero.
    pub binary_counts: bool,
    /// Colour in text.
    pub color: bool,
}

/// How to show the sides of a condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BranchStyle {
    /// How often each was taken.
    Count,
    /// Each one's share.
    Percent,
}

/// Why a file's listing is missing or misleading.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SourceProblem {
    /// What the reader said.
    #[error("{0}")]
    Unreadable(String),
    /// It is not the text that was compiled.
    #[error("it has changed since it was compiled, so it has no counts: build and run again")]
    Changed,
    /// Under llvm-cov's rules, the mapping has code past its last line.
    #[error("it is shorter than when it was compiled, so the counts may be on the wrong lines")]
    Shorter,
}

type ReadSource<'a> = dyn Fn(&File) -> Result<Vec<u8>, String> + Sync + 'a;
type NameFunction<'a> = dyn Fn(&Function) -> String + Sync + 'a;

/// Knows which tests ran each line.
pub trait TestsByLine: Sync {
    /// The names of the tests for each line of `file` that any ran.
    fn tests_by_line(&self, file: &File) -> BTreeMap<u32, Vec<&str>>;
}

/// Writes source with its counts. Any number of threads may share one.
pub struct Listing<'a> {
    pub(super) coverage: &'a Coverage,
    pub(super) options: ListingOptions,
    pub(super) name: &'a NameFunction<'a>,
    pub(super) tests: Option<&'a dyn TestsByLine>,
    read: &'a ReadSource<'a>,
    sources: Vec<OnceLock<Result<ListedSource, SourceProblem>>>,
}

impl<'a> Listing<'a> {
    /// `read` gives a file's bytes or says why not, and `name` gives what to call a function.
    pub fn new(
        coverage: &'a Coverage,
        mut options: ListingOptions,
        read: &'a ReadSource<'a>,
        name: &'a NameFunction<'a>,
    ) -> Self {
        options.binary_counts |= coverage.single_byte;
        let sources = coverage.files().iter().map(|_| OnceLock::new()).collect();
        Self { coverage, options, name, tests: None, read, sources }
    }

    /// Has web pages show the `tests` that ran each line.
    pub fn with_tests(self, tests: &'a dyn TestsByLine) -> Self {
        Self { tests: Some(tests), ..self }
    }

    /// What is wrong with a file's source, if anything.
    pub fn problem(&self, file: &File) -> Option<SourceProblem> {
        let ends = self.coverage.functions_of(file).flat_map(|function| {
            function.regions_in(function.body).iter().map(|region| region.span.end.line)
        });
        match self.source(file.index()) {
            Err(problem) => Some(problem.clone()),
            Ok(_) if self.coverage.rules == Rules::Profmill => None,
            // A region may end at the start of the line after the last.
            Ok(source) => (ends.max() > Some(source.text.line_count().saturating_add(1)))
                .then_some(SourceProblem::Shorter),
        }
    }

    pub(super) fn source(&self, index: usize) -> &Result<ListedSource, SourceProblem> {
        let file = &self.coverage.files()[index];
        self.sources[index].get_or_init(|| {
            if file.is_changed {
                return Err(SourceProblem::Changed);
            }
            let text = SourceText::new((self.read)(file).map_err(SourceProblem::Unreadable)?);
            Ok(ListedSource { text, language: Language::of(file.path()), colours: OnceLock::new() })
        })
    }

    /// A count in at most five characters.
    pub(super) fn brief(&self, count: u64) -> String {
        abbreviate(if self.options.binary_counts { count.min(1) } else { count })
    }

    /// What to show for one side of a condition.
    pub(super) fn side(&self, count: u64, both: [u64; 2]) -> Cow<'static, str> {
        match (self.options.branches, both.map(|count| count as f64).iter().sum::<f64>()) {
            (Some(BranchStyle::Percent), 0.0) => "0.00%".into(),
            (Some(BranchStyle::Percent), all) => {
                format!("{:.2}%", 100.0 * count as f64 / all).into()
            }
            _ => self.brief(count).into(),
        }
    }
}

/// Three digits and a unit, cut and not rounded: 1,239 is `1.23k`.
pub(super) fn abbreviate(count: u64) -> String {
    let mut text = count.to_string();
    if let thousands @ 1.. = (text.len() - 1) / 3 {
        let whole = text.len() - 3 * thousands;
        text.truncate(3);
        if whole < 3 {
            text.insert(whole, '.');
        }
        text.push(char::from(b"kMGTPE"[thousands - 1]));
    }
    text
}

/// A file that is being listed.
pub(super) struct ListedSource {
    pub text: SourceText,
    language: Option<Language>,
    colours: OnceLock<Colours>,
}

impl ListedSource {
    pub fn colours(&self) -> &Colours {
        self.colours.get_or_init(|| Colours::new(&self.text, self.language))
    }

    /// The number, text and counts of each line of the file, or of those that `view` spans.
    pub fn lines<'a>(
        &'a self,
        view: &'a View,
        whole: bool,
    ) -> impl Iterator<Item = (u32, &'a [u8], Line<'a>)> {
        let numbers = if whole { 1..=u32::MAX } else { view.lines() };
        let lines = Line::each(&view.segments, 1.max(*numbers.start()));
        let lines = lines.take_while(move |(number, _)| number <= numbers.end());
        lines.map_while(|(number, line)| Some((number, self.text.line(number)?, line)))
    }
}

impl View<'_> {
    fn lines(&self) -> RangeInclusive<u32> {
        let [first, last] = [self.segments.first(), self.segments.last()];
        first.map_or(1, |first| first.start.line)..=last.map_or(0, |last| last.start.line)
    }
}

/// Things that follow lines, handed out line by line.
pub(super) struct ByLine<T>(std::iter::Peekable<std::vec::IntoIter<(u32, T)>>);

impl<T> ByLine<T> {
    pub fn new(items: impl IntoIterator<Item = (u32, T)>) -> Self {
        let mut items: Vec<(u32, T)> = items.into_iter().collect();
        items.sort_by_key(|&(line, _)| line);
        Self(items.into_iter().peekable())
    }

    /// Those of `line`, which must be later than at the last call.
    pub fn take(&mut self, line: u32) -> Vec<T> {
        let due = std::iter::from_fn(|| self.0.next_if(|&(own, _)| own <= line));
        due.filter_map(|(own, item)| (own == line).then_some(item)).collect()
    }
}

impl Coverage {
    /// Each instantiation of the generic functions of `file`, at the line where it ends.
    pub(super) fn instantiations<'a>(&'a self, file: &'a File) -> Vec<(u32, &'a Function)> {
        let at_end = |function: &'a Function| {
            let ends = function.regions_in(function.body).iter().map(|region| region.span.end.line);
            (ends.max().unwrap_or(0), function)
        };
        self.instantiations_by_start(file)
            .into_iter()
            .filter(|all| all.len() > 1 && !file.excludes(all[0].line()))
            .flatten()
            .map(at_end)
            .collect()
    }
}

/// A stretch of a line that lies in one segment.
pub(super) struct LinePiece<'a> {
    pub text: &'a [u8],
    /// `None` for what goes on from the line before.
    pub segment: Option<&'a Segment>,
    /// Whether it is code that never ran.
    pub is_missed: bool,
}

impl<'a> Line<'a> {
    /// Cuts the line's `text` where its segments start, but never inside a character.
    pub fn pieces(self, text: &'a [u8]) -> impl Iterator<Item = LinePiece<'a>> {
        let cut = move |segment: &Segment| {
            let at = (segment.start.column as usize).saturating_sub(1).min(text.len());
            at + text[at..].iter().take(3).take_while(|&&byte| byte & 0xc0 == 0x80).count()
        };
        let ends = self.own.iter().map(cut).chain([text.len()]);
        let (mut start, mut is_missed) = (0, false);
        [None].into_iter().chain(self.own.iter().map(Some)).zip(ends).map(move |(segment, end)| {
            // A gap is no code, but it does not break a stretch of missed code either.
            is_missed = segment
                .or(self.wrapped)
                .is_some_and(|own| own.count == Some(0) && (is_missed || !own.is_gap));
            let range = start..end.max(start);
            start = range.end;
            LinePiece { text: &text[range], segment, is_missed }
        })
    }
}

impl Decision {
    /// Each condition's value in `vector`: true, false, constant or not evaluated.
    pub(super) fn letters(&self, vector: &TestVector) -> impl Iterator<Item = char> {
        self.conditions.iter().zip(&vector.values).map(|(condition, value)| match value {
            _ if condition.is_constant => 'C',
            Some(true) => 'T',
            Some(false) => 'F',
            None => '-',
        })
    }
}

impl TestVector {
    pub(super) fn result_letter(&self) -> char {
        if self.result { 'T' } else { 'F' }
    }
}

impl Condition {
    pub(super) fn verdict(&self) -> String {
        match self.pair {
            _ if self.is_constant => "constant folded".to_owned(),
            Some((first, second)) => format!("covered: ({first},{second})"),
            None => "not covered".to_owned(),
        }
    }
}
