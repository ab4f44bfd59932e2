//! What a file's name says. Contents decide what a profile is, but only its name tells a profile
//! that was destroyed from a log, and a project has too many files to open them all.

use crate::account::fate::Role;

/// Starts the names of profmill's own journals and unfinished outputs.
pub const OWN_PREFIX: &str = ".profmill-";

const SKIPPED_FOLDERS: [&str; 5] = [".fingerprint", ".git", ".hg", ".jj", ".svn"];

const SOURCE: &str = "c c++ cc cpp cppm cu cuh cxx def h h++ hh hip hpp hxx inc inl ipp ixx m mm \
    rs swift tcc tpp zig";

/// What compilers and package managers leave by the thousand.
const BY_PRODUCTS: &str = "cjs d js map md mjs o obj pyc rlib rmeta ts";

/// What a name suggests.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hint {
    Profile,
    Archive,
    Source,
    ByProduct,
    /// It has no extension, as `LLVM_PROFILE_FILE=runs/%p` gives.
    Nothing,
    SomethingElse,
}

impl Hint {
    pub fn of(path: &str) -> Self {
        let Some(extension) = extension(path) else { return Self::Nothing };
        let is_in = |list: &str| list.split(' ').any(|known| known.eq_ignore_ascii_case(extension));
        // Projects invent their own, such as CPython's `.profclangr`.
        if extension.starts_with("prof") && extension != "profile" || extension == "afdo" {
            Self::Profile
        } else if is_in("tar tgz tzst zip") {
            Self::Archive
        } else if is_in(SOURCE) {
            Self::Source
        } else if is_in(BY_PRODUCTS) {
            Self::ByProduct
        } else {
            Self::SomethingElse
        }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// The last extension that says what is inside: not `.gz`, nor the number of a process.
fn extension(path: &str) -> Option<&str> {
    let is_telling = |part: &&str| {
        !matches!(*part, "gz" | "zst" | "damaged") && !part.bytes().all(|it| it.is_ascii_digit())
    };
    file_name(path).split_once('.')?.1.rsplit('.').find(is_telling)
}

/// Whether a folder of this name is not searched, unless it is the one that was given.
pub fn is_skipped_folder(name: &str) -> bool {
    SKIPPED_FOLDERS.contains(&name) || name.starts_with(OWN_PREFIX)
}

/// Whether a file that was found is the likes of `.gitkeep` and `.DS_Store`, which have no place in
/// an account. A hidden file that is named like a profile is one.
pub fn is_clutter(path: &str) -> bool {
    let name = file_name(path);
    name.starts_with('.')
        && (name.starts_with("._")
            || name.starts_with(OWN_PREFIX)
            || Hint::of(name) != Hint::Profile)
}

/// The role of a file that was found, if its name settles that. Such a file is never opened.
pub fn role_by_name(path: &str) -> Option<Role> {
    match Hint::of(path) {
        Hint::Source => Some(Role::Source),
        Hint::ByProduct => Some(Role::Other),
        _ => None,
    }
}

/// Whether this is where the runtime put the bytes of a damaged `%m` file.
pub fn is_set_aside(path: &str) -> bool {
    path.ends_with(".damaged")
}

/// Offering these files last saves an [`Intake`](super::Intake) from starting again when it meets
/// runs after their merge. The result is the same in any order.
pub fn is_usually_a_merge(path: &str) -> bool {
    matches!(extension(path), Some("profdata" | "proftext"))
}

/// Whether a file is named like a profile or an archive.
pub fn is_named_for_profiles(path: &str) -> bool {
    matches!(Hint::of(path), Hint::Profile | Hint::Archive)
}
