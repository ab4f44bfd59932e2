//! GPU profiles. Device code has its host's binary ID and may have its function names, so what
//! keeps the two apart is one more binary ID: `hip:` and the architecture. LLVM's tools pass it on.

use std::fmt;

use arrayvec::ArrayString;

use crate::binary::build_id::BuildId;

const MARKER: &[u8] = b"hip:";

/// LLVM's own collector records no architecture, and is known by its uniform counters alone.
const UNKNOWN: &str = "gpu";

/// A GPU architecture with its features, such as `gfx90a:xnack-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Device(ArrayString<48>);

impl Device {
    /// The device of a profile with these IDs, or `None` for a host profile.
    pub(crate) fn of(ids: &[BuildId], has_uniformity: impl FnOnce() -> bool) -> Option<Self> {
        ids.iter()
            .find_map(Self::marked_by)
            .or_else(|| Self::new(UNKNOWN).filter(|_| has_uniformity()))
    }

    /// The device that `id` names, unless it is the ID of a binary.
    pub(crate) fn marked_by(id: &BuildId) -> Option<Self> {
        Self::new(str::from_utf8(id.as_bytes().strip_prefix(MARKER)?).ok()?)
    }

    pub(crate) fn new(name: &str) -> Option<Self> {
        let is_plain =
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":+-_".contains(&byte));
        ArrayString::from(name).ok().filter(|name| is_plain && !name.is_empty()).map(Self)
    }

    /// A spelling that is safe in file names and URLs: `gfx90a_xnack_off`.
    pub(crate) fn slug(self) -> String {
        let feature = |part: &str| match (part.strip_suffix('+'), part.strip_suffix('-')) {
            (Some(name), _) => format!("{name}_on"),
            (_, Some(name)) => format!("{name}_off"),
            _ => part.to_owned(),
        };
        self.0
            .split(':')
            .map(feature)
            .collect::<Vec<_>>()
            .join("_")
            .replace('+', "_")
            .to_ascii_lowercase()
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}
