//! The choices that exports and tables take.

/// What to leave out of an export. The default is nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct ExportOptions {
    /// Write each file's totals alone.
    pub summary_only: bool,
    /// Write no list of functions.
    pub skip_functions: bool,
    /// Write no macro expansions to JSON.
    pub skip_expansions: bool,
    /// Write no branches to lcov or XML.
    pub skip_branches: bool,
    /// Under llvm-cov's rules, list a branch once for each instantiation in lcov.
    pub split_instantiations: bool,
    /// Write whole paths to lcov, JSON and Sonar even in a repository.
    pub absolute_paths: bool,
}

/// How to draw a table. A column that is `None` is there if it usually is.
#[derive(Clone, Copy, Debug, Default)]
pub struct TableOptions {
    /// Regions.
    pub regions: Option<bool>,
    /// Instantiations.
    pub instantiations: Option<bool>,
    /// Branches.
    pub branches: Option<bool>,
    /// MC/DC conditions.
    pub mcdc: Option<bool>,
    /// Whether to colour the percentages.
    pub color: bool,
    /// The width of the terminal, if there is one. llvm-cov's tables ignore it.
    pub width: Option<usize>,
}
