//! Merges the inputs for the page, on all cores and with no browser between it and the files. If
//! there is no such merge, the page reads the files itself.

use std::sync::{Arc, LazyLock, Mutex};

use axum::body::Bytes;
use axum::http::StatusCode;
use profmill_analyzer::explore::{Found, Handover, Verdict};
use profmill_analyzer::input::{Purpose, is_usually_a_merge};
use profmill_analyzer::{Family, Fate, Input, Merger, Role};
use serde::Serialize;

use super::files::{folder_of, shown};
use crate::args::load::LoadArgs;
use crate::io::feed::feed;
use crate::io::random::random_name;
use crate::io::sources::Source;

type Pending = LazyLock<Option<Bytes>, Box<dyn FnOnce() -> Option<Bytes> + Send>>;

/// The merge for the last load of the page, with its name.
#[derive(Default)]
pub struct LatestMerge(Mutex<Option<(String, Arc<Pending>)>>);

/// The first line of an answer. The profile follows it.
#[derive(Serialize)]
struct Heading<'a> {
    #[serde(flatten)]
    handover: &'a Handover,
    /// For each of the account's inputs, the path of the file that it is or is in.
    owners: Vec<String>,
}

impl LatestMerge {
    /// Starts to merge while the page is still loading, and returns where the result will be.
    pub fn start(&self, mut sources: Vec<Source>) -> Option<String> {
        sources.retain(|source| {
            Found { path: shown(&source.path), folder: folder_of(source) }.verdict()
                == Verdict::Open
        });
        if sources.len() < 2 && sources.iter().all(|only| is_usually_a_merge(&shown(&only.path))) {
            return None;
        }
        let pending = Arc::new(Pending::new(Box::new(move || merge(&sources))));
        let name = random_name();
        *self.0.lock().expect("no panic") = Some((name.clone(), pending.clone()));
        std::thread::spawn(move || _ = LazyLock::force(&pending));
        Some(format!("merges/{name}"))
    }

    pub async fn send(&self, name: &str) -> Result<Bytes, StatusCode> {
        let latest = self.0.lock().expect("no panic").clone();
        let (_, pending) = latest.filter(|(own, _)| own == name).ok_or(StatusCode::NOT_FOUND)?;
        let merged = tokio::task::spawn_blocking(move || LazyLock::force(&pending).clone()).await;
        merged.ok().flatten().ok_or(StatusCode::NOT_FOUND)
    }
}

fn merge(sources: &[Source]) -> Option<Bytes> {
    let load = LoadArgs::default();
    let intake = &mut load.intake(Family::ALL, Purpose::Project);
    let (merger, fates) = feed(sources, intake, load.threads(), || Ok(Merger::default())).ok()?;
    let (mut inputs, mut owners) = (Vec::new(), Vec::new());
    for (source, fates) in sources.iter().zip(fates) {
        for input in fates {
            let (path, owner) = (shown(input.path.as_ref()), shown(&source.path));
            // The page must take binaries and source out of archives itself.
            if path != owner && matches!(input.fate, Fate::NotAProfile(role) if role != Role::Other)
            {
                return None;
            }
            inputs.push(Input { path, ..input });
            owners.push(owner);
        }
    }
    let handover = &Handover::new(merger.finish().ok()?, inputs)?;
    let heading = serde_json::to_vec(&Heading { handover, owners }).ok()?;
    Some([&heading[..], b"\n", &handover.profile].concat().into())
}
