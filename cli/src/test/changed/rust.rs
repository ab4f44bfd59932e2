//! The [`Outline`] of a Rust file.

use proc_macro2::{Span, TokenStream};
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Attribute, Block, ImplItemFn, Item, ItemFn, Signature, TraitItemFn};

use super::outline::{Body, Outline};
use crate::test::suite::Grain;

/// `None` if it is not a whole file of Rust. Where each test runs apart, a `#[test]` function is a
/// body with all its parts, so that adding one affects no other.
pub fn outline(text: &str, grain: Grain) -> Option<Outline<'_>> {
    let mut finder = BodyFinder { grain, bodies: Vec::new() };
    // Unlike `parse_file`, this takes nothing off the start, so offsets are those of `text`.
    finder.visit_file(&syn::parse_str(text).ok()?);
    let tokens = |rest: String| Some(rest.parse::<TokenStream>().ok()?.to_string());
    Outline::new(text, finder.bodies, &["line!", "column!", "Location::caller"], tokens)
}

/// Finds the outermost functions.
struct BodyFinder {
    grain: Grain,
    bodies: Vec<Body>,
}

impl BodyFinder {
    fn add(&mut self, signature: &Signature, block: &Block, whole: Span, cut: Span) {
        let mut reach = OutwardItemFinder::default();
        reach.visit_block(block);
        if signature.constness.is_none() && !reach.is_outward {
            self.bodies.push(Body {
                bytes: cut.byte_range(),
                lines: whole.start().line as u32..=whole.end().line as u32,
                first_line: block.brace_token.span.open().start().line as u32,
                label: signature.ident.to_string(),
            });
        }
    }
}

impl Visit<'_> for BodyFinder {
    fn visit_item_fn(&mut self, item: &ItemFn) {
        let is_test =
            |it: &Attribute| it.path().segments.last().is_some_and(|last| last.ident == "test");
        let is_apart = self.grain == Grain::Test && item.attrs.iter().any(is_test);
        let whole = item.span();
        self.add(&item.sig, &item.block, whole, if is_apart { whole } else { braces(&item.block) });
    }

    fn visit_impl_item_fn(&mut self, item: &ImplItemFn) {
        self.add(&item.sig, &item.block, item.span(), braces(&item.block));
    }

    fn visit_trait_item_fn(&mut self, item: &TraitItemFn) {
        if let Some(block) = &item.default {
            self.add(&item.sig, block, item.span(), braces(block));
        }
    }
}

fn braces(block: &Block) -> Span {
    block.brace_token.span.join()
}

/// Looks in a body for items that take effect outside it, whether or not it runs.
#[derive(Default)]
struct OutwardItemFinder {
    is_outward: bool,
}

impl Visit<'_> for OutwardItemFinder {
    fn visit_item(&mut self, item: &Item) {
        // An attribute may export a symbol or a macro, or put it in a section that others read.
        let is_marked = |attributes: &[Attribute]| {
            let harmless = ["doc", "inline", "cold", "allow", "expect", "cfg"];
            attributes.iter().any(|it| !harmless.iter().any(|name| it.path().is_ident(name)))
        };
        self.is_outward |= match item {
            Item::Impl(_) => true,
            Item::Fn(item) => is_marked(&item.attrs),
            Item::Static(item) => is_marked(&item.attrs),
            Item::Macro(item) => is_marked(&item.attrs),
            _ => false,
        };
        visit::visit_item(self, item);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "const N: u8 = 1; // one
        const fn twice() -> u8 { 2 }
        /// Adds.
        fn add(a: u8) -> u8 { a + 3 }
        impl S { fn get() -> u8 { 4 } }
        fn holder() { impl T for S { const V: u8 = 5; } }
        #[test] fn first() { add(6); }";

    fn edited(from: &str, to: &str, grain: Grain) -> Option<Vec<String>> {
        let later = FILE.replacen(from, to, 1);
        assert_ne!(later, FILE);
        let (earlier, later) = (outline(FILE, grain).unwrap(), outline(&later, grain).unwrap());
        Some(earlier.edited_in(&later)?.iter().map(|body| body.label.clone()).collect())
    }

    #[test]
    fn only_what_must_run_to_matter_is_a_body() {
        for (from, to, expected) in [
            ("3", "7", Some(vec!["add"])),
            ("4", "7", Some(vec!["get"])),
            ("one", "two", Some(vec![])),
            ("#[test]", "#[test] #[should_panic]", Some(vec!["first"])),
            ("#[test]", "#[test] fn new() {} #[test]", Some(vec![])),
            ("1", "7", None),
            ("2", "7", None),
            ("5", "7", None),
            ("Adds", "Sums", None),
            ("a: u8", "a: i8", None),
        ] {
            let expected = expected.map(|labels| labels.into_iter().map(String::from).collect());
            assert_eq!(edited(from, to, Grain::Test), expected, "{from} to {to}");
        }
        assert_eq!(edited("#[test]", "#[test] fn new() {} #[test]", Grain::Binary), None);
    }
}
