//! The service on AWS Lambda. `PROFMILL_ROLE` says which of its two functions this process is.

mod worker;

use std::sync::Arc;

use axum::Router;
use clap::Parser;
use lambda_runtime::{Error, service_fn};
use profmill_service::http::{self, Access, AccessArgs};
use profmill_service::store::S3;
use profmill_service::{Service, Settings};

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
    let service = Arc::new(Service::new(Arc::new(S3::open(&args.store, &[])?), settings));
    match args.role {
        Role::Api => {
            let access = Access::new(args.access, false)?;
            // The bucket itself tells the queue of each upload.
            lambda_http::run(http::router(service, access, Router::new(), |_| ())).await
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
