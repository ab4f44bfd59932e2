use std::io::{self, Write};

use foldhash::HashMap;
use itertools::Itertools;

use super::{Body, GCC_MAGIC, Location, Samples, Symbol, tag};
use crate::counters::summary::{DEFAULT_CUTOFFS, thresholds};

const WORKING_SET_ENTRIES: u32 = 128;

pub(super) fn write(samples: &Samples, version: u32, out: &mut impl Write) -> io::Result<()> {
    if samples.notes.has_md5_names
        || samples.any_body(|body| {
            body.checksum.is_some() || body.symbol.is_context() || !body.vtables.is_empty()
        })
    {
        return Err(io::Error::other(
            "GCC's format cannot hold pseudo-probes, calling contexts, vtables or MD5 names; write extbinary",
        ));
    }
    let (mut symbols, mut counts) = (Vec::new(), Vec::new());
    for function in &samples.functions {
        function.visit(&mut |body| {
            symbols.extend(
                [&body.symbol].into_iter().chain(body.targets.iter().map(|target| &target.symbol)),
            );
            counts.extend(body.lines.iter().map(|line| line.count));
        });
    }
    // GCC up to 15 cuts every name at its first dot, and the last of those that are then equal
    // wins. In falling order that is the plain `f`, and not `f._omp_fn.0`.
    let unnamed = Symbol::default();
    let named = symbols
        .into_iter()
        .unique()
        .filter(|&symbol| *symbol != unnamed)
        .sorted_by(|a, b| b.cmp(a));
    let symbols: Vec<&Symbol> = [&unnamed].into_iter().chain(named).collect();
    let mut file = GccWriter {
        version,
        bytes: GCC_MAGIC.to_vec(),
        indices: symbols.iter().copied().zip(0..).collect(),
    };

    file.words([version, 0]);
    let total = counts.iter().copied().fold(0, u64::saturating_add);
    if version >= 3 {
        let max_head = samples.functions.iter().map(|function| function.head).max().unwrap_or(0);
        let sizes =
            [counts.len(), samples.functions.len(), DEFAULT_CUTOFFS.len()].map(|size| size as u64);
        file.words([tag::SUMMARY]);
        file.counters([total, counts.iter().copied().max().unwrap_or(0), max_head]);
        file.counters(sizes);
        for cutoff in thresholds(counts.clone(), total, &DEFAULT_CUTOFFS) {
            file.words([cutoff.share]);
            file.counters([cutoff.min_count, cutoff.counters]);
        }
    }
    file.section(tag::NAMES, |file| file.symbols(&symbols));
    file.section(tag::FUNCTIONS, |file| {
        file.words([samples.functions.len() as u32]);
        for function in &samples.functions {
            file.counters(
                [function.head].into_iter().chain((version >= 3).then_some(function.timestamp)),
            );
            file.body(function);
        }
    });
    file.words([tag::MODULES, 0, 0]);
    file.section(tag::WORKING_SET, |file| {
        let shares: Vec<u32> = (1..=WORKING_SET_ENTRIES)
            .map(|entry| entry * 1_000_000 / WORKING_SET_ENTRIES)
            .collect();
        for cutoff in thresholds(counts, total, &shares) {
            file.words([cutoff.counters as u32]);
            file.counters([cutoff.min_count]);
        }
    });
    out.write_all(&file.bytes)
}

struct GccWriter<'a> {
    version: u32,
    bytes: Vec<u8>,
    indices: HashMap<&'a Symbol, u32>,
}

impl GccWriter<'_> {
    fn words(&mut self, words: impl IntoIterator<Item = u32>) {
        words.into_iter().for_each(|word| self.bytes.extend(word.to_le_bytes()));
    }

    /// GCC's counters are signed.
    fn counters(&mut self, counters: impl IntoIterator<Item = u64>) {
        counters
            .into_iter()
            .for_each(|counter| self.bytes.extend(counter.min(i64::MAX as u64).to_le_bytes()));
    }

    /// The bytes in one unit of a length.
    fn unit(&self) -> usize {
        if self.version == 1 { 4 } else { 1 }
    }

    fn section(&mut self, tag: u32, contents: impl FnOnce(&mut Self)) {
        self.words([tag, 0]);
        let start = self.bytes.len();
        contents(self);
        let length = ((self.bytes.len() - start) / self.unit()) as u32;
        self.bytes[start - 4..start].copy_from_slice(&length.to_le_bytes());
    }

    fn string(&mut self, text: &[u8]) {
        let units = text.len() / self.unit() + 1;
        self.words([units as u32]);
        let end = self.bytes.len() + units * self.unit();
        self.bytes.extend(text);
        self.bytes.resize(end, 0);
    }

    fn symbols(&mut self, symbols: &[&Symbol]) {
        let files: Vec<&[u8]> =
            symbols.iter().filter_map(|symbol| symbol.file.as_deref()).sorted().dedup().collect();
        if self.version >= 3 {
            self.words([files.len() as u32]);
            files.iter().for_each(|file| self.string(file));
        }
        self.words([symbols.len() as u32]);
        for symbol in symbols {
            self.string(&symbol.name);
            let file = symbol.file.as_deref().and_then(|file| files.binary_search(&file).ok());
            self.words((self.version >= 3).then_some(file.map_or(u32::MAX, |index| index as u32)));
        }
    }

    fn body(&mut self, body: &Body) {
        let packed = |location: Location| u32::from(location.line) << 16 | location.discriminator;
        self.words([
            self.indices[&body.symbol],
            body.lines.len() as u32,
            body.inlined.len() as u32,
        ]);
        for line in &body.lines {
            let targets = body.targets_at(line.location);
            self.words([packed(line.location), targets.len() as u32]);
            self.counters([line.count]);
            for target in targets {
                self.words([tag::CALL_TARGET]);
                self.counters([self.indices[&target.symbol].into(), target.count]);
            }
        }
        for call in &body.inlined {
            self.words([packed(call.location)]);
            self.body(&call.body);
        }
    }
}
