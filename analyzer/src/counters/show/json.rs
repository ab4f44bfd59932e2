use profmill_layout::{Flags, ValueKind};
use serde::Serialize;

use super::ShowOptions;
use crate::account::format::Format;
use crate::account::kind::CounterKind;
use crate::binary::build_id::BuildId;
use crate::counters::profile::ProfileFile;
use crate::counters::profile::{Function, NamesByMd5};
use crate::counters::summary::Summary;
use crate::counters::values::SiteValue;
use crate::symbols::name::Name;

/// A profile's summary and its selected functions, to serialize. Hashes are hex strings,
/// because many JSON readers round numbers above 2^53.
#[derive(Serialize)]
pub struct ShowJson<'a> {
    format: Format,
    version: Option<u32>,
    kind: CounterKind,
    context_sensitive: bool,
    binary_ids: &'a [BuildId],
    summary: Summary,
    functions: Vec<FunctionJson<'a>>,
    traces: Vec<TraceJson<'a>>,
}

#[derive(Serialize)]
struct FunctionJson<'a> {
    name: &'a Name,
    hash: String,
    counters: &'a [u64],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    bitmap: &'a [u8],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    call_sites: Vec<Vec<ValueJson<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    size_sites: Vec<Vec<ValueJson<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    vtable_sites: Vec<Vec<ValueJson<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    uniform_counters: Vec<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    uniform_blocks: Vec<bool>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum ValueJson<'a> {
    Target { target: Option<&'a Name>, count: u64 },
    Size { size: u64, count: u64 },
}

#[derive(Serialize)]
struct TraceJson<'a> {
    weight: u64,
    functions: Vec<Option<&'a Name>>,
}

impl<'a> ShowJson<'a> {
    /// The functions are those that `options` selects; everything else is always there.
    pub fn new(file: &'a ProfileFile, options: &ShowOptions) -> Self {
        let profile = &file.profile;
        let symbols = profile.symbols();
        let functions = profile.pass(options.showcs).filter(|function| {
            let reaches = |count: u64| function.counters.iter().any(|&counter| counter >= count);
            let selected =
                options.selects(function) || options.covered && options.function.is_none();
            selected && reaches(options.value_cutoff.max(options.covered.into()))
        });
        let traces = profile.traces.iter().map(|trace| TraceJson {
            weight: trace.weight,
            functions: trace.functions.iter().map(|&md5| symbols.get(md5)).collect(),
        });
        Self {
            format: file.format,
            version: (file.format != Format::Text).then_some(file.version),
            kind: profile.kind(),
            context_sensitive: profile.flags.has(Flags::CONTEXT_SENSITIVE),
            binary_ids: &profile.binary_ids,
            summary: Summary::new(profile.pass(options.showcs), options.cutoffs()),
            functions: functions.map(|function| FunctionJson::new(function, &symbols)).collect(),
            traces: traces.collect(),
        }
    }
}

impl<'a> FunctionJson<'a> {
    fn new(function: &'a Function, symbols: &NamesByMd5<'a>) -> Self {
        let sites = |kind: ValueKind| {
            let value = |&SiteValue { value, count, .. }: &SiteValue| match kind {
                ValueKind::MemorySize => ValueJson::Size { size: value, count },
                _ => ValueJson::Target { target: symbols.get(value), count },
            };
            function.sites(kind).iter().map(|site| site.iter().map(value).collect()).collect()
        };
        let extras = function.extras();

        Self {
            name: &function.name,
            hash: format!("{:#018x}", function.hash),
            counters: &function.counters,
            bitmap: &extras.bitmap,
            call_sites: sites(ValueKind::CallTarget),
            size_sites: sites(ValueKind::MemorySize),
            vtable_sites: sites(ValueKind::Vtable),
            uniform_counters: extras.uniform.iter().map(|block| block.whole_wave).collect(),
            uniform_blocks: extras.uniform_blocks().take(function.counters.len()).collect(),
        }
    }
}
