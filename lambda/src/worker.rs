//! Turns events into calls of the service.

use std::time::{Instant, SystemTime};

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use lambda_runtime::LambdaEvent;
use profmill_analyzer::threads;
use profmill_service::{Service, keys, log};
use serde::Deserialize;
use serde_json::{Value, json};

/// Younger uploads are the queue's, which may still deliver them again.
const LEFT_TO_THE_QUEUE: TimeDelta = TimeDelta::hours(2);

/// Each mostly waits for the store. The service holds them to its memory.
const CHECKS_AT_ONCE: usize = 8;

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
    // The last third of the time is for finishing what was begun.
    let time_left = event.context.deadline().duration_since(SystemTime::now()).unwrap_or_default();
    let deadline = Instant::now() + time_left / 3 * 2;
    service.open_by(deadline)?;
    match event.payload {
        Event::Batch(messages) => {
            let failures = follow_up(service, &messages, deadline)?.into_iter();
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
            service.sweep_garbage(Utc::now(), deadline)?;
            Ok(json!({}))
        }
    }
}

/// Returns the IDs of the messages that must come again.
fn follow_up<'a>(
    service: &Service,
    messages: &'a [Message],
    deadline: Instant,
) -> Result<Vec<&'a str>> {
    let is_done = |key: &String| {
        let failed = |error: &_| log(format_args!("cannot check {key}: {error}"));
        Instant::now() < deadline && service.empty_inbox_of(key).inspect_err(failed).is_ok()
    };
    let done = threads::map(CHECKS_AT_ONCE, messages, |message| {
        let in_inbox = |key: &&String| key.starts_with(keys::INBOX);
        anyhow::Ok(keys_in(&message.body).iter().filter(in_inbox).all(is_done))
    })?;
    let keys = messages.iter().flat_map(|message| keys_in(&message.body));
    let stored = Vec::from_iter(keys.filter_map(|key| keys::upload_at(&key)));
    // A download does whatever this leaves undone, so no message need come again for it.
    if let Err(error) = service.add_ahead(&stored, deadline) {
        log(format_args!("cannot add uploads up ahead: {error}"));
    }
    let failed = messages.iter().zip(done).filter(|(_, is_done)| !is_done);
    Ok(failed.map(|(message, _)| message.message_id.as_str()).collect())
}

/// The objects that an S3 event names. Any other message, such as S3's test event, names none.
fn keys_in(body: &str) -> Vec<String> {
    let event: Value = serde_json::from_str(body).unwrap_or_default();
    let key = |record: &Value| {
        let encoded = record["s3"]["object"]["key"].as_str()?;
        Some(form_urlencoded::parse(encoded.as_bytes()).next()?.0.into_owned())
    };
    event["Records"].as_array().into_iter().flatten().filter_map(key).collect()
}
