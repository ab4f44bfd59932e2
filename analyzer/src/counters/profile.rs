use foldhash::HashMap;
use profmill_layout::{Flags, ValueKind};

use crate::account::format::Format;
use crate::account::kind::CounterKind;
use crate::binary::build_id::BuildId;
use crate::binary::device::Device;
use crate::counters::values::Sites;
use crate::symbols::name::Name;

/// An instrumentation profile, whatever format it came from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// How the program was instrumented.
    pub flags: Flags,
    /// In file order when read; sorted by name and hash, without repeats, when merged.
    pub functions: Vec<Function>,
    /// The IDs of the binaries that were profiled.
    pub binary_ids: Vec<BuildId>,
    /// The names of the vtables that value sites refer to.
    pub vtable_names: Vec<Name>,
    /// The names of call targets that have no record here.
    pub other_names: Vec<Name>,
    /// A sample of the orders in which runs first called their functions.
    pub traces: Vec<Trace>,
    /// How many traces `traces` was sampled from.
    pub traces_seen: u64,
}

/// One file's profile, exactly as it stands there: unsorted, and with any repeats.
#[derive(Clone, Debug)]
pub struct ProfileFile {
    /// The file's format.
    pub format: Format,
    /// The version of that format; zero for text.
    pub version: u32,
    /// What it holds.
    pub profile: Profile,
}

/// The counts of one function with one shape of control flow.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// Its mangled name, after its file's if it is local.
    pub name: Name,
    /// The compiler's hash of its control flow.
    pub hash: u64,
    /// At least one. What each counts is known only to the compiler.
    pub counters: Vec<u64>,
    /// Absent when every part of it would be empty, as for most functions.
    pub extras: Option<Box<Extras>>,
}

/// What a function may have besides counters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Extras {
    /// The MC/DC test vectors that ran, one bit each.
    pub bitmap: Vec<u8>,
    /// Its value sites, indexed by [`ValueKind`].
    pub sites: [Sites; 3],
    /// For GPU code from raw profiles, one per counter.
    pub uniform: Vec<Uniform>,
    /// For GPU code from indexed profiles, one bit per counter: set if the block is uniform.
    pub uniform_bits: Vec<u8>,
}

/// How often a block of GPU code ran with its whole wave active.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Uniform {
    /// Executions with the whole wave active.
    pub whole_wave: u64,
    /// All executions in the runs that measured this.
    pub all: u64,
}

/// The functions of one run, in the order of their first calls.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Trace {
    /// How much this run matters.
    pub weight: u64,
    /// The [`Name::md5`] of each function.
    pub functions: Vec<u64>,
}

/// A record that holds no counts, only a verdict taken from a sample profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pseudo {
    /// Optimize as if hot.
    Hot,
    /// Optimize as if neither hot nor cold.
    Warm,
}

impl Pseudo {
    pub(crate) fn from_first_counter(count: u64) -> Option<Self> {
        match u64::MAX - count {
            0 => Some(Self::Hot),
            1 => Some(Self::Warm),
            _ => None,
        }
    }
}

static NO_EXTRAS: Extras = Extras {
    bitmap: Vec::new(),
    sites: [Sites::NONE; 3],
    uniform: Vec::new(),
    uniform_bits: Vec::new(),
};

impl Extras {
    /// The form in which a [`Function`] holds these.
    pub fn boxed(self) -> Option<Box<Self>> {
        let empty = self.bitmap.is_empty()
            && self.sites.iter().all(|sites| sites.count == 0)
            && !self.has_uniformity();
        (!empty).then(|| Box::new(self))
    }

    /// About the bytes that these take.
    pub(crate) fn memory_size(&self) -> usize {
        let values: usize = self.sites.iter().map(|sites| size_of_val(&sites.values[..])).sum();
        size_of::<Self>()
            + self.bitmap.len()
            + values
            + size_of_val(&self.uniform[..])
            + self.uniform_bits.len()
    }

    /// Whether this is GPU code whose divergence was measured.
    pub(crate) fn has_uniformity(&self) -> bool {
        !self.uniform.is_empty() || !self.uniform_bits.is_empty()
    }

    /// The bits of [`Self::uniformity`] one by one, with any that pad its last byte.
    pub(crate) fn uniform_blocks(&self) -> impl Iterator<Item = bool> + use<> {
        self.uniformity().into_iter().flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1 == 1))
    }

    /// One bit per counter, set if nine tenths of its executions had the whole wave active.
    pub fn uniformity(&self) -> Vec<u8> {
        let mut bits = self.uniform_bits.clone();
        bits.resize(bits.len().max(self.uniform.len().div_ceil(8)), u8::MAX);
        for (index, block) in self.uniform.iter().enumerate() {
            if block.whole_wave < block.all - block.all / 10 {
                bits[index / 8] &= !(1 << (index % 8));
            }
        }
        bits
    }
}

impl Function {
    /// Its extras, empty if it has none.
    pub fn extras(&self) -> &Extras {
        self.extras.as_deref().unwrap_or(&NO_EXTRAS)
    }

    /// About the bytes that it takes.
    #[inline]
    pub(crate) fn memory_size(&self) -> usize {
        let extras = self.extras.as_deref().map_or(0, Extras::memory_size);
        size_of::<Self>() + self.name.as_bytes().len() + size_of_val(&self.counters[..]) + extras
    }

    /// Its value sites of one kind.
    pub fn sites(&self, kind: ValueKind) -> &Sites {
        &self.extras().sites[kind as usize]
    }

    /// The verdict that this record holds in place of counts, if any.
    #[inline]
    pub(crate) fn pseudo(&self) -> Option<Pseudo> {
        Pseudo::from_first_counter(*self.counters.first()?)
    }

    /// Its counters, or none if they hold a verdict.
    #[inline]
    pub fn counts(&self) -> &[u64] {
        if self.pseudo().is_some() { &[] } else { &self.counters }
    }

    /// The sum of its counts.
    pub fn total(&self) -> u128 {
        self.counts().iter().map(|&count| u128::from(count)).sum()
    }

    /// Whether the hash marks this record as taken after inlining. Only IR hashes keep the bit free.
    pub(crate) fn has_context_sensitive_hash(&self) -> bool {
        self.hash >> 60 & 1 == 1
    }

    /// See [`Profile::pass`].
    pub(crate) fn is_in_pass(&self, flags: Flags, context_sensitive: bool) -> bool {
        !flags.has(Flags::IR) || self.has_context_sensitive_hash() == context_sensitive
    }

    /// Whether any counter or bitmap bit is set.
    pub(crate) fn ran(&self) -> bool {
        self.counters.iter().any(|&count| count != 0)
            || self.extras().bitmap.iter().any(|&byte| byte != 0)
    }
}

impl Profile {
    /// What its counters mean.
    pub fn kind(&self) -> CounterKind {
        let has_uniformity =
            || self.functions.iter().any(|function| function.extras().has_uniformity());
        CounterKind::new(self.flags, Device::of(&self.binary_ids, has_uniformity))
    }

    /// The functions of an IR profile's ordinary or context-sensitive pass.
    /// A front-end profile has only one pass, so this is all of them.
    pub(crate) fn pass(&self, context_sensitive: bool) -> impl Iterator<Item = &Function> + Clone {
        self.functions
            .iter()
            .filter(move |function| function.is_in_pass(self.flags, context_sensitive))
    }

    /// Looks up the names behind call targets, vtables and traces.
    pub fn symbols(&self) -> NamesByMd5<'_> {
        let functions = self.functions.iter().map(|function| &function.name);
        let names = functions.chain(&self.vtable_names).chain(&self.other_names);
        NamesByMd5(names.map(|name| (name.md5(), name)).collect())
    }

    /// Drops every name that never ran, as `--sparse` does. The functions must be sorted.
    pub fn drop_unrun(&mut self) {
        let keep: Vec<bool> = self
            .by_name()
            .flat_map(|namesakes| {
                std::iter::repeat_n(namesakes.iter().any(Function::ran), namesakes.len())
            })
            .collect();
        let mut keep = keep.into_iter();
        self.functions.retain(|_| keep.next() == Some(true));
    }

    /// The names of the functions that ran with more than one control flow, as they do when runs
    /// from before and after an edit are merged. The functions must be sorted.
    pub fn ran_in_several_versions(&self) -> Vec<&Name> {
        let has_several = |namesakes: &&[Function]| {
            let ran_in = |pass| {
                namesakes.iter().filter(move |it| it.is_in_pass(self.flags, pass) && it.ran())
            };
            namesakes.len() > 1 && [false, true].into_iter().any(|pass| ran_in(pass).count() > 1)
        };
        self.by_name().filter(has_several).map(|namesakes| &namesakes[0].name).collect()
    }

    /// The runs of functions that share a name.
    pub(crate) fn by_name(&self) -> impl Iterator<Item = &[Function]> {
        self.functions.chunk_by(|a, b| a.name.md5() == b.name.md5() && a.name == b.name)
    }
}

/// The names of a profile by their [`Name::md5`].
#[derive(Default)]
pub struct NamesByMd5<'a>(HashMap<u64, &'a Name>);

impl<'a> NamesByMd5<'a> {
    /// The name with this MD5, if the profile has it.
    pub fn get(&self, md5: u64) -> Option<&'a Name> {
        self.0.get(&md5).copied()
    }

    pub(crate) fn bytes_or(&self, md5: u64, unknown: &'a [u8]) -> &'a [u8] {
        self.get(md5).map_or(unknown, Name::as_bytes)
    }
}
