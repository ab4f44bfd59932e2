//! Wraps totals as uploads, and sends those that the journal has in its outbox.

use std::fs;
use std::io::{ErrorKind, Write};

use anyhow::{Context, Result, ensure};
use profmill_service::BuildKey;
use profmill_service::api::{About, UploadQuery};
use profmill_service::bundle::{self, Member};
use profmill_service::client::Failure;
use profmill_service::limits::MAX_BUILDS_PER_UPLOAD;

use super::journal::Parcel;
use super::link::Link;
use super::sent::{Batch, Destination};
use super::totals::PackedTotal;
use crate::io::messages::{self, count};

/// Room in a bundle for its list of builds.
const BYTES_PER_MEMBER: usize = 1 << 10;

/// As few uploads as the service's limits allow, which is nearly always one.
pub fn wrap(totals: Vec<PackedTotal>, link: &Link) -> Result<Vec<Parcel>> {
    let Link { about, journal, destination, .. } = link;
    let (mut groups, mut size) = (Vec::<Vec<_>>::new(), 0);
    for PackedTotal { member, packed, footprint, .. } in totals {
        check_size(&member.build, footprint, about)?;
        let own = (member.size + BYTES_PER_MEMBER) as u64;
        size += own;
        match groups.last_mut() {
            Some(group)
                if group.len() < MAX_BUILDS_PER_UPLOAD && size <= about.max_profile_bytes =>
            {
                group.push((member, packed));
            }
            _ => {
                groups.push(vec![(member, packed)]);
                size = own;
            }
        }
    }
    ensure!(
        groups.len() < 2 || destination.shard.is_none(),
        "a shard is one upload, and these builds need {}; add them up under one key with --build",
        groups.len()
    );
    let wrap = |(number, group): (usize, &Vec<(Member, Vec<u8>)>)| {
        let Destination { labels: label, shard, .. } = destination.clone();
        let query = UploadQuery { label, shard, more: number < groups.len(), ..Default::default() };
        match &group[..] {
            // Under a key of the user's, the service stores a standard file.
            [(member, packed)] if destination.build.is_some() => {
                let (build, binary_id) = (Some(member.build.clone()), member.binary_ids.clone());
                journal.wrap(UploadQuery { build, binary_id, ..query }, packed)
            }
            members => journal.wrap(query, &bundle::write(members)),
        }
    };
    (1..).zip(&groups).map(wrap).collect()
}

pub fn check_size(build: &BuildKey, size: u64, about: &About) -> Result<()> {
    ensure!(
        size <= about.max_profile_bytes,
        "build {build} counts as {} MiB, and the service has memory for {}; nothing was sent",
        size.div_ceil(1 << 20),
        about.max_profile_bytes >> 20
    );
    Ok(())
}

/// Sends all that is in the outbox, and prints the builds. A batch's last parcel says that its job
/// is complete, so it never goes ahead of another.
pub fn send(Link { client, about, journal, .. }: &Link) -> Result<()> {
    let mut refused = 0;
    for parcels in journal.outbox() {
        for parcel in parcels {
            let path = journal.payload(parcel);
            let payload = fs::read(&path).with_context(|| path.display().to_string())?;
            let receipt = match client.upload(about, &parcel.key, &parcel.query, payload.into()) {
                Err(Failure::Refused(reason)) => {
                    messages::error(format_args!(
                        "{reason}; the next upload tries again, unless you delete {}",
                        path.display()
                    ));
                    refused += 1;
                    break;
                }
                sent => sent.context("nothing is lost: run this again to finish the upload")?,
            };
            journal.acknowledge(parcel, &receipt).with_context(|| path.display().to_string())?;
            print_builds(&receipt.builds)?;
        }
    }
    ensure!(refused == 0, "the service refused {}", count(refused, "upload"));
    Ok(())
}

pub fn print_builds(builds: &[BuildKey]) -> Result<()> {
    let lines: String = builds.iter().map(|build| format!("{build}\n")).collect();
    match std::io::stdout().write_all(lines.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        printed => Ok(printed?),
    }
}

/// Having nothing new to send is a success only if the service still has what was sent.
pub fn check_still_there(batch: &Batch, Link { client, journal, .. }: &Link) -> Result<()> {
    for receipt in batch.parcels.iter().filter_map(|key| journal.receipt(key)) {
        let fate = match client.describe_upload(receipt.upload) {
            Err(Failure::NotFound(_)) => "was deleted".into(),
            upload => {
                let upload = upload?;
                match upload.rejected {
                    Some(reason) => {
                        format!("was rejected ({})", profmill_service::printable(&reason))
                    }
                    None if upload.builds.len() < receipt.builds.len() => "has lost builds".into(),
                    None => continue,
                }
            }
        };
        anyhow::bail!(
            "these files were sent as upload {}, which {fate}; send them anew with --again, or \
             leave it so with --only-new",
            receipt.upload
        );
    }
    Ok(())
}
