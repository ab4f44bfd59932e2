//! What an [`Intake`](crate::input::Intake) will want of a file, for a caller such as a page, which
//! must fetch files before it can offer them.

use serde::{Deserialize, Serialize};

use crate::account::fate::Role;
use crate::coverage::CONFIG_FILE;
use crate::input::{self, Content};

/// A file that was named, or found in a folder.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Found {
    /// What its user calls it, with `/` between the steps.
    pub path: String,
    /// The start of that path, unless it was named.
    pub folder: Option<String>,
}

/// What a file's path settles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It has no place in an account.
    Skip,
    /// It is source code.
    Source,
    /// It is a project's `profmill.toml`.
    Config,
    /// It is a change to the source.
    Patch,
    /// It is the record of a `profmill test`.
    Record,
    /// It is of no use.
    Other,
    /// Only its contents can tell.
    Open,
}

impl Found {
    /// See [`Verdict`].
    pub fn verdict(&self) -> Verdict {
        let name = self.path.rsplit('/').next().unwrap_or_default();
        let Some(folder) = &self.folder else {
            return match name.rsplit_once('.') {
                _ if name == CONFIG_FILE => Verdict::Config,
                Some((_, "patch" | "diff")) => Verdict::Patch,
                Some((_, "record")) => Verdict::Record,
                _ => Verdict::Open,
            };
        };
        let inside = self.path.strip_prefix(folder).unwrap_or(&self.path);
        if input::is_clutter(inside) || inside.rsplit('/').skip(1).any(input::is_skipped_folder) {
            return Verdict::Skip;
        }
        match input::role_by_name(&self.path) {
            _ if inside.trim_start_matches('/') == CONFIG_FILE => Verdict::Config,
            _ if name == "tests.record" => Verdict::Record,
            Some(Role::Source) => Verdict::Source,
            Some(Role::Other) => Verdict::Other,
            Some(Role::Binary | Role::Lcov) | None => Verdict::Open,
        }
    }
}

/// Whether all of a file is likely to be read, going by its first bytes or else by its name.
pub fn is_read_whole(path: &str, head: Option<&[u8]>) -> bool {
    head.map_or_else(
        || input::is_named_for_profiles(path),
        |head| {
            matches!(
                input::identify(path, head),
                Content::Profile(_) | Content::Compressed(_) | Content::Archive(_)
            )
        },
    )
}
