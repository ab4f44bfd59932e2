//! What a profile's figures mean. Only figures of one kind can be added.
//!
//! The service stores a [`Kind`] as its text, so those names must never change.

use std::fmt;
use std::str::FromStr;

use profmill_layout::Flags;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::binary::device::Device;
use crate::error::{Error, Remedy, Result, bail, error};

/// What a profile measures. Each family has its own formats and its own way of adding up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Family {
    /// The counts that an instrumented program keeps.
    Counters,
    /// Samples by source line.
    Samples,
    /// The call trees of function timers.
    Timers,
}

/// A family, with all that must be the same for two of its profiles to be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// See [`Family::Counters`].
    Counters(CounterKind),
    /// See [`Family::Samples`].
    Samples(SampleKind),
    /// See [`Family::Timers`].
    Timers,
}

/// Where a program's counters are placed, and what does the counting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CounterKind {
    flags: Flags,
    device: Option<Device>,
}

/// How samples are located.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SampleKind {
    /// Each function has its callers in its name.
    pub context_sensitive: bool,
    /// Locations are the numbers of probes, and not lines.
    pub pseudo_probes: bool,
    /// Functions go by the MD5 of their names.
    pub md5_names: bool,
    /// They are in GCC's format. A merge can add those to text, but no one compiler reads both.
    pub for_gcc: bool,
}

const FRONT_END: &str = "front-end";
const IR: &str = "IR";
const VARIANTS: [(Flags, &str); 4] = [
    (Flags::SINGLE_BYTE, "single-byte"),
    (Flags::FUNCTION_ENTRY_ONLY, "function-entry-only"),
    (Flags::ENTRY_FIRST, "entry-first"),
    (Flags::LOOP_ENTRIES, "loop-entries"),
];
const DEVICE: &str = "device";
const SAMPLE_VARIANTS: [&str; 4] = ["context-sensitive", "pseudo-probe", "MD5", "GCC"];
const SAMPLE: &str = "sample";
const TIMER: &str = "timer";

impl Family {
    /// Every family.
    pub const ALL: &[Self] = &[Self::Counters, Self::Samples, Self::Timers];

    /// What to call one of its files in a sentence.
    pub fn a_file(self) -> &'static str {
        match self {
            Self::Counters => "an instrumentation profile",
            Self::Samples => "a sample profile",
            Self::Timers => "a timer file",
        }
    }

    /// The error for a file of this family where one of `wanted` is needed.
    pub(crate) fn instead_of(self, wanted: &[Self]) -> Error {
        let wanted = Vec::from_iter(wanted.iter().map(|family| family.a_file())).join(" or ");
        let error = error!(Incompatible, "it is {}, not {wanted}", self.a_file());
        error.with_remedy(match self {
            Self::Counters => Remedy::ReadAsCounters,
            Self::Samples => Remedy::ReadAsSamples,
            Self::Timers => Remedy::ReadAsTimers,
        })
    }
}

impl Kind {
    /// Its family.
    pub fn family(self) -> Family {
        match self {
            Self::Counters(_) => Family::Counters,
            Self::Samples(_) => Family::Samples,
            Self::Timers => Family::Timers,
        }
    }

    /// One kind for all those that a merge adds together.
    pub(crate) fn in_a_merge(self) -> Self {
        match self {
            Self::Samples(kind) => Self::Samples(SampleKind { for_gcc: false, ..kind }),
            Self::Counters(_) | Self::Timers => self,
        }
    }

    /// The error for an input of this kind, among `others` of another.
    pub fn clash_with(self, others: Self) -> Error {
        let figures = |kind| match kind {
            Self::Counters(kind) => format!("{kind} counters"),
            Self::Samples(_) => format!("{kind}s"),
            Self::Timers => "function times".to_owned(),
        };
        let (own, theirs) = (figures(self), figures(others));
        error!(
            Incompatible,
            "its {own} cannot be added to the {theirs} of the other inputs; merge them apart"
        )
    }
}

impl CounterKind {
    pub(crate) fn new(flags: Flags, device: Option<Device>) -> Self {
        Self {
            flags: flags & VARIANTS.iter().fold(Flags::IR, |mask, &(flag, _)| mask | flag),
            device,
        }
    }

    /// The GPU that did the counting, or `None` for the host.
    pub fn device(self) -> Option<Device> {
        self.device
    }

    /// The flags that every profile of this kind has.
    pub fn flags(self) -> Flags {
        self.flags
    }
}

impl fmt::Display for CounterKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if self.flags.has(Flags::IR) { IR } else { FRONT_END })?;
        let mut variants = VARIANTS.iter().filter(|&&(flag, _)| self.flags.has(flag));
        variants.try_for_each(|(_, label)| write!(formatter, " {label}"))?;
        self.device.iter().try_for_each(|device| write!(formatter, " {device} {DEVICE}"))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Counters(kind) => kind.fmt(formatter),
            Self::Samples(SampleKind { context_sensitive, pseudo_probes, md5_names, for_gcc }) => {
                let applies = [context_sensitive, pseudo_probes, md5_names, for_gcc];
                for (label, _) in SAMPLE_VARIANTS.iter().zip(applies).filter(|&(_, is)| is) {
                    write!(formatter, "{label} ")?;
                }
                formatter.write_str(SAMPLE)
            }
            Self::Timers => formatter.write_str(TIMER),
        }
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let words = Vec::from_iter(text.split(' '));
        let kind = match words[..] {
            [TIMER] => Self::Timers,
            [.., SAMPLE] => {
                let [context_sensitive, pseudo_probes, md5_names, for_gcc] =
                    SAMPLE_VARIANTS.map(|label| words.contains(&label));
                Self::Samples(SampleKind { context_sensitive, pseudo_probes, md5_names, for_gcc })
            }
            _ => {
                let named = VARIANTS.iter().chain(&[(Flags::IR, IR)]);
                let named = named.filter(|(_, label)| words.contains(label));
                let flags = named.fold(Flags::default(), |flags, &(flag, _)| flags | flag);
                let device =
                    if let [.., name, DEVICE] = words[..] { Device::new(name) } else { None };
                Self::Counters(CounterKind { flags, device })
            }
        };
        if kind.to_string() != text {
            bail!(Unsupported, "{text:?} is no kind of profile that this profmill knows");
        }
        Ok(kind)
    }
}

impl Serialize for CounterKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// Refuses flags whose data would otherwise be dropped or misread.
pub(crate) fn check_flags(flags: Flags) -> Result<()> {
    if flags.has(Flags::MEMORY) {
        bail!(Unsupported, "it holds a memory profile (MemProf), which is not supported");
    }
    let unknown = flags.without(Flags::KNOWN).version_word(0);
    if unknown != 0 {
        bail!(Unsupported, "it has unknown flags {unknown:#x}: it is damaged or from a newer LLVM");
    }
    Ok(())
}
