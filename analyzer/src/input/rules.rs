//! Decides, from what a file is and how it was come by, whether to read it as a profile.

use super::identify::Content;
use super::names::{Hint, is_set_aside};
use crate::account::fate::{Fate, Role};
use crate::account::format::Format;
use crate::account::kind::Family;
use crate::error::Error;

/// What an [`Intake`](super::Intake) is to take.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// A profile of another family is rejected if it was named, and passed over if it was found.
    pub families: &'static [Family],
    /// Whether binaries and source are wanted too.
    pub purpose: Purpose,
    /// What to do with a file that may hold the runs of other files.
    pub repeats: Repeats,
}

/// What the files were given for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A file that was named must be a profile or an archive.
    Profiles,
    /// A file may be a binary or source, and a folder may be a whole project.
    Project,
}

/// See [`Repeat`](crate::Repeat).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeats {
    /// Such a file gets [`Fate::MayRepeat`].
    LeaveOut,
    /// The user has said that each file holds runs of its own.
    Add,
}

impl Default for Rules {
    fn default() -> Self {
        Self { families: Family::ALL, purpose: Purpose::Profiles, repeats: Repeats::LeaveOut }
    }
}

/// How a file was come by.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    Named,
    /// In a folder or an archive.
    Found,
}

pub(super) enum Verdict {
    ReadAs(Format),
    Settled(Fate),
}

impl Rules {
    pub(super) fn judge(&self, path: &str, way: Way, content: &Content, head: &[u8]) -> Verdict {
        let (hint, is_project) = (Hint::of(path), self.purpose == Purpose::Project);
        let must_be_profile =
            hint == Hint::Profile || is_set_aside(path) || way == Way::Named && !is_project;
        let may_be_profile = hint == Hint::Nothing && (way == Way::Named || !is_project);
        let role = match content {
            Content::Profile(_) | Content::BadProfile(_) => None,
            _ if must_be_profile => None,
            // Nothing is left to tell what these were.
            Content::Empty | Content::Zeros if may_be_profile => None,
            Content::Binary(_) => Some(Role::Binary),
            Content::Source => Some(Role::Source),
            Content::Lcov => Some(Role::Lcov),
            // Source may have any name, and here its user says that it is wanted.
            _ if way == Way::Named => Some(Role::Source),
            _ => Some(Role::Other),
        };
        if let Some(role) = role {
            return Verdict::Settled(Fate::NotAProfile(role));
        }
        // A caller that wants no profile has no use for hearing of bad ones.
        if self.families.is_empty() {
            return Verdict::Settled(Fate::OtherKind);
        }
        let format = content.format(head);
        // The loss is past mending, and would otherwise fail every merge from then on.
        if way == Way::Found && is_set_aside(path) && format != Ok(Some(Format::Raw)) {
            return Verdict::Settled(Fate::Empty);
        }
        match format {
            Ok(Some(format)) if self.families.contains(&format.family()) => Verdict::ReadAs(format),
            Ok(Some(_)) if way == Way::Found && *content != Content::Text => {
                Verdict::Settled(Fate::OtherKind)
            }
            Ok(Some(format)) => {
                Verdict::Settled(Fate::Rejected(format.family().instead_of(self.families)))
            }
            Ok(None) => Verdict::Settled(Fate::Empty),
            Err(error) => Verdict::Settled(Fate::Rejected(error)),
        }
    }

    /// The fate of a file whose first bytes cannot be had. A project has many that matter to no one.
    pub(super) fn judge_unread(&self, path: &str, way: Way, error: Error) -> Fate {
        let may_have_counts = match Hint::of(path) {
            _ if way == Way::Named => true,
            Hint::Profile | Hint::Archive => !self.families.is_empty(),
            Hint::Nothing | Hint::SomethingElse => self.purpose == Purpose::Profiles,
            Hint::Source | Hint::ByProduct => false,
        };
        if may_have_counts { Fate::Rejected(error) } else { Fate::NotAProfile(Role::Other) }
    }
}

/// Whether an archive is one to look into. Documents and packages, such as `.jar`, are zips too.
pub(super) fn is_worth_unpacking(path: &str, way: Way) -> bool {
    way == Way::Named || Hint::of(path) != Hint::SomethingElse
}
