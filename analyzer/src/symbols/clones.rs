//! The suffixes that compilers add to their copies and pieces of a function.
//!
//! Only a suffix that is added after the compiler has read its profile is listed. Any other,
//! such as those of OpenMP outlines, `target_clones`, nested functions and `.__uniq.N`, marks a
//! function of its own. So does an unknown one: a wrong merge is worse than a missed one.

/// What a suffix makes of a function.
#[derive(Clone, Copy, PartialEq)]
enum SuffixMeaning {
    /// A copy or a new name. Its calls are calls of the function.
    Copy,
    /// A part that was split off. Its calls come from the function itself.
    Piece,
}

/// Each suffix, and whether a dot and a number follow it.
const SUFFIXES: [(&str, bool, SuffixMeaning); 8] = [
    (".isra", true, SuffixMeaning::Copy),
    (".constprop", true, SuffixMeaning::Copy),
    (".lto_priv", true, SuffixMeaning::Copy),
    (".llvm", true, SuffixMeaning::Copy),
    (".specialized", true, SuffixMeaning::Copy),
    (".part", true, SuffixMeaning::Piece),
    (".cold", true, SuffixMeaning::Piece),
    (".cold", false, SuffixMeaning::Piece),
];

/// The function that a name is a clone of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin<'a> {
    /// The name without its clone suffixes; all of it, if it has none.
    pub parent: &'a [u8],
    /// Whether it is a split-off part, whose entry count is no call of the parent.
    pub is_piece: bool,
}

impl<'a> Origin<'a> {
    /// Takes every clone suffix off the end of `name`.
    ///
    /// ```
    /// use profmill_analyzer::Origin;
    ///
    /// let origin = Origin::of(b"parse.__uniq.77.part.0.cold");
    /// assert_eq!((origin.parent, origin.is_piece), (&b"parse.__uniq.77"[..], true));
    /// ```
    pub fn of(name: &'a [u8]) -> Self {
        let mut origin = Self::itself(name);
        while let Some((parent, effect)) = strip_one(origin.parent) {
            origin = Self { parent, is_piece: origin.is_piece || effect == SuffixMeaning::Piece };
        }
        origin
    }

    /// [`Self::of`] if `fold`, and otherwise the name as it is.
    pub(crate) fn of_if(fold: bool, name: &'a [u8]) -> Self {
        if fold { Self::of(name) } else { Self::itself(name) }
    }

    fn itself(name: &'a [u8]) -> Self {
        Self { parent: name, is_piece: false }
    }
}

fn strip_one(name: &[u8]) -> Option<(&[u8], SuffixMeaning)> {
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let stem = if digits > 0 { name[..name.len() - digits].strip_suffix(b".")? } else { name };
    let mut candidates = SUFFIXES.iter().filter(|&&(_, numbered, _)| numbered == (digits > 0));
    let (parent, effect) = candidates
        .find_map(|&(word, _, effect)| Some((stem.strip_suffix(word.as_bytes())?, effect)))?;
    // Two dots are `::` in a Rust symbol, and after `;` or `:` comes the name itself.
    parent.last().is_some_and(|last| !b".;:".contains(last)).then_some((parent, effect))
}
