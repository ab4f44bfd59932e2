//! Which crate, namespace or file a function belongs to, as far as its name tells.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::Deserialize;

use crate::symbols::demangle::Demangled;

/// What to group functions by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Scoping {
    /// The Rust crate or outermost C++ namespace.
    Crate,
    /// The whole path up to the function, with its type but without generic arguments.
    Namespace,
    /// The source file, which a profile gives only for `static` functions.
    File,
}

/// The scope of each function. That of a function with none is named by the empty string.
pub(super) struct Scopes {
    pub names: IndexSet<String, RandomState>,
    pub of_function: Vec<u32>,
}

impl Scopes {
    pub fn new(functions: &[Demangled], scoping: Scoping) -> Self {
        let mut names = IndexSet::default();
        let number = |function| names.insert_full(scoping.scope(function)).0 as u32;
        let of_function = functions.iter().map(number).collect();
        Self { names, of_function }
    }
}

impl Scoping {
    /// The scope of `function`, or the empty string.
    ///
    /// ```
    /// use profmill_analyzer::{Demangled, explore::Scoping};
    ///
    /// let function = Demangled::new(b"_ZN3geo5ShapeIiE4areaEv");
    /// assert_eq!(Scoping::Namespace.scope(&function), "geo::Shape");
    /// ```
    pub fn scope(self, function: &Demangled) -> String {
        match self {
            Self::Crate => path(&function.name).first().copied().unwrap_or_default().into(),
            Self::Namespace => path(&function.name).join("::"),
            Self::File => function.file.clone().unwrap_or_default(),
        }
    }
}

/// The parts of a name before the function's own.
fn path(name: &str) -> Vec<&str> {
    // In Rust's `<Type as Trait>::method`, the type's path, or the trait's if the type is built in.
    if name.starts_with('<') {
        let mut words = name.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':'));
        let path = words.find(|word| word.contains("::") && !word.starts_with(':'));
        return path.unwrap_or_default().split("::").filter(|part| !part.is_empty()).collect();
    }
    let mut parts = parts(name);
    parts.pop();
    parts
}

/// What comes before a function's own name, that name, and what comes after it.
pub(super) fn segments(name: &str) -> [String; 3] {
    let own = parts(name).pop().filter(|own| !own.is_empty()).unwrap_or(name);
    let start = own.as_ptr().addr() - name.as_ptr().addr();
    [&name[..start], own, &name[start + own.len()..]].map(String::from)
}

/// Splits a name at each outermost `::`, and drops generic arguments, parameters and closures.
fn parts(name: &str) -> Vec<&str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0usize);
    let (mut end, mut operator) = (name.len(), None);
    let bytes = name.as_bytes();
    for (index, &byte) in bytes.iter().enumerate() {
        if bytes.get(start..index) == Some(b"operator") && !is_word(byte) {
            operator = Some(&name[start..index + signs(&name[index..])]);
            break;
        }
        // C++'s parameters follow the function's own name.
        if byte == b'(' && depth == 0 && index > start {
            end = index;
            break;
        }
        match byte {
            b'<' | b'(' | b'[' | b'{' => depth += 1,
            b'>' if bytes[..index].ends_with(b"-") => {}
            b'>' | b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            // All so far was a return type.
            b' ' if depth == 0 => (parts, start) = (Vec::new(), index + 1),
            b':' if depth == 0 && index >= start && bytes[index..].starts_with(b"::") => {
                parts.push(&name[start..index]);
                start = index + 2;
            }
            _ => {}
        }
    }
    parts.extend(operator.is_none().then(|| &name[start..end]));
    parts.retain(|part| !part.starts_with(['<', '{']));
    parts.into_iter().filter_map(|part| part.split('<').next()).chain(operator).collect()
}

/// How much of what follows the word `operator` names it, as `[]`, `()`, `<<` or ` new` do.
fn signs(rest: &str) -> usize {
    if rest.starts_with("()") {
        return 2;
    }
    let is_past = |next: char| {
        next == '(' || !rest.starts_with(' ') && (next == ' ' || next.is_alphanumeric())
    };
    rest.find(is_past).unwrap_or(rest.len())
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b':'
}
