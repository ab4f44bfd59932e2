//! Where Linux, macOS and Windows differ in their paths and command lines.

use std::io;
use std::path::{Component, Path, PathBuf, Prefix};

use anyhow::{Result, ensure};

/// Whether names that differ only in case may be one file, as they are by default on these systems.
pub const IGNORES_CASE: bool = cfg!(any(windows, target_os = "macos"));

/// Refuses a `feature` that is built on what only Linux has.
pub fn require_linux(feature: &str) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "{feature} needs Linux");
    Ok(())
}

pub trait RealPath {
    /// The absolute path with no links, in the case that the file system has. Unlike
    /// `canonicalize`, it does not start with Windows' `\\?\`, which no compiler's paths do.
    fn real_path(&self) -> io::Result<PathBuf>;
}

impl RealPath for Path {
    fn real_path(&self) -> io::Result<PathBuf> {
        let real = self.canonicalize()?;
        Ok(match (prefix(&real), real.to_str()) {
            (Some(Prefix::VerbatimDisk(_)), Some(text)) => text.replacen(r"\\?\", "", 1).into(),
            (Some(Prefix::VerbatimUNC(..)), Some(text)) => text.replacen(r"?\UNC\", "", 1).into(),
            _ => real,
        })
    }
}

fn prefix(path: &Path) -> Option<Prefix<'_>> {
    match path.components().next()? {
        Component::Prefix(prefix) => Some(prefix.kind()),
        _ => None,
    }
}

/// Whether `path` is a device of Windows, such as `NUL`. Those have no metadata that would tell.
pub fn is_windows_device(path: &Path) -> bool {
    cfg!(windows)
        && std::path::absolute(path)
            .is_ok_and(|it| matches!(prefix(&it), Some(Prefix::DeviceNS(_))))
}

/// The paths that an argument stands for. Windows' shells leave `*` and `?` to the program, and no
/// name there has either.
pub fn expand_wildcards(path: PathBuf) -> Vec<PathBuf> {
    #[cfg(windows)]
    if let Some(pattern) = path.to_str().filter(|text| text.contains(['*', '?']) && !path.exists())
    {
        let options = glob::MatchOptions { case_sensitive: false, ..Default::default() };
        let found = glob::glob_with(&pattern.replace('[', "[[]"), options).into_iter().flatten();
        // Reading a folder that could not be listed will say why.
        let found = Vec::from_iter(found.map(|it| it.unwrap_or_else(|error| error.path().into())));
        if !found.is_empty() {
            return found;
        }
    }
    vec![path]
}

/// The arguments in a response file, quoted as on this system's command lines. `None` if a quote
/// is not closed.
pub fn split_arguments(text: &[u8]) -> Option<Vec<Vec<u8>>> {
    if cfg!(windows) { split_as_windows(text) } else { shlex::bytes::split(text) }
}

/// By the rules of `TokenizeWindowsCommandLine` in LLVM's `lib/Support/CommandLine.cpp`.
fn split_as_windows(text: &[u8]) -> Option<Vec<Vec<u8>>> {
    let (mut words, mut word) = (Vec::new(), None::<Vec<u8>>);
    let (mut is_quoted, mut backslashes) = (false, 0_usize);
    let mut bytes = text.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        if byte.is_ascii_whitespace() && !is_quoted {
            words.extend(word.take());
        } else if byte == b'"' {
            // Backslashes escape only before a quote.
            let word = word.get_or_insert_default();
            word.truncate(word.len() - backslashes.div_ceil(2));
            if backslashes % 2 == 1 || is_quoted && bytes.next_if_eq(&b'"').is_some() {
                word.push(b'"');
            } else {
                is_quoted = !is_quoted;
            }
        } else {
            word.get_or_insert_default().push(byte);
        }
        backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
    }
    words.extend(word);
    (!is_quoted).then_some(words)
}

/// Keeps a glibc that is linked in from loading the machine's plug-ins for looking up names. They
/// are built for another glibc, and would crash this one.
pub fn use_built_in_name_lookup() {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
    for (database, sources) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        use std::ffi::{c_char, c_int};
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
        }
        // SAFETY: both are C strings.
        unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
    }
}

#[cfg(test)]
mod tests {
    use super::split_as_windows;

    #[test]
    fn windows_quoting() {
        for (text, expected) in [
            (r#"C:\runs\a "C:\my runs\b" d"#, &[r"C:\runs\a", r"C:\my runs\b", "d"][..]),
            (r"\\server\share\ it's #1", &[r"\\server\share\", "it's", "#1"]),
            (r#""C:\my runs\\" -o="a b"c """#, &[r"C:\my runs\", "-o=a bc", ""]),
            (r#"a\\\"b "c""d" a\\\\"b c""#, &[r#"a\"b"#, r#"c"d"#, r"a\\b c"]),
            ("\r\n a\r\n\tb\r\n", &["a", "b"]),
        ] {
            let expected = Vec::from_iter(expected.iter().map(|word| word.as_bytes().to_vec()));
            assert_eq!(split_as_windows(text.as_bytes()), Some(expected), "{text}");
        }
        assert_eq!(split_as_windows(br#""C:\my runs\" -o out"#), None);
    }
}
