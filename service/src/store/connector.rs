//! The HTTP client under `object_store`, which mends two of its habits.
//!
//! By itself it repeats neither a conditional write nor a deletion, in case the first try
//! arrived. But a server may close a kept connection at any time, as MinIO does after it turns a
//! write down, and every call of a [`super::Store`] is safe to repeat.
//!
//! And its time limit for silence runs while a request is being sent, which would end a large
//! write that is moving well.

use std::time::Duration;

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};

/// A write of more than this has a time limit by its size.
const LARGE_WRITE_BYTES: usize = 256 << 10;
const SLOWEST_BYTES_PER_SECOND: usize = 16 << 10;
const TIME_TO_ANSWER: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let usual = ReqwestConnector::default().connect(options)?;
        let options = options.clone().with_read_timeout_disabled();
        Ok(HttpClient::new(StoreClient { usual, options, for_large_writes: Default::default() }))
    }
}

#[derive(Debug)]
struct StoreClient {
    usual: HttpClient,
    options: ClientOptions,
    /// Made when it is first needed, since loading certificates slows a function's start.
    for_large_writes: tokio::sync::OnceCell<HttpClient>,
}

#[async_trait]
impl HttpService for StoreClient {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let size = request.body().content_length();
        let response = if size > LARGE_WRITE_BYTES {
            let connect = async || ReqwestConnector::default().connect(&self.options);
            let client = self.for_large_writes.get_or_try_init(connect).await;
            let client = client.map_err(|error| HttpError::new(HttpErrorKind::Connect, error))?;
            let time =
                TIME_TO_ANSWER + Duration::from_secs((size / SLOWEST_BYTES_PER_SECOND) as u64);
            let in_time = tokio::time::timeout(time, client.execute(request)).await;
            in_time.map_err(|error| HttpError::new(HttpErrorKind::Timeout, error))?
        } else {
            self.usual.execute(request).await
        };
        response.map_err(|error| match error.kind() {
            // `Request` is the kind that is repeated whatever the method.
            HttpErrorKind::Interrupted => HttpError::new(HttpErrorKind::Request, error),
            _ => error,
        })
    }
}
