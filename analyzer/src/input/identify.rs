//! Says what a file is.

use profmill_layout::Target;

use super::compression::Compression;
use super::names::Hint;
use crate::account::format::Format;
use crate::binary::may_have_mapping;
use crate::counters::{indexed, text};
use crate::error::{Error, Result, error};
use crate::support::lines::{content_lines, is_text, unexpected};
use crate::{samples, timers};

/// How many leading bytes [`identify`] needs. Text that starts with long comments may need more.
pub const HEAD_BYTES: usize = 4096;

/// What a file is.
#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// It has no bytes.
    Empty,
    /// It starts as a profile of this format does.
    Profile(Format),
    /// A profile that cannot be read: of a format that is not supported, or cut inside its magic.
    BadProfile(Error),
    /// One file, compressed.
    Compressed(Compression),
    /// Any number of files.
    Archive(Archive),
    /// An executable, a library or an object file, and what to call it.
    Binary(&'static str),
    /// An lcov tracefile, which has coverage by line.
    Lcov,
    /// Source code.
    Source,
    /// Any other text: a log, or else a profile that someone has slipped in typing.
    Text,
    /// Nothing but zero bytes at its start, as a crash of the machine can leave of any file.
    Zeros,
    /// Anything else, and what to call it if it is known.
    Other(Option<&'static str>),
}

/// The formats of an archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Archive {
    /// A zip archive.
    Zip,
    /// A tar archive, in the POSIX or the GNU form.
    Tar,
}

const BINARIES: [(&[u8], &str); 6] = [
    (b"\x7fELF", "an ELF binary"),
    (b"MZ", "a Windows binary"),
    (b"\xcf\xfa\xed\xfe", "a Mach-O binary"),
    (b"\0asm", "a WebAssembly module"),
    (b"!<arch>\n", "a static library"),
    (b"!<thin>\n", "a static library"),
];

const OTHER_FILES: [(&[u8], &str); 6] = [
    (b"adcg", "gcov data"),
    (b"\xfd7zXZ", "compressed with xz; decompress it first"),
    (b"BZh", "compressed with bzip2; decompress it first"),
    (b"7z\xbc\xaf", "a 7z archive; unpack it first"),
    (b"\xff\xfe", "UTF-16 text; save it as UTF-8"),
    (b"\xfe\xff", "UTF-16 text; save it as UTF-8"),
];

const OTHER_PROFILES: [(&[u8], &str); 3] = [
    (b"\x81rforpm\xff", "a memory profile (MemProf)"),
    (b"---\nHeapProfileRecords", "a memory profile (MemProf)"),
    (b"CTXP", "a contextual profile"),
];

/// Says what the file that starts with `head` is. Its `path` only tells source from other text.
///
/// ```
/// use profmill_analyzer::Format;
/// use profmill_analyzer::input::{Content, identify};
///
/// assert_eq!(identify("a.log", b"main\n0x1234\n1\n5\n"), Content::Profile(Format::Text));
/// assert_eq!(identify("a.log", b"all tests passed\n"), Content::Text);
/// assert_eq!(identify("a.c", b"int main(void);\n"), Content::Source);
/// ```
pub fn identify(path: &str, head: &[u8]) -> Content {
    let named = |table: &[(&[u8], &'static str)]| {
        table.iter().find(|(magic, _)| head.starts_with(magic)).map(|&(_, name)| name)
    };
    match head.first_chunk() {
        Some(&magic) if Target::from_magic(magic).is_some() => {
            return Content::Profile(Format::Raw);
        }
        Some(&indexed::MAGIC) => return Content::Profile(Format::Indexed),
        Some(&timers::MAGIC) => return Content::Profile(Format::Times),
        _ => {}
    }
    // A function's name may start like any other magic number.
    if is_text(head) && !is_tar(head) {
        return match () {
            _ if text::starts_as_profile(head) => Content::Profile(Format::Text),
            _ if samples::starts_as_text_profile(head) => Content::Profile(Format::SampleText),
            _ if starts_as_lcov(head) => Content::Lcov,
            _ if Hint::of(path) == Hint::Source => Content::Source,
            _ if head.is_empty() => Content::Empty,
            _ => Content::Text,
        };
    }
    if let Some(compression) = Compression::of(head) {
        Content::Compressed(compression)
    } else if head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06") {
        Content::Archive(Archive::Zip)
    } else if is_tar(head) {
        Content::Archive(Archive::Tar)
    } else if samples::starts_as_gcc_profile(head) {
        Content::Profile(Format::AutoFdo)
    } else if let Some(format) = samples::binary_format_of(head) {
        let unknown = || {
            error!(
                Unsupported,
                "it is a sample profile in LLVM's compact format, which LLVM 17 dropped"
            )
        };
        format.map_or_else(|| Content::BadProfile(unknown()), Content::Profile)
    } else if let Some(name) = named(&OTHER_PROFILES) {
        Content::BadProfile(error!(Unsupported, "it is {name}, which is not supported"))
    } else if is_cut_magic(head) {
        let end = head.len();
        let error = error!(Truncated, "truncated: the file ends at byte {end}, inside its header");
        Content::BadProfile(error.at(end))
    } else if let Some(name) = named(&BINARIES).or(may_have_mapping(head).then_some("a binary")) {
        Content::Binary(name)
    } else if head.starts_with(&[0; 8]) {
        Content::Zeros
    } else if Hint::of(path) == Hint::Source {
        Content::Source
    } else {
        Content::Other(named(&OTHER_FILES))
    }
}

/// A big-endian raw profile starts as an indexed one does. Later bytes vary with the machine.
fn is_cut_magic(head: &[u8]) -> bool {
    let starts = [&indexed::MAGIC[..2], b"\x81r", b"\x81R", &timers::MAGIC[..2]];
    head.len() < 8 && starts.iter().any(|start| start.starts_with(&head[..head.len().min(2)]))
}

/// `SF:12:1` starts the samples of a function called SF.
fn starts_as_lcov(head: &[u8]) -> bool {
    let first = content_lines(head).next();
    first.is_some_and(|(_, line)| line.starts_with(b"SF:") || line.starts_with(b"TN:"))
        && !samples::may_be_text_profile(head)
}

fn is_tar(head: &[u8]) -> bool {
    matches!(head.get(257..263), Some(b"ustar\0" | b"ustar ")) && head[..257].contains(&0)
}

impl Content {
    /// The format to read a file in that is meant as a profile, or `None` if it is empty. Text
    /// that starts like no profile gets the nearest, whose reader names the line that is wrong.
    ///
    /// # Errors
    ///
    /// It is some other sort of file. `head` is what [`identify`] was given.
    pub fn format(&self, head: &[u8]) -> Result<Option<Format>> {
        let what = match self {
            Self::Empty => return Ok(None),
            &Self::Profile(format) => return Ok(Some(format)),
            Self::BadProfile(error) => return Err(error.clone()),
            Self::Text if head.len() < HEAD_BYTES && content_lines(head).next().is_none() => {
                return Ok(None);
            }
            // One name or comment may be longer than the head.
            Self::Text if head.len() >= HEAD_BYTES && content_lines(head).nth(1).is_none() => {
                return Ok(Some(Format::Text));
            }
            Self::Text if text::may_be_profile(head) => return Ok(Some(Format::Text)),
            Self::Text if samples::may_be_text_profile(head) => {
                return Ok(Some(Format::SampleText));
            }
            Self::Text => {
                let line = content_lines(head).next().unwrap_or_default();
                let expected = "a header, a function's name with its hash on the next line, or NAME:TOTAL:HEAD";
                let problem = unexpected(line, expected);
                return Err(error!(NotAProfile, "not a profile, or cut short: {problem}"));
            }
            Self::Compressed(_) => "it is compressed twice".into(),
            Self::Archive(_) => "it is an archive; merge it first".into(),
            Self::Lcov => "it is an lcov file, which has no counters".into(),
            Self::Source => "it is source code".into(),
            Self::Zeros => {
                "it has zero bytes at its start, as a crash of the machine can leave".into()
            }
            Self::Binary(name) | Self::Other(Some(name)) => format!("it is {name}"),
            Self::Other(None) => {
                format!("it starts with {}", hex::encode(&head[..head.len().min(8)]))
            }
        };
        Err(error!(NotAProfile, "not a profile: {what}"))
    }
}
