//! Folding clones into their parents.

use super::{Body, Inlined, Samples, Symbol, context};
use crate::symbols::clones::Origin;

impl Samples {
    /// Adds every clone to its parent, and tells whether there may have been any.
    pub(super) fn fold_clones(&mut self) -> bool {
        let may_be_clone = |symbol: &Symbol| {
            symbol.is_context() || Origin::of(&symbol.name).parent.len() < symbol.name.len()
        };
        let has_clones = self.any_body(|body| {
            may_be_clone(&body.symbol)
                || body.targets.iter().any(|target| may_be_clone(&target.symbol))
        });
        if has_clones {
            self.functions.iter_mut().for_each(Body::fold_clones);
            self.normalize();
        }
        has_clones
    }
}

impl Body {
    /// Gives every clone its parent's name, so that [`Self::normalize`] adds them.
    fn fold_clones(&mut self) {
        self.visit_mut(&mut |body| {
            if fold(&mut body.symbol) {
                body.head = 0;
            }
            body.targets.iter_mut().for_each(|target| _ = fold(&mut target.symbol));
            // A piece that was inlined back into its parent is simply more of the parent's lines.
            let (own_name, checksum) = (body.symbol.name.clone(), body.checksum);
            let is_own_piece = |call: &mut Inlined| {
                Origin::of(&call.body.symbol.name) == Origin { parent: &own_name, is_piece: true }
                    && call.body.checksum == checksum
            };
            for mut piece in body.inlined.extract_if(.., is_own_piece).collect::<Vec<_>>() {
                piece.body.fold_clones();
                body.absorb(&mut Self { total: 0, ..piece.body });
            }
        });
    }
}

/// Takes the clone suffixes off `symbol`, and tells whether it named a split-off piece.
fn fold(symbol: &mut Symbol) -> bool {
    if !symbol.is_context() {
        let Origin { parent, is_piece } = Origin::of(&symbol.name);
        if parent.len() < symbol.name.len() {
            symbol.name = parent.into();
        }
        return is_piece;
    }
    let is_piece = Origin::of(context::leaf(symbol)).is_piece;
    *symbol = context::rename(symbol, |name| Origin::of(name).parent.to_vec());
    is_piece
}
