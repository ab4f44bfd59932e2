//! The service on AWS Lambda. `PROFMILL_ROLE` says which of its two functions this process is.

mod api;
mod worker;

use std::sync::Arc;

use anyhow::Context;
use axum::http::{HeaderMap, Method, Uri};
use clap::Parser;
use lambda_runtime::{Error, service_fn};
use profmill_service::http::{self, Access, AccessArgs, Reach};
use profmill_service::store::{S3, Store};
use profmill_service::{Service, Settings, SettingsArgs};
use profmill_viewer::Host;

/// A read from S3 mostly waits, so there are more at once than cores.
const READERS: usize = 8;

/// What the process needs beside profiles.
const OWN_MEGABYTES: u64 = 192;

/// Lambda passes no arguments: these come from their variables.
#[derive(Parser)]
struct Args {
    #[arg(long, env = "PROFMILL_ROLE")]
    role: Handler,

    /// s3://BUCKET
    #[arg(long, env = "PROFMILL_STORE")]
    store: String,

    /// The function's memory, in MB
    #[arg(long, env = "AWS_LAMBDA_FUNCTION_MEMORY_SIZE", default_value_t = 3008)]
    function_memory: u64,

    /// Whether to serve the viewer's page, which needs no token
    #[arg(long, env = "PROFMILL_VIEWER", default_value_t = true, action = clap::ArgAction::Set)]
    viewer: bool,

    #[command(flatten)]
    settings: SettingsArgs,

    #[command(flatten)]
    access: AccessArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Handler {
    /// Answers the Function URL
    Api,
    /// Takes the queue's batches and the schedule's sweeps
    Worker,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let args = Args::parse();
    let memory = args.function_memory.saturating_sub(OWN_MEGABYTES).max(64) << 20;
    let defaults = Settings { presign: true, readers: READERS, memory, ..Settings::default() };
    let settings = args.settings.apply(defaults);
    let store = Arc::new(S3::open(&args.store, &[])?);
    let service = Arc::new(Service::new(store.clone(), settings));
    match args.role {
        Handler::Api => {
            let access = Access::new(args.access, Reach::OtherMachines)?;
            let bucket = tokio::task::spawn_blocking(move || origin(&store)).await??;
            let page = || profmill_viewer::router("/", Host::service(Some(bucket)));
            let pages = args.viewer.then(page).unwrap_or_default();
            // The bucket itself tells the queue of each upload.
            api::run(http::router(service, access, pages, |_| ())).await
        }
        Handler::Worker => {
            let handle = async |event| {
                let service = service.clone();
                let answer = tokio::task::spawn_blocking(move || worker::handle(&service, event));
                answer.await?.map_err(|error| Error::from(format!("{error:#}")))
            };
            lambda_runtime::run(service_fn(handle)).await
        }
    }
}

/// Where presigned URLs lead. Signing one asks nothing of the network.
fn origin(store: &S3) -> anyhow::Result<String> {
    let url: Uri = store.presign(Method::GET, "any", HeaderMap::new(), &[])?.parse()?;
    let (scheme, host) = url.scheme().zip(url.authority()).context("the bucket has no address")?;
    Ok(format!("{scheme}://{host}"))
}
