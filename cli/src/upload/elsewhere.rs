//! The series that other machines have sent. A file that comes out of a cache is new to this
//! journal, and only the service can know better.

use std::collections::{BTreeMap, HashMap};
use std::fs;

use anyhow::Result;
use profmill_service::api::{Holder, SeriesRequest};
use profmill_service::limits::MAX_REGISTERED_SERIES;
use profmill_service::{SeriesVersion, UploadId, sha256};

use super::answers::Answers;
use super::journal::Parcel;
use super::link::Link;
use super::sent::Destination;
use super::tracker::Held;

#[derive(Default)]
pub struct Elsewhere {
    pub held: HashMap<u64, Vec<Held>>,
    /// The uploads that the service has named so far.
    known: Vec<UploadId>,
}

#[derive(PartialEq)]
pub enum Registered {
    Yes,
    /// Others have sent some of the series, so the inputs must be judged again.
    No,
}

impl Elsewhere {
    /// Tells the service that `parcels` have all the counts of `series`, each with its build.
    pub fn register(
        &mut self,
        series: &[(String, SeriesVersion)],
        parcels: &[Parcel],
        answers: Answers,
        link: &Link,
    ) -> Result<Registered> {
        let Some(last) = parcels.last().filter(|_| !series.is_empty()) else {
            return Ok(Registered::Yes);
        };
        let mut request = SeriesRequest {
            sha256: sha256(&fs::read(link.journal.payload(last))?),
            journal: link.journal.place()?,
            builds: BTreeMap::new(),
            despite: Vec::new(),
        };
        for (build, version) in series.iter().take(MAX_REGISTERED_SERIES) {
            request.builds.entry(build.clone()).or_default().push(*version);
        }
        let matters = |holder: &Holder| !answers.again && shares_with(&link.destination, holder);
        loop {
            request.despite = self.known.clone();
            let holders = link.client.register_series(&last.key, &last.query, &request, matters)?;
            if holders.is_empty() {
                return Ok(Registered::Yes);
            }
            self.known.extend(holders.iter().map(|holder| holder.upload));
            if holders.iter().any(matters) {
                holders.into_iter().filter(matters).for_each(|holder| self.learn(holder));
                return Ok(Registered::No);
            }
        }
    }

    fn learn(&mut self, Holder { upload, pending, build, labels, shard, series }: Holder) {
        let destination = Destination { build, labels, shard };
        for version in series {
            let held = Held { upload, pending, destination: destination.clone(), version };
            self.held.entry(version.series()).or_default().push(held);
        }
    }
}

/// A shard is sent whole, but for what the other shards of the same work have.
fn shares_with(own: &Destination, holder: &Holder) -> bool {
    own.shard.is_none()
        || own.shard != holder.shard && (&own.build, &own.labels) == (&holder.build, &holder.labels)
}
