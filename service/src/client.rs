//! Calls a service, and tries again while a failure may pass.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use backon::{BlockingRetryable, ExponentialBuilder};
use bytes::Bytes;
use parking_lot::Mutex;
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::header::LOCATION;
use reqwest::redirect::Policy;
use reqwest::{Method, StatusCode, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::api::*;
use crate::download::Selection;
use crate::http::is_loopback;
use crate::names::{BuildKey, printable, sha256};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest that Lambda runs, and that a presigned URL lasts.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15 * 60);

pub type Result<T> = std::result::Result<T, Failure>;

/// No failure shows a token, or a URL's signature.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Sending the same again will not help.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Passing(String),
    #[error("{}", .0.reason)]
    NotReady(Problem),
}

pub enum Credential {
    None,
    Token(String),
    /// Where a GitHub Actions job gets its tokens, which last only minutes.
    GitHub {
        url: String,
        request_token: String,
        audience: String,
    },
}

pub struct Client {
    /// The service, its bucket and GitHub differ in what [`connector`] makes for them.
    by_origin: Mutex<HashMap<String, reqwest::blocking::Client>>,
    base: Url,
    credential: Credential,
    retries: usize,
}

/// A client for `url`. It follows no redirect, so a token goes nowhere but where it is sent.
pub(crate) fn connector(url: &Url) -> reqwest::Result<reqwest::blocking::Client> {
    crate::use_ring_for_tls();
    let mut builder = reqwest::blocking::Client::builder().redirect(Policy::none());
    if url.host_str().is_some_and(is_loopback) {
        builder = builder.no_proxy();
        if url.scheme() == "http" {
            // Loading the system's certificates takes longer than a small upload.
            builder = builder.tls_certs_only([]);
        }
    }
    builder.connect_timeout(CONNECT_TIMEOUT).timeout(REQUEST_TIMEOUT).build()
}

impl Client {
    /// With `allow_http`, a credential may go to another machine unencrypted.
    pub fn new(
        url: &str,
        credential: Credential,
        retries: usize,
        allow_http: bool,
    ) -> anyhow::Result<Self> {
        let base =
            Url::parse(url.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let base = base.context("the service's URL must start with http:// or https://")?;
        ensure!(
            base.username().is_empty() && base.password().is_none() && base.query().is_none(),
            "the service's URL may have no password or query; put a token in PROFMILL_TOKEN"
        );
        let private = base.scheme() == "https" || base.host_str().is_some_and(is_loopback);
        ensure!(
            private || allow_http || matches!(credential, Credential::None),
            "http:// would show the token to the network; use https://, or pass --allow-http"
        );
        Ok(Self { by_origin: Mutex::default(), base, credential, retries })
    }

    pub fn about(&self) -> Result<About> {
        self.get("service", &())
    }

    pub fn list(&self, query: &ListQuery) -> Result<Page> {
        self.get("builds", query)
    }

    pub fn account(&self, build: &BuildKey) -> Result<Account> {
        self.get(&format!("builds/{build}"), &())
    }

    pub fn delete(&self, build: &BuildKey) -> Result<()> {
        let path = format!("builds/{build}");
        self.retrying(|| send(self.request(Method::DELETE, &path, &())?).map(drop))
    }

    /// Returns once the upload is acknowledged.
    pub fn upload(&self, about: &About, key: &str, query: &UploadQuery, body: Bytes) -> Result<()> {
        let post = |path| {
            self.request(Method::POST, path, query).map(|post| post.header(IDEMPOTENCY_KEY, key))
        };
        if body.len() as u64 <= about.max_direct_upload_bytes {
            return self.retrying(|| {
                let request = post("uploads")?.header("content-type", "application/octet-stream");
                json::<Receipt>(request.body(body.clone())).map(drop)
            });
        }
        let file = PresignRequest { size: body.len() as u64, sha256: sha256(&body) };
        self.retrying(|| {
            let Presigned { url, headers, .. } = json(post("uploads/presign")?.json(&file))?;
            let request = self.bare_request(Method::PUT, &url)?.body(body.clone());
            let request =
                headers.iter().fold(request, |put, (name, value)| put.header(name, value));
            let response = request.send()?;
            match response.status() {
                StatusCode::OK | StatusCode::PRECONDITION_FAILED => Ok(()),
                // A race, a time-out and an expired URL are 4xx as well.
                _ => Err(bucket_failure(response)),
            }
        })
    }

    pub fn download(
        &self,
        selection: &Selection,
        query: &DownloadQuery,
    ) -> Result<(Bytes, Contents)> {
        let (path, label) = match selection {
            Selection::Build(build) => (format!("builds/{build}/profile"), Vec::new()),
            Selection::Labelled(labels) => ("profile".into(), labels.clone()),
        };
        let query = DownloadQuery { label, ..query.clone() };
        self.retrying(|| {
            let mut response = send(self.request(Method::GET, &path, &query)?)?;
            let contents = response.headers().get(CONTENTS);
            let contents =
                contents.and_then(|header| serde_json::from_slice(header.as_bytes()).ok());
            let contents = contents.ok_or_else(not_profmill)?;
            if let Some(url) = response.headers().get(LOCATION).and_then(|url| url.to_str().ok()) {
                response = self.bare_request(Method::GET, url)?.send()?;
            }
            match response.status() {
                StatusCode::OK => Ok((response.bytes()?, contents)),
                _ => Err(bucket_failure(response)),
            }
        })
    }

    fn get<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> Result<T> {
        self.retrying(|| json(self.request(Method::GET, path, query)?))
    }

    fn request(
        &self,
        method: Method,
        path: &str,
        query: &impl Serialize,
    ) -> Result<RequestBuilder> {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/v1/{path}", self.base.path().trim_end_matches('/')));
        let query = serde_html_form::to_string(query).expect("a flat query");
        url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
        let request = self.bare_request(method, url.as_str())?;
        Ok(match &self.credential {
            Credential::None => request,
            Credential::Token(token) => request.bearer_auth(token.trim()),
            Credential::GitHub { url, request_token, audience } => {
                request.bearer_auth(self.github_token(url, request_token, audience)?)
            }
        })
    }

    /// With no credential.
    fn bare_request(&self, method: Method, url: &str) -> Result<RequestBuilder> {
        let url = Url::parse(url).map_err(|_| not_profmill())?;
        Ok(match self.by_origin.lock().entry(url.origin().ascii_serialization()) {
            Entry::Occupied(known) => known.get().request(method, url),
            Entry::Vacant(new) => new.insert(connector(&url)?).request(method, url),
        })
    }

    fn github_token(&self, url: &str, request_token: &str, audience: &str) -> Result<String> {
        #[derive(serde::Deserialize)]
        struct Issued {
            value: String,
        }
        let mut url = Url::parse(url)
            .map_err(|error| Failure::Refused(format!("GitHub's token URL: {error}")))?;
        url.query_pairs_mut().append_pair("audience", audience);
        let response =
            self.bare_request(Method::GET, url.as_str())?.bearer_auth(request_token).send();
        let issued =
            response.and_then(Response::error_for_status).and_then(Response::json::<Issued>);
        let failed =
            |error| Failure::Passing(format!("GitHub gave no token: {}", Failure::from(error)));
        Ok(issued.map_err(failed)?.value)
    }

    fn retrying<T>(&self, attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(250))
            .with_max_delay(Duration::from_secs(20))
            .with_max_times(self.retries)
            .with_jitter();
        attempt
            .retry(pauses)
            .when(|failure| matches!(failure, Failure::Passing(_)))
            .notify(|failure, pause| {
                crate::log(format_args!("{failure}; trying again in {pause:.1?}"))
            })
            .call()
    }
}

fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send()?;
    let status = response.status();
    if status.is_success() || status == StatusCode::TEMPORARY_REDIRECT {
        return Ok(response);
    }
    let reason = match response.json::<Problem>() {
        Ok(problem) => {
            let reason = printable(&problem.reason);
            if problem.cause == Problem::NOT_READY {
                return Err(Failure::NotReady(Problem { reason, ..problem }));
            }
            reason
        }
        Err(_) => format!("the server answered {status}"),
    };
    Err(match status {
        StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT => Failure::Passing(reason),
        StatusCode::UNAUTHORIZED => Failure::Refused(format!("{reason}; set PROFMILL_TOKEN")),
        _ if status.is_server_error() => Failure::Passing(reason),
        _ => Failure::Refused(reason),
    })
}

fn json<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    serde_json::from_slice(&send(request)?.bytes()?).map_err(|_| not_profmill())
}

/// Only the error's code is shown: the rest of it may repeat the URL's signature.
fn bucket_failure(response: Response) -> Failure {
    let (status, body) = (response.status(), response.text().unwrap_or_default());
    let code = body.split_once("<Code>").and_then(|(_, rest)| rest.split('<').next());
    Failure::Passing(format!(
        "the bucket answered {status}: {}",
        printable(code.unwrap_or("no reason"))
    ))
}

fn not_profmill() -> Failure {
    Failure::Refused("the answer is not that of a profmill service; check the URL".into())
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let host = error.url().and_then(Url::host_str).unwrap_or("the server").to_owned();
        let make = if error.is_builder() { Self::Refused } else { Self::Passing };
        make(format!("cannot reach {host}: {}", anyhow!(error.without_url()).root_cause()))
    }
}
