//! Function names as their authors wrote them.

use std::fmt::{self, Write};

use itertools::Itertools;
use msvc_demangler::DemangleFlags;

use crate::symbols::clones::Origin;
use crate::words::printable;

/// Longer names are left mangled: a few bytes can stand for very many, and MSVC stops here itself.
const MAX_MSVC_BYTES: usize = 4096;
const MAX_DEMANGLED_BYTES: usize = 64 << 10;

/// A readable name. It displays as the name, then any file in brackets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Demangled {
    /// Demangled if it is a Rust, Itanium C++ or MSVC symbol; otherwise as it was.
    pub name: String,
    /// The source file of a `static` function.
    pub file: Option<String>,
}

impl Demangled {
    /// Reads a name from a profile. Control characters are replaced.
    ///
    /// ```
    /// use profmill_analyzer::Demangled;
    ///
    /// assert_eq!(Demangled::new("_Z7größei".as_bytes()).name, "größe(int)");
    /// assert_eq!(Demangled::new("_ZN6日本C1ERKS_".as_bytes()).name, "日本::日本(日本 const&)");
    /// ```
    pub fn new(name: &[u8]) -> Self {
        let parent = Origin::of(name).parent;
        let (whole, clone_suffix) = (printable(parent), printable(&name[parent.len()..]));
        let (file, symbol) = split_file(&whole);
        // rustc's "file" is a codegen unit, which tells people nothing.
        let (name, file) = match rust(symbol) {
            Some(name) => (name, file.filter(|file| !file.contains("-cgu."))),
            None => (
                itanium(symbol).or_else(|| msvc(symbol)).unwrap_or_else(|| symbol.to_owned()),
                file,
            ),
        };
        Self { name: name + &clone_suffix, file: file.map(str::to_owned) }
    }
}

impl fmt::Display for Demangled {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)?;
        self.file.iter().try_for_each(|file| write!(formatter, " [{file}]"))
    }
}

/// Whether a name from a profile was mangled by rustc.
pub(crate) fn is_rust(name: &[u8]) -> bool {
    let symbol = str::from_utf8(name).map_or("", |name| split_file(name).1);
    // Its older scheme is C++'s, but for a last part that is a hash.
    let has_hash =
        || symbol.rsplit_once("17h").is_some_and(|(_, hash)| hash.get(16..17) == Some("E"));
    (symbol.starts_with("_R") || has_hash()) && rustc_demangle::try_demangle(symbol).is_ok()
}

/// A local function is `file;name` or `file:name`. Colons also occur in Windows paths, in
/// Objective-C methods, and in names that were demangled before they got here.
fn split_file(name: &str) -> (Option<&str>, &str) {
    let plain_colon =
        || name.rsplit_once(':').filter(|_| !name.ends_with(']') && !name.contains("::"));
    let split = name.rsplit_once(';').filter(|(file, _)| !file.contains('[')).or_else(plain_colon);
    split
        .filter(|(file, symbol)| !file.is_empty() && !symbol.is_empty())
        .map_or((None, name), |(file, symbol)| (Some(file), symbol))
}

fn rust(symbol: &str) -> Option<String> {
    let symbol = rustc_demangle::try_demangle(symbol).ok().filter(|_| symbol.starts_with('_'))?;
    let mut name = Bounded::default();
    write!(name, "{symbol:#}").ok().map(|()| name.0)
}

fn itanium(symbol: &str) -> Option<String> {
    // Without this check, a C function named `f` would be taken for the type `float`.
    let mangled = symbol.starts_with("_Z").then_some(symbol)?;
    let (mangled, suffix) = mangled.split_at(mangled.find('.').unwrap_or(mangled.len()));
    let stand_ins = stand_ins(mangled)?;
    let ascii =
        stand_ins.iter().fold(mangled.to_owned(), |it, (own, other)| it.replace(*own, other));
    let mut name = Bounded::default();
    cpp_demangle::Symbol::new(ascii)
        .ok()?
        .structured_demangle(&mut name, &Default::default())
        .ok()?;
    let name =
        stand_ins.iter().fold(name.0, |it, (own, other)| it.replace(other, &own.to_string()));
    Some(name + suffix)
}

/// cpp_demangle takes only ASCII. This gives each other character a stand-in of as many bytes,
/// since a mangled name has the length of each identifier.
fn stand_ins(mangled: &str) -> Option<Vec<(char, String)>> {
    let mut letters =
        ('a'..='z').chain('A'..='Z').chain('0'..='9').filter(|_| !mangled.contains('$'));
    let others = mangled.chars().filter(|own| !own.is_ascii()).unique();
    others
        .map(|own| Some((own, format!("${}{}", letters.next()?, &"__"[..own.len_utf8() - 2]))))
        .collect()
}

fn msvc(symbol: &str) -> Option<String> {
    let flags = DemangleFlags::llvm()
        | DemangleFlags::NO_FUNCTION_RETURNS
        | DemangleFlags::NO_ACCESS_SPECIFIERS
        | DemangleFlags::NO_MEMBER_TYPE
        | DemangleFlags::NO_MS_KEYWORDS
        | DemangleFlags::NO_CLASS_TYPE;
    let mangled = (symbol.starts_with('?') && symbol.len() <= MAX_MSVC_BYTES).then_some(symbol)?;
    msvc_demangler::demangle(mangled, flags).ok()
}

#[derive(Default)]
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_DEMANGLED_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}
