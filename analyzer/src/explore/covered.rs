//! Coverage for a viewer, which opens one file at a time.

use std::cell::OnceCell;

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::search::NameSearch;
use crate::coverage::{
    Coverage, ExportOptions, File, Function, Listing, ListingOptions, MismatchKind, Mismatches,
    Selection, Share, TestsByLine, Totals,
};
use crate::error::{Result, error};
use crate::symbols::clones::Origin;
use crate::symbols::demangle::Demangled;
use crate::symbols::name::md5;

/// A [`Coverage`] with the totals of each file. Files go by their whole paths.
pub struct Covered<'a> {
    all: Selection<'a>,
    search: NameSearch,
    /// By the MD5 of their names in profiles, with clones folded.
    functions: OnceCell<HashMap<u64, &'a Function>>,
}

/// Which files a tree or an export is of. The default is all.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct FileQuery {
    /// Words that must all be in the name, in either case.
    pub search: String,
    /// Only those at these [places](Covered::place_of).
    pub among: Option<Vec<usize>>,
    /// Only those of which a line ran.
    pub has_run: bool,
}

/// The formats of `cov export`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum CoverageFormat {
    /// An lcov tracefile.
    Lcov,
    /// LLVM's JSON.
    Json,
    /// Cobertura XML.
    Cobertura,
}

/// Where a function starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Location {
    /// Its file's compiled path.
    pub path: String,
    /// From 1.
    pub line: u32,
}

impl<'a> Covered<'a> {
    /// Totals the files that the project asks for.
    pub fn new(coverage: &'a Coverage) -> Self {
        let search = NameSearch::new(coverage.files().iter().map(File::name_text));
        Self { all: coverage.report(), search, functions: OnceCell::new() }
    }

    /// The files that `query` wants.
    pub fn select(&self, query: &FileQuery) -> Selection<'a> {
        let matches = self.search.matches(&query.search);
        let among = query.among.as_ref().map(foldhash::HashSet::from_iter);
        let is_among = |place: usize| among.as_ref().is_none_or(|among| among.contains(&place));
        let files = self.all.files.iter().enumerate();
        let files = files.filter(|(place, (file, _))| matches[file.index()] && is_among(*place));
        let files = files.map(|(_, &row)| row);
        let files = files.filter(|(_, all)| !query.has_run || all.lines.covered > 0).collect_vec();
        let totals = files.iter().map(|&(_, totals)| totals).sum();
        Selection { coverage: self.all.coverage, files, totals, excluded: self.all.excluded }
    }

    /// Where `file` is among all those of the report.
    pub fn place_of(&self, file: &File) -> usize {
        self.all.files.partition_point(|(other, _)| other.index() < file.index())
    }

    /// The functions that do not fit the profile, the gravest first.
    pub fn mismatches(&self) -> Vec<Mismatches> {
        MismatchKind::ALL.iter().flat_map(|&kind| self.all.coverage.fit().by_binary(kind)).collect()
    }

    /// The files that [`Self::source`] may read for `path`: itself, and those of its macros.
    ///
    /// # Errors
    ///
    /// The report has no such file.
    pub fn sources_of(&self, path: &str) -> Result<Vec<&'a File>> {
        let (coverage, (file, _)) = (self.all.coverage, self.file(path)?);
        let parts = coverage.functions_of(file).flat_map(Function::files);
        let indices = [file.index()].into_iter().chain(parts).unique();
        Ok(indices.map(|index| &coverage.files()[index]).collect())
    }

    /// A file's listing, as `cov html` has it. `read` gives a file's bytes, or says why not.
    ///
    /// # Errors
    ///
    /// The report has no such file.
    pub fn source(
        &self,
        path: &str,
        tests: Option<&dyn TestsByLine>,
        mut read: impl FnMut(&File) -> Result<Vec<u8>, String>,
    ) -> Result<String> {
        let (file, totals) = self.file(path)?;
        let texts = self.sources_of(path)?.into_iter().map(|file| (file.index(), read(file)));
        let texts: HashMap<usize, _> = texts.collect();
        let read = |file: &File| texts[&file.index()].clone();
        let name = |function: &Function| Demangled::new(function.name()).name;
        let listing = Listing::new(self.all.coverage, ListingOptions::default(), &read, &name);
        let listing = tests.into_iter().fold(listing, Listing::with_tests);
        Ok(listing.source_html(file, totals, Share::WATERMARKS))
    }

    /// Where the function with this name in profiles is.
    pub fn locate(&self, name: &str) -> Option<Location> {
        let coverage = self.all.coverage;
        let key = |name: &[u8]| md5(Origin::of(name).parent);
        let functions = self.functions.get_or_init(|| {
            let functions = coverage.functions().iter().rev();
            functions.map(|function| (key(function.profile_name().as_bytes()), function)).collect()
        });
        let function = functions.get(&key(name.as_bytes()))?;
        let path = coverage.files()[function.file()].path_text().into_owned();
        self.file(&path).ok()?;
        Some(Location { path, line: function.line() })
    }

    /// What `cov export` writes. Cobertura has the time, in seconds since 1970.
    ///
    /// # Errors
    ///
    /// The report cannot be encoded.
    pub fn write(&self, format: CoverageFormat, query: &FileQuery, now: u64) -> Result<Vec<u8>> {
        let (selection, options) = (self.select(query), ExportOptions::default());
        let mut bytes = Vec::new();
        let written = match format {
            CoverageFormat::Lcov => selection.write_lcov(options, &mut bytes),
            CoverageFormat::Json => selection.write_json(options, &mut bytes),
            CoverageFormat::Cobertura => selection.write_cobertura(options, now, &mut bytes),
        };
        written.map_err(|cause| error!(Unsupported, "cannot write the report: {cause}"))?;
        Ok(bytes)
    }

    fn file(&self, path: &str) -> Result<&(&'a File, Totals)> {
        let found = self.all.files.iter().find(|(file, _)| file.path_text() == path);
        found.ok_or_else(|| error!(Incompatible, "the report has no code from {path}"))
    }
}
