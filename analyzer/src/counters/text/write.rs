use std::io::{self, Write};

use profmill_layout::{Flags, ValueKind};

use super::read::bitmap_size;
use super::{EXTERNAL, HEADERS, TRACES_HEADER};
use crate::counters::profile::{Function, NamesByMd5, Profile};
use crate::support::lines::{check_name, decimal, guard_start, is_passed_over};
use crate::support::parallel::write_each;
use crate::support::print::put;

const KIND_NAMES: [&str; 3] = ["IPVK_IndirectCallTarget", "IPVK_MemOPSize", "IPVK_VTableTarget"];

/// Writes a merged profile as text, which has no place for binary IDs or GPU uniformity.
/// `out` gets many small writes, so it should be buffered.
///
/// # Errors
///
/// `out` fails, or a name would be read back as something else.
pub fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    let symbols = profile.symbols();
    guard_start(out, |head| {
        write_headers(profile, &symbols, head)?;
        profile.functions.iter().try_for_each(|function| write_function(function, &symbols, head))
    })?;
    write_headers(profile, &symbols, out)?;
    write_each(&profile.functions, out, |function, out| write_function(function, &symbols, out))
}

fn write_headers(profile: &Profile, symbols: &NamesByMd5, out: &mut impl Write) -> io::Result<()> {
    let mut flags = profile.flags;
    if flags.has(Flags::CONTEXT_SENSITIVE) {
        flags = flags.without(Flags::IR);
    }
    for (header, _, comment) in HEADERS.iter().filter(|(_, flag, _)| flags.has(*flag)) {
        writeln!(out, "# {comment}\n{header}")?;
    }
    if flags.has(Flags::TEMPORAL) {
        writeln!(out, "{TRACES_HEADER}\n# Num Temporal Profile Traces:\n{}", profile.traces.len())?;
        writeln!(out, "# Temporal Profile Trace Stream Size:\n{}", profile.traces_seen)?;
        for trace in &profile.traces {
            writeln!(out, "# Weight:\n{}", trace.weight)?;
            for &function in &trace.functions {
                if let Some(name) = symbols.get(function) {
                    check(name.as_bytes(), name.as_bytes().contains(&b','))?;
                    put!(out, name);
                }
                put!(out, ",");
            }
            // Readers pass over blank lines, so an empty trace cannot be written as one.
            put!(out, if trace.functions.is_empty() { ",\n" } else { "\n" });
        }
        put!(out, "\n");
    }
    Ok(())
}

pub(crate) fn write_function(
    function: &Function,
    symbols: &NamesByMd5,
    out: &mut impl Write,
) -> io::Result<()> {
    check(function.name.as_bytes(), is_syntax(function.name.as_bytes()))?;
    put!(out, function.name, "\n# Func Hash:\n", function.hash);
    put!(out, "\n# Num Counters:\n", function.counters.len(), "\n# Counter Values:\n");
    for count in &function.counters {
        put!(out, count, "\n");
    }
    let extras = function.extras();
    if !extras.bitmap.is_empty() {
        writeln!(out, "# Num Bitmap Bytes:\n${}\n# Bitmap Byte Values:", extras.bitmap.len())?;
        extras.bitmap.iter().try_for_each(|byte| writeln!(out, "{byte:#x}"))?;
        put!(out, "\n");
    }
    let kinds = ValueKind::ALL.into_iter().filter(|&kind| function.sites(kind).count > 0);
    if let count @ 1.. = kinds.clone().count() {
        put!(out, "# Num Value Kinds:\n", count, "\n");
    }
    for kind in kinds {
        let sites = function.sites(kind);
        put!(out, "# ValueKind = ", KIND_NAMES[kind as usize], ":\n", kind as usize);
        put!(out, "\n# NumValueSites:\n", sites.count, "\n");
        for site in sites.iter_cut() {
            put!(out, site.len(), "\n");
            for seen in site {
                match kind {
                    ValueKind::MemorySize => put!(out, seen.value),
                    _ => {
                        let name = symbols.bytes_or(seen.value, EXTERNAL);
                        check(name, false)?;
                        put!(out, name);
                    }
                }
                put!(out, ":", seen.count, "\n");
            }
        }
    }
    put!(out, "\n");
    Ok(())
}

/// Any name here may start a line, and is read without the white space around it.
fn check(name: &[u8], misread: bool) -> io::Result<()> {
    let is_trimmed = name.last().is_some_and(u8::is_ascii_whitespace);
    check_name(name, misread || is_trimmed || is_passed_over(name))
}

/// Whether a line with just this on it would not be taken for the name of a function.
fn is_syntax(name: &[u8]) -> bool {
    name.starts_with(b":")
        || decimal(name).is_some()
        || bitmap_size(name).is_some()
        || name.contains(&0)
}
