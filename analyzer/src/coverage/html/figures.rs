//! Percentages and totals.

use maud::{Markup, html};

use crate::coverage::share::{Share, Totals};

pub type LabelledShare = (&'static str, fn(&Totals) -> Share);

/// The measures that `totals` has any of.
pub fn measures(totals: &Totals) -> Vec<LabelledShare> {
    let all: [LabelledShare; 5] = [
        ("Lines", |totals| totals.lines),
        ("Functions", |totals| totals.functions),
        ("Regions", |totals| totals.regions),
        ("Branches", |totals| totals.branches),
        ("MC/DC", |totals| totals.mcdc),
    ];
    all.into_iter().filter(|(_, share)| share(totals).count > 0).collect()
}

/// A percentage with its fraction.
pub fn figure(share: Share, watermarks: [f64; 2]) -> Markup {
    html! {
        @if share.count > 0 {
            span.figure.(["poor", "fair", "good"][share.grade(watermarks)]) {
                b { (share) }
                " "
                small { (share.covered) "/" (share.count) }
            }
        } @else {
            span.figure {}
        }
    }
}

/// The totals of a report or a file, side by side.
pub fn summary(totals: &Totals, watermarks: [f64; 2]) -> Markup {
    html! {
        dl.summary {
            @for (label, share) in measures(totals) {
                div { dt { (label) } dd { (figure(share(totals), watermarks)) } }
            }
        }
    }
}
