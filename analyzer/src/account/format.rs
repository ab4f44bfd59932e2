use serde::Serialize;

use super::kind::Family;

/// The formats of a profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// `.profraw`, as programs write it.
    Raw,
    /// `.profdata`, as compilers read it.
    Indexed,
    /// `.proftext`.
    Text,
    /// LLVM's text format for sample profiles.
    SampleText,
    /// LLVM's plain binary format for sample profiles.
    SampleBinary,
    /// LLVM's extensible binary format for sample profiles, which llvm-profdata writes by default.
    #[serde(rename = "sample_extbinary")]
    SampleExtBinary,
    /// GCC's format for sample profiles.
    #[serde(rename = "autofdo")]
    AutoFdo,
    /// `.proftimes`, the call trees of function timers.
    Times,
}

impl Format {
    /// What it holds.
    pub fn family(self) -> Family {
        match self {
            Self::Raw | Self::Indexed | Self::Text => Family::Counters,
            Self::SampleText | Self::SampleBinary | Self::SampleExtBinary | Self::AutoFdo => {
                Family::Samples
            }
            Self::Times => Family::Timers,
        }
    }
}
