use serde::Serialize;

use crate::symbols::demangle::Demangled;

/// A function's name in a report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Label {
    /// As the compiler wrote it.
    pub name: String,
    /// As people read it.
    pub demangled: String,
}

impl Label {
    /// The label of the function with this name.
    pub fn new(name: &[u8]) -> Self {
        Self {
            name: String::from_utf8_lossy(name).into_owned(),
            demangled: Demangled::new(name).to_string(),
        }
    }
}
