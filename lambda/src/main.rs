//! The service on AWS Lambda. `PROFMILL_ROLE` says which of its two functions this process is.

mod worker;

use std::sync::Arc;

use anyhow::Context;
use axum::http::{HeaderMap, Method, Uri};
use clap::Parser;
use lambda_runtime::{Error, service_fn};
use profmill_service::http::{self, Access, AccessArgs};
use profmill_service::store::{S3, Store};
use profmill_service::{Service, Settings};
use profmill_viewer::Host;

/// A read from S3 mostly waits, so there are more at once than cores.
const READERS: usize = 8;

/// Lambda passes no arguments: these come from their variables.
#[derive(Parser)]
struct Args {
    #[arg(long, env = "PROFMILL_ROLE")]
    role: Role,

    /// s3://BUCKET
    #[arg(long, env = "PROFMILL_STORE")]
    store: String,

    #[command(flatten)]
    access: AccessArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Role {
    /// Answers the Function URL
    Api,
    /// Takes the queue's batches and the schedule's sweeps
    Worker,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let args = Args::parse();
    let settings = Settings { presign: true, readers: READERS, ..Settings::default() };
    let store = Arc::new(S3::open(&args.store, &[])?);
    let service = Arc::new(Service::new(store.clone(), settings));
    match args.role {
        Role::Api => {
            let access = Access::new(args.access, false)?;
            let bucket = tokio::task::spawn_blocking(move || origin(&store)).await??;
            let pages = profmill_viewer::router("/", Host::service(Some(bucket)));
            // The bucket itself tells the queue of each upload.
            lambda_http::run(http::router(service, access, pages, |_| ())).await
        }
        Role::Worker => {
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
    let url: Uri = store.presign(Method::GET, "any", HeaderMap::new())?.parse()?;
    let (scheme, host) = url.scheme().zip(url.authority()).context("the bucket has no address")?;
    Ok(format!("{scheme}://{host}"))
}
