//! Finds object files that were compiled without counters. A build that is not clean links them in,
//! and their code is then missing from a report without a trace.

use foldhash::HashSet;
use object::{Object, ObjectSymbol, SymbolKind};

use super::catalog::Catalog;
use crate::binary::{Binary, SectionName};

impl Catalog {
    /// A test for whether an ELF object has compiled code that no program counts. Another build of
    /// a file that is counted does not, and nor does assembly.
    pub fn is_uncounted(&self) -> impl Fn(&[u8]) -> bool + Sync {
        let counted: HashSet<&[u8]> = self.shapes().map(|shape| shape.name.as_bytes()).collect();
        move |bytes| {
            let Ok(binary) = Binary::parse(bytes) else { return false };
            // Compilers sign their objects there, and assemblers do not.
            let is_compiled = binary.0.section_by_name(".comment").is_some();
            // A weak function is inline, and other files have it too.
            let is_own = |symbol: &object::Symbol| {
                symbol.kind() == SymbolKind::Text
                    && symbol.is_definition()
                    && symbol.is_global()
                    && !symbol.is_weak()
            };
            let own: Vec<&[u8]> =
                binary.0.symbols().filter(is_own).flat_map(|it| it.name_bytes()).collect();
            is_compiled
                && binary.section(SectionName::FILE_LISTS).is_none()
                && !own.is_empty()
                && !own.iter().any(|name| counted.contains(name))
        }
    }
}
