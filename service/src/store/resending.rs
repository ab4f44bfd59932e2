//! An HTTP client under which `object_store` tries any request again when its connection breaks.
//!
//! By itself it repeats neither a conditional write nor a deletion, in case the first try
//! arrived. But a server may close a kept connection at any time, as MinIO does after it turns a
//! write down, and every call of a [`super::Store`] is safe to repeat.

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};

#[derive(Debug)]
pub struct Resending;

impl HttpConnector for Resending {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Client(ReqwestConnector::default().connect(options)?)))
    }
}

#[derive(Debug)]
struct Client(HttpClient);

#[async_trait]
impl HttpService for Client {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        self.0.execute(request).await.map_err(|error| match error.kind() {
            // `Request` is the kind that is repeated whatever the method.
            HttpErrorKind::Interrupted => HttpError::new(HttpErrorKind::Request, error),
            _ => error,
        })
    }
}
