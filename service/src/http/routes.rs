use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequestParts, Path, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use futures_util::StreamExt;
use profmill_analyzer::Cause;
use profmill_analyzer::report::{Diff, Top};
use serde::de::DeserializeOwned;

use super::{App, OPENAPI, blocking};
use crate::api::*;
use crate::download::{Download, Selection};
use crate::error::{Error, Result, refusal};
use crate::intake::check_request;
use crate::limits::{MAX_LAMBDA_BODY_BYTES, MAX_UPLOAD_BYTES};
use crate::names::BuildKey;

/// A sender that says nothing for this long gives up its memory to others.
const SILENCE: Duration = Duration::from_secs(60);

type Shared = State<Arc<App>>;

/// A query string whose names may repeat. A name that is not known is an error.
pub(super) struct Query<T>(T);

/// The builds that a path names.
pub(super) struct InPath<T>(T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = serde_html_form::from_str(parts.uri.query().unwrap_or_default());
        query.map(Self).map_err(|error| Error::BadRequest(format!("in the query: {error}")))
    }
}

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for InPath<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(path)| Self(path)).map_err(|error| Error::BadRequest(error.body_text()))
    }
}

impl App {
    fn max_direct_upload_bytes(&self) -> u64 {
        if self.service.settings.presign { MAX_LAMBDA_BODY_BYTES } else { MAX_UPLOAD_BYTES }
    }

    async fn merging<T: Send + 'static>(
        self: Arc<Self>,
        job: impl FnOnce(&crate::Service) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self.merges.clone().acquire_owned().await.map_err(anyhow::Error::from)?;
        blocking(move || {
            let _turn = turn;
            job(&self.service)
        })
        .await
    }
}

pub(super) async fn openapi() -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], OPENAPI)
}

pub(super) async fn about(State(app): Shared) -> Result<Json<About>> {
    Ok(Json(About {
        version: env!("CARGO_PKG_VERSION").into(),
        store: app.service.open()?.into(),
        max_direct_upload_bytes: app.max_direct_upload_bytes(),
    }))
}

pub(super) async fn upload(
    State(app): Shared,
    Query(query): Query<UploadQuery>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Receipt>> {
    let key = idempotency_key(&headers);
    let size = body.size_hint().exact();
    let size = size.ok_or_else(|| Error::BadRequest("send a Content-Length header".into()))?;
    check_request(&key, &query, size)?;
    if size > app.max_direct_upload_bytes() {
        let most = app.max_direct_upload_bytes() >> 20;
        let reason = format!("it is over {most} MiB; use `profmill upload` or a presigned upload");
        return Err(refusal(Cause::TooLarge, reason).into());
    }
    let memory = app.bodies.clone().acquire_many_owned((size >> 10) as u32).await;
    let memory = memory.map_err(anyhow::Error::from)?;
    let bytes = read_body(body, size).await?;
    blocking(move || {
        let _memory = memory;
        let receipt = app.service.upload(&key, &query, bytes)?;
        receipt.builds.iter().for_each(&app.on_upload);
        Ok(Json(receipt))
    })
    .await
}

async fn read_body(body: Body, size: u64) -> Result<Bytes> {
    let mut bytes = Vec::with_capacity(size as usize);
    let mut chunks = body.into_data_stream();
    loop {
        match tokio::time::timeout(SILENCE, chunks.next()).await {
            Ok(Some(Ok(chunk))) => bytes.extend_from_slice(&chunk),
            Ok(None) => return Ok(bytes.into()),
            _ => return Err(Error::BadRequest("the body stopped short".into())),
        }
    }
}

pub(super) async fn presign(
    State(app): Shared,
    Query(query): Query<UploadQuery>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Presigned>> {
    if !app.service.settings.presign {
        return Err(Error::NotFound(
            "this service takes uploads of any size at /v1/uploads".into(),
        ));
    }
    let bad_body =
        |error: &dyn std::fmt::Display| Error::BadRequest(format!("in the body: {error}"));
    let body = axum::body::to_bytes(body, 1 << 10).await.map_err(|error| bad_body(&error))?;
    let file = serde_json::from_slice(&body).map_err(|error| bad_body(&error))?;
    blocking(move || app.service.presign(&idempotency_key(&headers), &query, &file).map(Json)).await
}

fn idempotency_key(headers: &HeaderMap) -> Vec<u8> {
    headers.get(IDEMPOTENCY_KEY).map(|key| key.as_bytes().to_vec()).unwrap_or_default()
}

pub(super) async fn list(State(app): Shared, Query(query): Query<ListQuery>) -> Result<Json<Page>> {
    blocking(move || app.service.list(&query).map(Json)).await
}

pub(super) async fn account(
    State(app): Shared,
    InPath(build): InPath<BuildKey>,
) -> Result<Json<Account>> {
    blocking(move || app.service.account(&build).map(Json)).await
}

pub(super) async fn delete(
    State(app): Shared,
    InPath(build): InPath<BuildKey>,
) -> Result<StatusCode> {
    blocking(move || app.service.delete(&build).map(|()| StatusCode::NO_CONTENT)).await
}

pub(super) async fn top(
    State(app): Shared,
    InPath(build): InPath<BuildKey>,
    Query(query): Query<ReportQuery>,
) -> Result<Json<Top>> {
    app.merging(move |service| service.top(build, &query).map(Json)).await
}

pub(super) async fn diff(
    State(app): Shared,
    InPath((base, new)): InPath<(BuildKey, BuildKey)>,
    Query(query): Query<ReportQuery>,
) -> Result<Json<Diff>> {
    app.merging(move |service| service.diff(base, new, &query).map(Json)).await
}

pub(super) async fn build_profile(
    State(app): Shared,
    InPath(build): InPath<BuildKey>,
    Query(query): Query<DownloadQuery>,
) -> Result<Response> {
    if !query.label.is_empty() || query.times {
        return Err(Error::BadRequest("`label` and `times` are for /v1/profile".into()));
    }
    profile(app, Selection::Build(build), query).await
}

pub(super) async fn labelled_profile(
    State(app): Shared,
    Query(query): Query<DownloadQuery>,
) -> Result<Response> {
    profile(app, Selection::Labelled(query.label.clone()), query).await
}

async fn profile(app: Arc<App>, selection: Selection, query: DownloadQuery) -> Result<Response> {
    let (download, contents) =
        app.merging(move |service| service.download(&selection, &query)).await?;
    let header = [(CONTENTS, serde_json::to_string(&contents).map_err(anyhow::Error::from)?)];
    Ok(match download {
        Download::Bytes(bytes) => (header, bytes).into_response(),
        Download::Elsewhere(url) => (header, Redirect::temporary(&url)).into_response(),
    })
}
