//! Tells formats apart by their first bytes, never by file name.

use profmill_layout::Target;
use serde::Serialize;

use crate::counters::indexed;
use crate::error::{Result, bail};

use crate::limits::MAX_INPUT_BYTES;

/// The formats of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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
    /// GCC's format for sample profiles.
    #[serde(rename = "autofdo")]
    AutoFdo,
    /// `.proftimes`, the call trees of function timers.
    Times,
}

/// How many leading bytes [`Format::detect`] looks at.
pub const DETECT_BYTES: usize = 64;

pub(crate) const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// The two that look like text.
const ARCHIVE: &[u8] = b"!<arch>\n";
const YAML_MEMORY_PROFILE: &[u8] = b"---\nHeapProfileRecords";

/// Files that turn up among profiles, by their first bytes.
const NOT_PROFILES: [(&[u8], &str); 12] = [
    (b"\x7fELF", "an ELF binary"),
    (b"MZ\x90\0", "a Windows binary"),
    (b"MZx\0", "a Windows binary"),
    (b"\xcf\xfa\xed\xfe", "a Mach-O binary"),
    (b"\0asm", "a WebAssembly module"),
    (ARCHIVE, "a static library"),
    (b"PK\x03\x04", "a zip archive; unpack it first"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; decompress it first"),
    (b"\xfd7zXZ", "compressed with xz; decompress it first"),
    (b"\xff\xfe", "UTF-16 text; save it as UTF-8"),
    (b"\xfe\xff", "UTF-16 text; save it as UTF-8"),
    (&[0; 8], "zero bytes at its start, as a crash of the machine can leave"),
];

/// Profiles of other sorts, by their first bytes.
const OTHER_PROFILES: [(&[u8], &str); 4] = [
    (b"\x81rforpm\xff", "a memory profile (MemProf)"),
    (YAML_MEMORY_PROFILE, "a memory profile (MemProf)"),
    (b"CTXP", "a contextual profile"),
    (b"adcg", "gcov data or a GCC sample profile (use --sample)"),
];

/// LLVM's binary sample formats start with a ULEB128 of this and one byte that tells them apart.
const BINARY_SAMPLE_MAGIC: u64 = u64::from_be_bytes(*b"\0SPROF42");

impl Format {
    /// The format of an uncompressed instrumentation profile, or `None` if it is empty.
    pub fn detect(bytes: &[u8]) -> Result<Option<Self>> {
        let head = &bytes[..bytes.len().min(DETECT_BYTES)];

        let named = |table: &[(&[u8], &'static str)]| {
            table.iter().find(|(magic, _)| head.starts_with(magic)).map(|&(_, name)| name)
        };
        match head.first_chunk() {
            Some(&magic) if Target::from_magic(magic).is_some() => return Ok(Some(Self::Raw)),
            Some(&indexed::MAGIC) => return Ok(Some(Self::Indexed)),
            _ if head.is_empty() => return Ok(None),
            _ => {}
        }
        // A function's name may start like any magic number.
        if is_text(head) && !head.starts_with(YAML_MEMORY_PROFILE) && !head.starts_with(ARCHIVE) {
            return Ok(Some(Self::Text));
        }
        if crate::timers::is_timer_file(head) {
            bail!(
                Unsupported,
                "it is a timer file, not a profile of counts; `profmill times` merges and reads those"
            );
        }
        if let Some(name) = named(&OTHER_PROFILES) {
            bail!(Unsupported, "it is {name}, not an instrumentation profile");
        }
        if leb128::read::unsigned(&mut &*head).is_ok_and(|magic| magic >> 8 == BINARY_SAMPLE_MAGIC)
        {
            bail!(Unsupported, "it is a binary sample profile, which is not supported");
        }
        if let Some(name) = named(&NOT_PROFILES) {
            bail!(NotAProfile, "not a profile: it is {name}");
        }
        if head.len() < 8 && matches!(head[0], 0x81 | 0xff) {
            bail!(Truncated, "truncated: the file ends at byte {}, inside its header", head.len());
        }

        bail!(
            NotAProfile,
            "not a profile: it starts with {}",
            hex::encode(&head[..head.len().min(8)])
        )
    }
}

/// Whether the first [`DETECT_BYTES`] could start a file of text.
pub(crate) fn is_text(bytes: &[u8]) -> bool {
    let is_printable = |&byte: &u8| byte != 0xff && (byte >= b' ' || byte.is_ascii_whitespace());
    bytes.first() != Some(&0x81) && bytes.iter().take(DETECT_BYTES).all(is_printable)
}

/// Refuses a file by its first [`DETECT_BYTES`], so that a large stray one need not be read.
pub fn check_input_start(head: &[u8]) -> Result<()> {
    if head.starts_with(GZIP_MAGIC) { Ok(()) } else { Format::detect(head).map(drop) }
}

/// Refuses an input of `size` bytes if that is past the limit.
pub fn check_input_size(size: u64) -> Result<()> {
    if size > MAX_INPUT_BYTES {
        bail!(TooLarge, "it is over the limit of {} GiB for one input", MAX_INPUT_BYTES >> 30);
    }
    Ok(())
}
