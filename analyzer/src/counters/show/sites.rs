use std::collections::BTreeMap;
use std::io::{self, Write};

use profmill_layout::ValueKind;

use crate::counters::profile::{Function, NamesByMd5};
use crate::support::print::put;

/// Prints the value sites of one kind, and then statistics over those printed.
pub(super) struct SiteReport {
    kind: ValueKind,
    sites: u64,
    /// How many sites have each number of values, from one up.
    histogram: BTreeMap<usize, usize>,
}

/// LLVM's words for a function's number of sites, for its values, and for the statistics.
const TITLES: [[&str; 3]; 3] = [
    ["Indirect Call Site Count", "Indirect Target Results", "indirect call sites"],
    [
        "Number of Memory Intrinsics Calls",
        "Memory Intrinsic Size Results",
        "memory intrinsic calls sizes",
    ],
    ["Number of instrumented vtables", "VTable Results", "vtable"],
];

impl SiteReport {
    pub fn new(kind: ValueKind) -> Self {
        Self { kind, sites: 0, histogram: BTreeMap::new() }
    }

    fn mentions(&self, function: &Function) -> bool {
        self.kind != ValueKind::MemorySize || function.sites(self.kind).count > 0
    }

    pub fn write_count(&self, function: &Function, out: &mut impl Write) -> io::Result<()> {
        if self.mentions(function) {
            put!(
                out,
                "    ",
                TITLES[self.kind as usize][0],
                ": ",
                function.sites(self.kind).count,
                "\n"
            );
        }
        Ok(())
    }

    pub fn write_values(
        &mut self,
        function: &Function,
        symbols: &NamesByMd5,
        out: &mut impl Write,
    ) -> io::Result<()> {
        if self.mentions(function) {
            put!(out, "    ", TITLES[self.kind as usize][1], ":\n");
        }
        let sites = function.sites(self.kind);
        self.sites += u64::from(sites.count);
        for site in sites.iter().filter(|site| !site.is_empty()) {
            *self.histogram.entry(site.len()).or_default() += 1;
            let total = site.iter().map(|seen| seen.count).fold(0, u64::wrapping_add).max(1);
            for seen in site {
                write!(out, "\t[ {:2}, ", seen.site)?;
                match self.kind {
                    ValueKind::MemorySize => write!(out, "{:4}", seen.value)?,
                    _ => put!(out, symbols.bytes_or(seen.value, b"")),
                }
                writeln!(
                    out,
                    ", {:10} ] ({:.2}%)",
                    seen.count,
                    seen.count as f64 * 100.0 / total as f64
                )?;
            }
        }
        Ok(())
    }

    pub fn write_statistics(&self, out: &mut impl Write) -> io::Result<()> {
        let values: usize = self.histogram.iter().map(|(values, sites)| values * sites).sum();
        writeln!(out, "Statistics for {} profile:", TITLES[self.kind as usize][2])?;
        writeln!(out, "  Total number of sites: {}", self.sites)?;
        writeln!(
            out,
            "  Total number of sites with values: {}",
            self.histogram.values().sum::<usize>()
        )?;
        writeln!(out, "  Total number of profiled values: {values}")?;
        writeln!(out, "  Value sites histogram:\n\tNumTargets, SiteCount")?;
        self.histogram.iter().try_for_each(|(values, sites)| writeln!(out, "\t{values}, {sites}"))
    }
}
