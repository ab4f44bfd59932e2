//! The command's side of the service.
//!
//! `news` merges what `tracker` finds to be new into `totals`, `parcels` wraps and sends those, and
//! `journal` remembers it. `elsewhere` asks the service what other machines have sent. `lines` sends
//! line coverage and its `source`, for the commit that `checkout` finds. All go over a `link`.
//! `fetch` gets a build back.

pub mod answers;
pub mod checkout;
pub mod elsewhere;
pub mod fetch;
mod found;
mod journal;
pub mod lines;
pub mod link;
pub mod news;
pub mod parcels;
mod sent;
mod snapshots;
mod source;
mod subtract;
mod totals;
mod tracker;
