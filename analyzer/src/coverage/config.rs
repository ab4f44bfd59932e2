//! `profmill.toml`, which keeps a project's filters, exclusions and gates with its source.

use std::str::FromStr;

use regex::bytes::Regex;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::paths::is_under;
use super::project::Keep;
use crate::error::{Result, error};

/// The name of the file that has a [`Config`].
pub const CONFIG_FILE: &str = "profmill.toml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, bound = "Gates: Default + DeserializeOwned")]
struct ConfigFile<Gates> {
    coverage: Config<Gates>,
}

/// The `[coverage]` table. A misspelt key is an error, since it could turn a gate off.
///
/// ```
/// use profmill_analyzer::coverage::Config;
///
/// let config: Config = Config::read(b"[coverage]\nignore-filename-regex = ['^gen/']")?;
/// assert!(!config.wants(Some(b"/work"), b"gen/table.c", b"/work/gen/table.c"));
/// assert!(config.wants(Some(b"/work"), b"src/main.c", b"/work/src/main.c"));
/// # Ok::<(), profmill_analyzer::Error>(())
/// ```
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[serde(bound = "Gates: Default + DeserializeOwned")]
pub struct Config<Gates = IgnoredAny> {
    /// A file that matches any of these is left out.
    pub ignore_filename_regex: Vec<Pattern>,
    /// If there are any, a file must match one.
    pub include_filename_regex: Vec<Pattern>,
    /// What not to leave out.
    pub keep: Vec<Kept>,
    /// The lowest coverage that passes, for a caller that can fail a job.
    pub fail_under: Gates,
}

/// A regular expression for paths.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(Regex);

/// Code that is left out unless it is asked for. See [`Keep`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kept {
    /// [`Keep::dependencies`].
    Dependencies,
    /// [`Keep::tests`].
    Tests,
    /// [`Keep::marked`].
    Marked,
    /// All three.
    All,
}

impl<Gates: Default + DeserializeOwned> Config<Gates> {
    /// Reads a whole `profmill.toml`.
    ///
    /// # Errors
    ///
    /// It is not TOML, or it has a key or a value that is not known.
    pub fn read(text: &[u8]) -> Result<Self> {
        let file = toml::from_slice::<ConfigFile<Gates>>(text);
        Ok(file.map_err(|cause| error!(Damaged, "{cause}"))?.coverage)
    }

    /// What it keeps of the code that is usually left out.
    pub fn keeps(&self) -> Keep {
        let keeps = |what| self.keep.iter().any(|&kept| kept == what || kept == Kept::All);
        Keep {
            dependencies: keeps(Kept::Dependencies),
            tests: keeps(Kept::Tests),
            marked: keeps(Kept::Marked),
        }
    }

    /// Whether the filters keep a file. Under the project's `root` they see its name, with and
    /// without a `/` before it, so that no folder above the project can match.
    pub fn wants(&self, root: Option<&[u8]>, name: &[u8], path: &[u8]) -> bool {
        let is_in_project = root.is_some_and(|root| is_under(path, root));
        let other =
            if is_in_project { &path[path.len().saturating_sub(name.len() + 1)..] } else { path };
        let matches = |Pattern(regex): &Pattern| regex.is_match(name) || regex.is_match(other);
        (self.include_filename_regex.is_empty() || self.include_filename_regex.iter().any(matches))
            && !self.ignore_filename_regex.iter().any(matches)
    }
}

impl FromStr for Pattern {
    type Err = regex::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Regex::new(text).map(Self)
    }
}

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}
