//! Where the counts are, by scope, cut down to what a screen can show.

use std::cmp::Reverse;

use serde::Serialize;

use super::scopes::segments;
use super::{Explorer, Scoping};
use crate::report::share;
use crate::support::short_sort::ShortSort;

/// A group or function with less than this part of what is shown would be a speck.
const SMALLEST_GROUP: f64 = 0.002;
const SMALLEST_TILE: f64 = 0.0005;

/// The scopes that ran, hottest first. Shares are of the whole profile.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Treemap {
    /// Those large enough to draw.
    pub groups: Vec<TileGroup>,
    /// How many others there are.
    pub other_groups: usize,
    /// The share of those others.
    pub other_share: f64,
}

/// One crate, namespace or file.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TileGroup {
    /// Empty for the functions that have no such scope.
    pub name: String,
    /// The share of all its functions.
    pub share: f64,
    /// How many of them ran.
    pub functions: usize,
    /// Those large enough to draw, hottest first.
    pub tiles: Vec<Tile>,
}

/// One function.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Tile {
    /// As the compiler wrote it.
    pub name: String,
    /// See [`Row::segments`](super::Row::segments).
    pub segments: [String; 3],
    /// Its part of all counts.
    pub share: f64,
}

impl Explorer<'_> {
    /// Groups the functions that ran.
    pub fn treemap(&self, scoping: Scoping) -> Treemap {
        let total = self.ranking.total;
        let scopes = self.scopes(scoping);
        let empty = |name| (name, 0, 0, Vec::new());
        let mut sums: Vec<(&String, u128, usize, Vec<Tile>)> =
            scopes.names.iter().map(empty).collect();
        let functions = self.ranking.groups.iter().zip(self.names()).zip(&scopes.of_function);
        for ((function, readable), &scope) in functions.take_while(|((f, _), _)| f.counts > 0) {
            let (_, counts, functions, tiles) = &mut sums[scope as usize];
            *counts += function.counts;
            *functions += 1;
            let share = self.ranking.share(function);
            if share >= SMALLEST_TILE {
                tiles.push(Tile {
                    name: String::from_utf8_lossy(function.name).into_owned(),
                    segments: segments(&readable.name),
                    share,
                });
            }
        }
        sums.retain(|&(_, counts, ..)| counts > 0);
        sums.short_sort_by_key(|&(_, counts, ..)| Reverse(counts));
        let drawn = sums.partition_point(|&(_, counts, ..)| share(counts, total) >= SMALLEST_GROUP);
        let others = sums.split_off(drawn);
        let group = |(name, counts, functions, tiles): (&String, _, _, _)| TileGroup {
            name: name.clone(),
            share: share(counts, total),
            functions,
            tiles,
        };
        Treemap {
            groups: sums.into_iter().map(group).collect(),
            other_groups: others.len(),
            other_share: share(others.iter().map(|&(_, counts, ..)| counts).sum(), total),
        }
    }
}
