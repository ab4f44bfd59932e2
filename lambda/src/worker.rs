//! Turns events into calls of the service.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Instant, SystemTime};

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use lambda_runtime::LambdaEvent;
use profmill_service::{BuildKey, Pending, Service, keys, log};
use serde::Deserialize;
use serde_json::{Value, json};

/// Younger uploads are the queue's, which may still deliver them again.
const LEFT_TO_THE_QUEUE: TimeDelta = TimeDelta::hours(2);
/// Longer than any fold runs.
const LEFT_TO_THEIR_FOLD: TimeDelta = TimeDelta::hours(1);

#[derive(Deserialize)]
pub enum Event {
    #[serde(rename = "Records")]
    Batch(Vec<Message>),
    #[serde(rename = "sweep")]
    Sweep(Sweep),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sweep {
    Inbox,
    Garbage,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    message_id: String,
    body: String,
}

pub fn handle(service: &Service, event: LambdaEvent<Event>) -> Result<Value> {
    // The last third of the time is for finishing what was begun, and committing it.
    let time_left = event.context.deadline().duration_since(SystemTime::now()).unwrap_or_default();
    let deadline = Instant::now() + time_left / 3 * 2;
    service.open()?;
    match event.payload {
        Event::Batch(messages) => {
            let failures = fold(service, &messages, deadline).into_iter();
            let failures = failures.map(|id| json!({ "itemIdentifier": id }));
            Ok(json!({ "batchItemFailures": failures.collect::<Vec<_>>() }))
        }
        Event::Sweep(Sweep::Inbox) => {
            let overdue = service.sweep_inbox(Utc::now() - LEFT_TO_THE_QUEUE, deadline)?;
            if overdue > 0 {
                // The template's alarm looks for these words.
                log(format_args!("overdue uploads: {overdue}"));
            }
            Ok(json!({ "overdue": overdue }))
        }
        Event::Sweep(Sweep::Garbage) => {
            service.sweep_garbage(Utc::now() - LEFT_TO_THEIR_FOLD).map(|()| json!({}))
        }
    }
}

/// Returns the IDs of the messages that must come again.
fn fold<'a>(service: &Service, messages: &'a [Message], deadline: Instant) -> BTreeSet<&'a str> {
    let mut builds: BTreeMap<BuildKey, Vec<Pending>> = BTreeMap::new();
    let mut hints = Vec::new();
    for message in messages {
        for (build, upload) in uploads_in(&message.body) {
            builds.entry(build.clone()).or_default().push(upload);
            hints.push(((build, upload.id), message.message_id.as_str()));
        }
    }
    let builds = Vec::from_iter(builds);
    let folds = service.fold_each(&builds, deadline);
    let mut undone = BTreeSet::new();
    for ((build, uploads), left) in builds.into_iter().zip(folds) {
        let left = left.unwrap_or_else(|error| {
            log(format_args!("cannot fold build {build}: {error:#}"));
            uploads
        });
        undone.extend(left.iter().map(|upload| (build.clone(), upload.id)));
    }
    hints.into_iter().filter(|(upload, _)| undone.contains(upload)).map(|(_, id)| id).collect()
}

/// The uploads that an S3 event names. Any other message, such as S3's test event, names none.
fn uploads_in(body: &str) -> Vec<(BuildKey, Pending)> {
    let event: Value = serde_json::from_str(body).unwrap_or_default();
    let upload = |record: &Value| {
        let object = &record["s3"]["object"];
        let (key, _) = form_urlencoded::parse(object["key"].as_str()?.as_bytes()).next()?;
        let (build, id) = keys::parse_upload(&key)?;
        Some((build, Pending { id, size: object["size"].as_u64()? }))
    };
    event["Records"].as_array().into_iter().flatten().filter_map(upload).collect()
}
