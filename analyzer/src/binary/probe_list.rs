//! What a binary's debug information says of its counters, as `llvm-profdata show --debug-info`
//! prints it. LLVM defines the YAML in `llvm/lib/ProfileData/InstrProfCorrelator.cpp`.

use std::io::{self, Write};

use gimli::AttributeValue;
use object::ObjectSection;

use super::dwarf::{Owner, each_probe};
use super::{Binary, SectionName, damaged};
use crate::error::{Result, bail};

/// A definition may point to an abstract instance, and that to a declaration.
const MOST_ENTRIES: usize = 3;

/// The functions of a binary that was built with `-profile-correlate=debug-info`.
pub struct ProbeList {
    functions: Vec<ListedProbe>,
    counters_size: u64,
}

struct ListedProbe {
    name: String,
    hash: u64,
    counter_offset: u64,
    num_counters: u32,
    declaration: Declaration,
}

#[derive(Default)]
struct Declaration {
    linkage_name: Option<String>,
    plain_name: Option<String>,
    file: Option<String>,
    line: Option<u64>,
}

impl ProbeList {
    /// Reads the DWARF of a binary.
    ///
    /// # Errors
    ///
    /// It is no binary, is damaged, or was not built so.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let binary = Binary::parse(bytes)?;
        let counters = binary.section(SectionName::COUNTERS);
        let (start, counters_size) = counters.map_or((0, 0), |it| (it.address(), it.size()));
        let mut functions = Vec::new();
        each_probe(&binary, &mut |probe, owner, inflation| {
            // The linker leaves the entries of functions that it discarded, pointing elsewhere.
            let offset = probe.address.checked_sub(start).filter(|&offset| offset < counters_size);
            let Some(counter_offset) = offset else { return Ok(()) };
            let declaration = Declaration::of(owner).map_err(damaged)?;
            let texts = [&declaration.linkage_name, &declaration.plain_name, &declaration.file];
            inflation.hold(
                1,
                probe.name.len() + texts.into_iter().flatten().map(String::len).sum::<usize>(),
            )?;
            functions.push(ListedProbe {
                name: String::from_utf8_lossy(probe.name).into_owned(),
                hash: probe.hash,
                counter_offset,
                num_counters: probe.num_counters,
                declaration,
            });
            Ok(())
        })?;
        if functions.is_empty() {
            bail!(
                NeedsBinary,
                "its debug information has no profile records: build it with -g -mllvm -profile-correlate=debug-info"
            );
        }
        Ok(Self { functions, counters_size })
    }

    /// The functions' names, in the order of the debug information.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.functions.iter().map(|function| &function.name[..])
    }

    /// The bytes that all counters take.
    pub fn counters_size(&self) -> u64 {
        self.counters_size
    }

    /// Writes each function with its hash, its counters and its place in the source.
    ///
    /// # Errors
    ///
    /// `out` fails.
    pub fn write_yaml(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "---\nProbes:")?;
        for ListedProbe { name, hash, counter_offset, num_counters, declaration } in &self.functions
        {
            writeln!(out, "  - Function Name:   {}", scalar(name))?;
            if let Some(name) =
                declaration.linkage_name.as_ref().or(declaration.plain_name.as_ref())
            {
                writeln!(out, "    Linkage Name:    {}", scalar(name))?;
            }
            writeln!(out, "    CFG Hash:        {hash:#X}")?;
            writeln!(out, "    Counter Offset:  {counter_offset:#X}")?;
            writeln!(out, "    Num Counters:    {num_counters}")?;
            if let Some(file) = &declaration.file {
                writeln!(out, "    File:            {}", scalar(file))?;
            }
            if let Some(line @ 1..) = declaration.line {
                writeln!(out, "    Line:            {line}")?;
            }
        }
        writeln!(out, "...")
    }
}

impl Declaration {
    fn of((unit, mut offset): Owner) -> gimli::Result<Self> {
        let text = |value| unit.attr_string(value).map(|text| text.to_string_lossy().into_owned());
        let file = |value| -> gimli::Result<Option<String>> {
            let (AttributeValue::FileIndex(index), Some(program)) = (value, &unit.line_program)
            else {
                return Ok(None);
            };
            let Some(file) = program.header().file(index) else { return Ok(None) };
            let name = text(file.path_name())?;
            // Folder 0 is the compiler's own, which relative paths start from.
            let is_relative = file.directory_index() != 0 && !name.starts_with('/');
            Ok(Some(match file.directory(program.header()).filter(|_| is_relative) {
                Some(folder) => format!("{}/{name}", text(folder)?),
                None => name,
            }))
        };
        let mut found = Self::default();
        for _ in 0..MOST_ENTRIES {
            let entry = unit.entry(offset)?;
            let value = |name| entry.attr_value(name);
            found = Self {
                linkage_name: found
                    .linkage_name
                    .or(value(gimli::DW_AT_linkage_name).map(text).transpose()?),
                plain_name: found.plain_name.or(value(gimli::DW_AT_name).map(text).transpose()?),
                file: found.file.or(value(gimli::DW_AT_decl_file).map_or(Ok(None), file)?),
                line: found
                    .line
                    .or(value(gimli::DW_AT_decl_line).and_then(|line| line.udata_value())),
            };
            match value(gimli::DW_AT_specification).or(value(gimli::DW_AT_abstract_origin)) {
                Some(AttributeValue::UnitRef(next)) => offset = next,
                _ => break,
            }
        }
        Ok(found)
    }
}

/// `text` in the plainest form that YAML reads back as that text.
fn scalar(text: &str) -> String {
    let is_keyword =
        ["null", "true", "false", "yes", "no", "on", "off"].contains(&&*text.to_lowercase());
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
    match () {
        _ if is_plain && !is_keyword => text.into(),
        _ if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) => {
            format!("'{}'", text.replace('\'', "''"))
        }
        _ => serde_json::Value::from(text).to_string(),
    }
}
