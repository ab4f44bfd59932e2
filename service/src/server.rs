//! The whole service in one process: a channel stands in for the queue, and threads for the
//! workers and the schedule.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::Router;
use axum::serve::ListenerExt;
use chrono::Utc;

use crate::http::{self, Access};
use crate::log::log;
use crate::names::UploadId;
use crate::service::Service;

/// Uploads that arrive within this time are followed up together.
const BATCH_WINDOW: Duration = Duration::from_secs(1);
/// While uploads pour in, the window grows, so that following them up takes little from them.
const PAUSE_PER_WORK: u32 = 10;
const LONGEST_BATCH_WINDOW: Duration = Duration::from_secs(30);
const BETWEEN_SWEEPS: Duration = Duration::from_secs(3600);
const TIME_FOR_A_JOB: Duration = Duration::from_secs(600);

/// Serves until the process ends. It may be killed at any moment.
///
/// # Errors
/// If the listener fails.
pub fn run(listener: TcpListener, service: Service, access: Access, pages: Router) -> Result<()> {
    let service = Arc::new(service);
    let (events, queue) = mpsc::channel();
    let (worker, sweeper) = (service.clone(), service.clone());
    thread::spawn(move || work(&worker, &queue));
    thread::spawn(move || sweep(&sweeper));
    // If the worker is gone, downloads still add up what they need.
    let on_upload = move |upload| _ = events.send(upload);
    listen(listener, http::router(service, access, pages, on_upload))
}

/// Answers the connections to `listener` with `router`, until the process ends.
///
/// # Errors
/// If the listener fails.
pub fn listen(listener: TcpListener, router: Router) -> Result<()> {
    listener.set_nonblocking(true)?;
    tokio::runtime::Builder::new_multi_thread().enable_all().build()?.block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        Ok(axum::serve(listener, router).await?)
    })
}

fn work(service: &Service, queue: &Receiver<UploadId>) {
    let mut last_took = Duration::ZERO;
    while let Ok(first) = queue.recv() {
        thread::sleep((last_took * PAUSE_PER_WORK).clamp(BATCH_WINDOW, LONGEST_BATCH_WINDOW));
        let (uploads, start) = (Vec::from_iter(queue.try_iter().chain([first])), Instant::now());
        report(service.add_ahead(&uploads, start + TIME_FOR_A_JOB));
        last_took = start.elapsed();
    }
}

fn sweep(service: &Service) {
    loop {
        report(service.sweep_inbox(Utc::now(), Instant::now() + TIME_FOR_A_JOB).map(drop));
        report(service.sweep_garbage(Utc::now(), Instant::now() + TIME_FOR_A_JOB));
        thread::sleep(BETWEEN_SWEEPS);
    }
}

fn report(result: crate::error::Result<()>) {
    result.unwrap_or_else(|error| log(format_args!("upkeep failed: {error}")));
}
