//! Calls a service, and tries again while a failure may pass.
//!
//! Each call fails with a [`Failure`] once its retries are used up.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use backon::{BlockingRetryable, ExponentialBuilder};
use bytes::Bytes;
use parking_lot::Mutex;
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::header::{ACCEPT_ENCODING, CONTENT_ENCODING, LOCATION};
use reqwest::{Method, StatusCode, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::api::*;
use crate::connection::{client_for, is_private};
use crate::log::{log, printable};
use crate::names::{BuildKey, DownloadId, UploadId, sha256};
use crate::sum::gunzip;

pub type Result<T> = std::result::Result<T, Failure>;

/// No failure shows a token, or a URL's signature.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Sending the same again will not help.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Passing(String),
    /// Only for downloads and pins, whose callers choose how long to wait.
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

/// Whether a credential may go to another machine unencrypted.
#[derive(Clone, Copy, PartialEq)]
pub enum PlainHttp {
    Refused,
    Allowed,
}

pub struct Client {
    /// The service, its bucket and GitHub differ in what [`client_for`] makes for them.
    by_origin: Mutex<HashMap<String, reqwest::blocking::Client>>,
    base: Url,
    credential: Credential,
    retries: usize,
}

impl Client {
    /// # Errors
    /// If the URL is bad, or would show the credential to the network.
    pub fn new(
        url: &str,
        credential: Credential,
        retries: usize,
        plain_http: PlainHttp,
    ) -> anyhow::Result<Self> {
        let base =
            Url::parse(url.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let base = base.context("the service's URL must start with http:// or https://")?;
        ensure!(
            base.username().is_empty() && base.password().is_none() && base.query().is_none(),
            "the service's URL may have no password or query; put a token in PROFMILL_TOKEN"
        );
        ensure!(
            is_private(&base)
                || plain_http == PlainHttp::Allowed
                || matches!(credential, Credential::None),
            "http:// would show the token to the network; use https://, or pass --allow-http"
        );
        Ok(Self { by_origin: Mutex::default(), base, credential, retries })
    }

    pub fn about(&self) -> Result<About> {
        let about: About = self.call(Method::GET, "service", &())?;
        if about.max_profile_bytes == 0 {
            return Err(Failure::Refused(
                "the service is of release 0.1.0; upgrade it first".into(),
            ));
        }
        Ok(about)
    }

    pub fn builds(&self, query: &BuildsQuery) -> Result<BuildPage> {
        self.call(Method::GET, "builds", query)
    }

    pub fn account(&self, build: &BuildKey, query: &AccountQuery) -> Result<BuildAccount> {
        self.call(Method::GET, &format!("builds/{build}"), query)
    }

    pub fn delete_build(&self, build: &BuildKey, query: &DeleteBuildQuery) -> Result<()> {
        self.delete(&format!("builds/{build}"), query)
    }

    pub fn uploads(&self, query: &UploadsQuery) -> Result<UploadPage> {
        self.call(Method::GET, "uploads", query)
    }

    pub fn describe_upload(&self, id: UploadId) -> Result<Upload> {
        self.call(Method::GET, &format!("uploads/{id}"), &())
    }

    pub fn delete_uploads(&self, query: &UploadsQuery) -> Result<UploadPage> {
        self.call(Method::DELETE, "uploads", query)
    }

    pub fn delete_upload(&self, id: UploadId) -> Result<()> {
        self.delete(&format!("uploads/{id}"), &())
    }

    /// Registers the series of the upload that has this `key` and `query`, or returns the uploads
    /// that have some. While the retries last, it waits for those that are pending and `matter`.
    pub fn register_series(
        &self,
        key: &str,
        query: &UploadQuery,
        request: &SeriesRequest,
        matters: impl Fn(&Holder) -> bool,
    ) -> Result<Vec<Holder>> {
        let mut pending = None;
        let settled = self.patiently(|| {
            pending = None;
            let Holders { holders } = json(self.keyed_post("series", key, query)?.json(request))?;
            if !holders.iter().any(|holder| holder.pending && matters(holder)) {
                return Ok(holders);
            }
            pending = Some(holders);
            Err(Failure::Passing("another machine is sending some of these files".into()))
        });
        pending.map_or(settled, Ok)
    }

    /// Returns once the upload is acknowledged. `body` is one profile, or a [`crate::bundle`].
    pub fn upload(
        &self,
        about: &About,
        key: &str,
        query: &UploadQuery,
        body: Bytes,
    ) -> Result<Receipt> {
        let post = |path| self.keyed_post(path, key, query);
        if body.len() as u64 <= about.max_direct_upload_bytes {
            return self.patiently(|| {
                let request = post("uploads")?.header("content-type", "application/octet-stream");
                json(request.body(body.clone()))
            });
        }
        let builds = crate::bundle::builds(&body);
        let file = PresignRequest { size: body.len() as u64, sha256: sha256(&body), builds };
        self.patiently(|| {
            let Presigned { upload, url, headers } = json(post("uploads/presign")?.json(&file))?;
            let request = self.bare_request(Method::PUT, &url)?.body(body.clone());
            let request =
                headers.iter().fold(request, |put, (name, value)| put.header(name, value));
            let response = request.send()?;
            let builds = query.build.iter().chain(&file.builds).cloned().collect();
            match response.status() {
                StatusCode::OK | StatusCode::PRECONDITION_FAILED => Ok(Receipt { upload, builds }),
                // A race, a time-out and an expired URL are 4xx as well.
                _ => Err(bucket_failure(response)),
            }
        })
    }

    /// Without `build`, the query must have labels.
    pub fn download(
        &self,
        build: Option<&BuildKey>,
        query: &DownloadQuery,
    ) -> Result<(Bytes, Contents)> {
        self.fetch(&build.map_or("profile".into(), |it| format!("builds/{it}/profile")), query)
    }

    pub fn pin(&self, build: Option<&BuildKey>, query: &DownloadQuery) -> Result<Contents> {
        let path = build.map_or("pins".into(), |build| format!("builds/{build}/pin"));
        self.retrying(|| json(self.request(Method::POST, &path, query)?.body("")))
    }

    pub fn pinned(&self, id: DownloadId) -> Result<(Bytes, Contents)> {
        self.fetch(&format!("pins/{id}"), &())
    }

    pub fn unpin(&self, id: DownloadId) -> Result<()> {
        self.delete(&format!("pins/{id}"), &())
    }

    fn fetch(&self, path: &str, query: &impl Serialize) -> Result<(Bytes, Contents)> {
        self.retrying(|| {
            let request = self.request(Method::GET, path, query)?;
            let mut response = send(request.header(ACCEPT_ENCODING, "gzip"))?;
            let contents = response.headers().get(CONTENTS);
            let contents =
                contents.and_then(|header| serde_json::from_slice(header.as_bytes()).ok());
            let contents = contents.ok_or_else(not_profmill)?;
            if let Some(url) = response.headers().get(LOCATION).and_then(|url| url.to_str().ok()) {
                response = self.bare_request(Method::GET, url)?.send()?;
            }
            if response.status() != StatusCode::OK {
                return Err(bucket_failure(response));
            }
            if response.headers().get(CONTENT_ENCODING).is_none_or(|coding| coding != "gzip") {
                return Ok((response.bytes()?, contents));
            }
            let damaged = |error| Failure::Passing(format!("the download is damaged: {error}"));
            Ok((gunzip(&response.bytes()?).map_err(damaged)?.into(), contents))
        })
    }

    fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        query: &impl Serialize,
    ) -> Result<T> {
        self.patiently(|| json(self.request(method.clone(), path, query)?))
    }

    fn delete(&self, path: &str, query: &impl Serialize) -> Result<()> {
        self.patiently(|| send(self.request(Method::DELETE, path, query)?).map(drop))
    }

    fn keyed_post(&self, path: &str, key: &str, query: &UploadQuery) -> Result<RequestBuilder> {
        Ok(self.request(Method::POST, path, query)?.header(IDEMPOTENCY_KEY, key))
    }

    fn request(
        &self,
        method: Method,
        path: &str,
        query: &impl Serialize,
    ) -> Result<RequestBuilder> {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/v1/{path}", self.base.path().trim_end_matches('/')));
        // A form's `+` for a space does not get through a Function URL. A real one is `%2B`.
        let query = serde_html_form::to_string(query).expect("a flat query").replace('+', "%20");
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
            Entry::Vacant(new) => new.insert(client_for(&url)?).request(method, url),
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

    /// [`Self::retrying`], which also waits for a service that is migrating or deleting.
    fn patiently<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        self.retrying(|| match attempt() {
            Err(Failure::NotReady(problem)) => Err(Failure::Passing(problem.reason)),
            result => result,
        })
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
            .notify(|failure, pause| log(format_args!("{failure}; trying again in {pause:.1?}")))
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
            match &*problem.cause {
                Problem::NOT_READY => return Err(Failure::NotReady(Problem { reason, ..problem })),
                Problem::NOT_FOUND => return Err(Failure::NotFound(reason)),
                _ => reason,
            }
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
