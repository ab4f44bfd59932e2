//! One command's connection to a service, with the journal for that service's store.

use anyhow::{Result, ensure};
use profmill_service::api::About;
use profmill_service::client::Client;
use profmill_service::limits::MAX_LABELS_PER_UPLOAD;

use super::journal::{self, Journal};
use super::sent::Destination;
use crate::args::remote::SendingArgs;

pub struct Link {
    pub client: Client,
    pub about: About,
    pub journal: Journal,
    pub destination: Destination,
    pub with_source: bool,
}

impl Link {
    pub fn open(args: SendingArgs) -> Result<Self> {
        let SendingArgs { label: mut labels, build, shard, with_source, journal, remote } = args;
        labels.sort();
        labels.dedup();
        ensure!(
            labels.len() <= MAX_LABELS_PER_UPLOAD,
            "give at most {MAX_LABELS_PER_UPLOAD} labels"
        );
        let client = remote.client()?;
        let about = client.about()?;
        let journal =
            Journal::open(&journal.map_or_else(journal::default_home, Ok)?, &about.store)?;
        Ok(Self {
            client,
            about,
            journal,
            destination: Destination { build, labels, shard },
            with_source,
        })
    }
}
