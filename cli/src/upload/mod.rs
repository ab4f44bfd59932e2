//! The command's side of the service.
//!
//! `news` merges what `tracker` finds to be new in the inputs, `parcels` packs and sends that, and
//! `journal` remembers it. `lines` sends line coverage, for the commit that `checkout` finds.
//! Both go over a `link`. `fetch` gets a build back.

pub mod checkout;
pub mod fetch;
mod journal;
pub mod lines;
pub mod link;
pub mod news;
pub mod parcels;
mod sent;
mod snapshots;
mod subtract;
pub mod tracker;
