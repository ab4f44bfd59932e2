//! The patterns of `LLVM_PROFILE_FILE`.

use crate::bytes;
use crate::error::{Error, Result};
use crate::sys;
use crate::text::{LONGEST_PATH, Long, Text};

pub const DEFAULT: &[u8] = b"default.profraw";

/// No file name holds a zero byte, so it can stand for what is filled in at each write.
const PROCESS: &[u8] = b"\0p";
const POOL: &[u8] = b"\0m";

#[repr(C)]
pub struct Pattern {
    /// The N of `%Nm`, or zero.
    pool_size: u32,
    pub per_process: bool,
    pub continuous: bool,
    name_len: usize,
    /// The name, with `PROCESS` and `POOL` left to fill in. If it is relative, the working directory
    /// at the time follows it.
    template: Long,
}

impl Pattern {
    pub const fn new() -> Self {
        Self {
            pool_size: 0,
            per_process: false,
            continuous: false,
            template: Long::new(),
            name_len: 0,
        }
    }

    /// Takes `source`, or complains and takes the default.
    pub fn set(&mut self, source: &[u8]) {
        self.set_or(source, DEFAULT, "using default.profraw instead of");
    }

    pub fn set_or(&mut self, source: &[u8], default: &[u8], complaint: &str) {
        if let Err(error) = self.parse(source) {
            error.report(complaint, source);
            _ = self.parse(default);
        }
        let template = self.template();
        if !sys::is_absolute(template) && sys::working_directory(template) {
            template.push(&[sys::SEPARATOR]);
        }
    }

    fn template(&mut self) -> &mut Text {
        &mut self.template
    }

    /// The name and the directory.
    fn parts(&self) -> (&[u8], &[u8]) {
        let template: &Text = &self.template;
        template.split_at_checked(self.name_len).unwrap_or_default()
    }

    pub fn is_pool(&self) -> bool {
        self.pool_size != 0
    }

    /// Whether a run adds to an earlier one's file. Process IDs come round again, in containers and
    /// on Windows at once.
    pub fn keeps_runs(&self) -> bool {
        self.is_pool() || self.per_process
    }

    fn parse(&mut self, source: &[u8]) -> Result {
        (self.pool_size, self.per_process, self.continuous) = (0, false, false);
        self.template().clear();
        // It may have been cut to this length.
        if source.len() >= LONGEST_PATH {
            return Err(Error::NAME_TOO_LONG);
        }
        let mut rest = source;
        let mut has_specifier = false;
        while let [byte, tail @ ..] = rest {
            rest = if *byte != b'%' {
                self.template().push(&[*byte]);
                tail
            } else if let Some(tail) = self.specifier(tail)? {
                has_specifier = true;
                tail
            } else {
                bytes::after(tail, 1)
            };
        }
        // As in compiler-rt, an unknown specifier is dropped only beside a known one.
        if !has_specifier {
            self.template().clear().push(source);
        }
        self.name_len = self.template().len();
        self.template().c_str().map(drop)
    }

    /// Handles the specifier at the start of `text`, if it is one, and returns what follows.
    fn specifier<'a>(&mut self, text: &'a [u8]) -> Result<Option<&'a [u8]>> {
        let require = |holds: bool, error| holds.then_some(()).ok_or(error);
        if let (size, [b'm', rest @ ..]) = bytes::leading_number(text).unwrap_or((1, text)) {
            require(!self.is_pool(), Error::REPEATED_SPECIFIER)?;
            self.pool_size = size.max(1);
            self.template().push(POOL);
            return Ok(Some(rest));
        }
        match text.first() {
            Some(b'p') => {
                self.per_process = true;
                self.template().push(PROCESS);
            }
            Some(b'h') => require(sys::host_name(self.template()), Error::NO_HOST_NAME)?,
            Some(b't') => {
                require(sys::variable(c"TMPDIR", self.template()), Error::NO_TEMPORARY_FOLDER)?;
                self.template().push(&[sys::SEPARATOR]);
            }
            Some(b'b') => {
                require(!sys::build_id().is_empty(), Error::NO_BUILD_ID)?;
                self.template().push_hex(sys::build_id());
            }
            Some(b'c') => {
                require(!self.continuous, Error::REPEATED_SPECIFIER)?;
                self.continuous = true;
            }
            _ => return Ok(None),
        }
        Ok(text.get(1..))
    }

    /// Appends the file's name as the user wrote it.
    pub fn name(&self, process: u32, signature: u64, out: &mut Text) {
        let mut rest = self.parts().0;
        while let [byte, tail @ ..] = rest {
            rest = if let Some(tail) = rest.strip_prefix(PROCESS) {
                out.push_decimal(process.into());
                tail
            } else if let Some(tail) = rest.strip_prefix(POOL) {
                let member = process.checked_rem(self.pool_size).unwrap_or(0);
                out.push_decimal(signature).push(b"_").push_decimal(member.into());
                tail
            } else {
                out.push(&[*byte]);
                tail
            };
        }
    }

    /// Appends the innermost folder that is the same for every process and module.
    #[cfg(target_os = "linux")]
    pub fn fixed_folder(&self, out: &mut Text) {
        let (name, directory) = self.parts();
        out.push(directory).push(folder_of(bytes::until_zero(name)));
    }

    /// Appends a name for the file that does not depend on the working directory.
    pub fn path(&self, process: u32, signature: u64, out: &mut Text) {
        self.name(process, signature, out.push(self.parts().1));
    }
}

/// The start of `path`, up to and with its last separator.
pub fn folder_of(path: &[u8]) -> &[u8] {
    let last = path.iter().rposition(|&byte| sys::is_separator(byte));
    bytes::part(path, 0..last.map_or(0, |separator| separator + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(source: &str) -> Result<String> {
        let (mut pattern, name): (_, &mut Text) = (Pattern::new(), &mut Long::new());
        pattern.parse(source.as_bytes())?;
        pattern.name(1234, 99, name);
        Ok(String::from_utf8(name.to_vec()).unwrap())
    }

    #[test]
    fn specifiers_expand_as_in_compiler_rt() {
        for (source, expected) in [
            ("a-%p-%p", "a-1234-1234"),
            ("%m.x", "99_0.x"),
            ("%0m", "99_0"),
            ("%100m%c", "99_34"),
            ("100%x%", "100%x%"),
            ("%p%x%%y%5z%", "1234yz"),
        ] {
            assert_eq!(name(source).unwrap(), expected, "{source}");
        }
    }

    #[test]
    fn bad_patterns_are_refused() {
        assert_eq!(name("%m%2m"), Err(Error::REPEATED_SPECIFIER));
        assert_eq!(name("%c%c"), Err(Error::REPEATED_SPECIFIER));
        assert_eq!(name(&"x".repeat(5000)), Err(Error::NAME_TOO_LONG));
    }
}
