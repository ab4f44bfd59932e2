//! The whole service in one process: a channel stands in for the queue, and a thread for the
//! workers and the schedule.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::Router;
use axum::serve::ListenerExt;
use chrono::{TimeDelta, Utc};

use crate::http::{self, Access};
use crate::{BuildKey, Service, log};

/// Uploads that arrive within this time are folded together.
const BATCH_WINDOW: Duration = Duration::from_millis(500);
const BETWEEN_SWEEPS: Duration = Duration::from_secs(3600);
const BLOCKING_THREADS: usize = 64;

/// Serves until the process ends. It may be killed at any moment.
pub fn run(listener: TcpListener, service: Service, access: Access, pages: Router) -> Result<()> {
    let service = Arc::new(service);
    let (events, queue) = mpsc::channel();
    let worker = service.clone();
    thread::spawn(move || work(&worker, &queue));
    // If the worker is gone, downloads still fold what they need.
    let on_upload = move |build: &BuildKey| drop(events.send(build.clone()));
    listen(listener, http::router(service, access, pages, on_upload))
}

/// Answers the connections to `listener` with `router`, until the process ends.
pub fn listen(listener: TcpListener, router: Router) -> Result<()> {
    listener.set_nonblocking(true)?;
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.max_blocking_threads(BLOCKING_THREADS).enable_all().build()?.block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        Ok(axum::serve(listener, router).await?)
    })
}

fn work(service: &Service, queue: &Receiver<BuildKey>) {
    let report = |result: Result<()>| result.unwrap_or_else(|error| log(format_args!("{error:#}")));
    loop {
        let next_sweep = Instant::now() + BETWEEN_SWEEPS;
        report(service.sweep_inbox(Utc::now(), next_sweep).map(drop));
        report(service.sweep_garbage(Utc::now() - TimeDelta::hours(1)));
        while let Some(time_left) = next_sweep.checked_duration_since(Instant::now()) {
            let first = match queue.recv_timeout(time_left) {
                Ok(build) => build,
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => return,
            };
            thread::sleep(BATCH_WINDOW);
            for build in queue.try_iter().chain([first]).collect::<BTreeSet<_>>() {
                let fold = |(uploads, _)| service.fold(&build, uploads, next_sweep).map(drop);
                report(service.pending(&build, None).and_then(fold));
            }
        }
    }
}
