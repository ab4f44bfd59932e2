use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, ETAG, VARY};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Json};
use profmill_analyzer::Cause;
use profmill_analyzer::report::{Diff, Top};
use serde::de::DeserializeOwned;

use super::app::{App, blocking};
use super::body::Received;
use super::extract::{InPath, Query};
use crate::api::*;
use crate::download::{Delivery, Download};
use crate::error::{Error, Result, refusal};
use crate::limits::MAX_LAMBDA_BODY_BYTES;
use crate::metrics::Metric;
use crate::names::{BuildKey, DownloadId, UploadId};
use crate::selection::Selection;
use crate::upload::Envelope;

const OPENAPI: &str = include_str!("../../openapi.json");

/// Anyone may ask for the health, and must not be able to make each request one to the store.
const HEALTH_LASTS: Duration = Duration::from_secs(5);

type SharedApp = State<Arc<App>>;
type Caller = Extension<Sender>;

pub(super) async fn openapi() -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], OPENAPI)
}

pub(super) async fn about(State(app): SharedApp) -> Result<Json<About>> {
    Ok(Json(About {
        version: env!("CARGO_PKG_VERSION").into(),
        store: app.service.open()?.into(),
        max_direct_upload_bytes: app.max_direct_upload_bytes(),
        max_profile_bytes: app.service.memory.largest_profile(),
    }))
}

pub(super) async fn health(State(app): SharedApp) -> Result<impl IntoResponse> {
    blocking(move || {
        let mut last = app.last_health.lock();
        let fresh = last.filter(|(time, _)| time.elapsed() < HEALTH_LASTS);
        let ask = || app.service.open().is_ok() && app.service.marker().is_ok();
        match *last.insert(fresh.unwrap_or_else(|| (Instant::now(), ask()))) {
            (_, true) => Ok(([(CACHE_CONTROL, "no-store")], "ok\n")),
            (_, false) => Err(Error::not_ready("the store does not answer, or is being migrated")),
        }
    })
    .await
}

pub(super) async fn metrics(State(app): SharedApp) -> impl IntoResponse {
    let metrics = &app.service.metrics;
    metrics.set(Metric::Reserved, app.service.memory.reserved() as f64);
    ([(CONTENT_TYPE, "text/plain; version=0.0.4")], metrics.to_text())
}

pub(super) async fn upload(
    State(app): SharedApp,
    Extension(sender): Caller,
    Query(query): Query<UploadQuery>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Receipt>> {
    let size = body.size_hint().exact();
    let size = size.ok_or_else(|| Error::BadRequest("send a Content-Length header".into()))?;
    envelope(&sender, &query, &headers).check()?;
    app.service.check_size(size)?;
    if size > app.max_direct_upload_bytes() {
        let most = app.max_direct_upload_bytes() >> 20;
        let reason = format!("it is over {most} MiB; use `profmill upload` or a presigned upload");
        return Err(refusal(Cause::TooLarge, reason).into());
    }
    let mut body = Received::from(body, size).await?;
    blocking(move || {
        let envelope = envelope(&sender, &query, &headers);
        let receipt = app.service.upload_from(envelope, size, || body.load())?;
        (app.on_upload)(receipt.upload);
        Ok(Json(receipt))
    })
    .await
}

pub(super) async fn presign(
    State(app): SharedApp,
    Extension(sender): Caller,
    Query(query): Query<UploadQuery>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Presigned>> {
    if !app.service.settings.presign {
        let reason = "this service takes uploads of any size at /v1/uploads";
        return Err(Error::NotFound(reason.into()));
    }
    let file = read_json(body).await?;
    blocking(move || app.service.presign(envelope(&sender, &query, &headers), &file).map(Json))
        .await
}

pub(super) async fn register_series(
    State(app): SharedApp,
    Extension(sender): Caller,
    Query(query): Query<UploadQuery>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Holders>> {
    let request = read_json(body).await?;
    blocking(move || {
        app.service.register_series(envelope(&sender, &query, &headers), &request).map(Json)
    })
    .await
}

async fn read_json<T: DeserializeOwned>(body: Body) -> Result<T> {
    let bad = |error: &dyn std::fmt::Display| Error::BadRequest(format!("in the body: {error}"));
    let body = axum::body::to_bytes(body, MAX_LAMBDA_BODY_BYTES as usize).await;
    serde_json::from_slice(&body.map_err(|error| bad(&error))?).map_err(|error| bad(&error))
}

fn envelope<'a>(
    sender: &'a Sender,
    query: &'a UploadQuery,
    headers: &'a HeaderMap,
) -> Envelope<'a> {
    let idempotency_key = headers.get(IDEMPOTENCY_KEY).map_or(&[][..], |key| key.as_bytes());
    Envelope { sender, idempotency_key, query }
}

pub(super) async fn uploads(
    State(app): SharedApp,
    Extension(caller): Caller,
    Query(query): Query<UploadsQuery>,
) -> Result<Json<UploadPage>> {
    blocking(move || app.service.uploads(&caller, &query).map(Json)).await
}

pub(super) async fn describe_upload(
    State(app): SharedApp,
    Extension(caller): Caller,
    InPath(id): InPath<UploadId>,
) -> Result<Json<Upload>> {
    blocking(move || app.service.describe_upload(&caller, id).map(Json)).await
}

pub(super) async fn delete_uploads(
    State(app): SharedApp,
    Extension(caller): Caller,
    Query(query): Query<UploadsQuery>,
) -> Result<Json<UploadPage>> {
    blocking(move || app.service.delete_uploads(&caller, &query).map(Json)).await
}

pub(super) async fn delete_upload(
    State(app): SharedApp,
    Extension(caller): Caller,
    InPath(id): InPath<UploadId>,
) -> Result<StatusCode> {
    blocking(move || app.service.delete_upload(&caller, id)).await.map(|()| StatusCode::NO_CONTENT)
}

pub(super) async fn builds(
    State(app): SharedApp,
    Extension(caller): Caller,
    Query(query): Query<BuildsQuery>,
) -> Result<Json<BuildPage>> {
    blocking(move || app.service.builds(&caller, &query).map(Json)).await
}

pub(super) async fn account(
    State(app): SharedApp,
    Extension(caller): Caller,
    InPath(build): InPath<BuildKey>,
    Query(query): Query<AccountQuery>,
) -> Result<Json<BuildAccount>> {
    blocking(move || app.service.account(&caller, &build, &query).map(Json)).await
}

pub(super) async fn delete_build(
    State(app): SharedApp,
    Extension(caller): Caller,
    InPath(build): InPath<BuildKey>,
    Query(query): Query<DeleteBuildQuery>,
) -> Result<StatusCode> {
    blocking(move || app.service.delete_build(&caller, &build, &query)).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn top(
    State(app): SharedApp,
    Extension(caller): Caller,
    InPath(build): InPath<BuildKey>,
    Query(query): Query<ReportQuery>,
) -> Result<Json<Top>> {
    blocking(move || app.service.top(&caller, &build, &query).map(Json)).await
}

pub(super) async fn diff(
    State(app): SharedApp,
    Extension(caller): Caller,
    InPath((base, new)): InPath<(BuildKey, BuildKey)>,
    Query(query): Query<ReportQuery>,
) -> Result<Json<Diff>> {
    blocking(move || app.service.diff(&caller, &base, &new, &query).map(Json)).await
}

pub(super) async fn build_profile(
    State(app): SharedApp,
    Extension(caller): Caller,
    InPath(build): InPath<BuildKey>,
    Query(query): Query<DownloadQuery>,
    delivery: Delivery,
) -> Result<Response> {
    blocking(move || {
        let selection = Selection { caller: &caller, build: Some(&build), query: &query };
        respond(app.service.download(selection, &delivery)?)
    })
    .await
}

pub(super) async fn labelled_profile(
    State(app): SharedApp,
    Extension(caller): Caller,
    Query(query): Query<DownloadQuery>,
    delivery: Delivery,
) -> Result<Response> {
    blocking(move || {
        let selection = Selection { caller: &caller, build: None, query: &query };
        respond(app.service.download(selection, &delivery)?)
    })
    .await
}

pub(super) async fn source(
    State(app): SharedApp,
    Extension(caller): Caller,
    InPath(build): InPath<BuildKey>,
    Query(query): Query<SourceQuery>,
    delivery: Delivery,
) -> Result<Download> {
    blocking(move || app.service.source(&caller, &build, &query, &delivery)).await
}

pub(super) async fn pin_build(
    State(app): SharedApp,
    Extension(caller): Caller,
    InPath(build): InPath<BuildKey>,
    Query(query): Query<DownloadQuery>,
) -> Result<Json<Contents>> {
    blocking(move || {
        app.service.pin(Selection { caller: &caller, build: Some(&build), query: &query }).map(Json)
    })
    .await
}

pub(super) async fn pin_labelled(
    State(app): SharedApp,
    Extension(caller): Caller,
    Query(query): Query<DownloadQuery>,
) -> Result<Json<Contents>> {
    blocking(move || {
        app.service.pin(Selection { caller: &caller, build: None, query: &query }).map(Json)
    })
    .await
}

pub(super) async fn pinned(
    State(app): SharedApp,
    Extension(caller): Caller,
    InPath(id): InPath<DownloadId>,
    delivery: Delivery,
) -> Result<Response> {
    blocking(move || respond(app.service.pinned(&caller, id, &delivery)?)).await
}

pub(super) async fn unpin(
    State(app): SharedApp,
    Extension(caller): Caller,
    InPath(id): InPath<DownloadId>,
) -> Result<StatusCode> {
    blocking(move || app.service.unpin(&caller, id)).await.map(|()| StatusCode::NO_CONTENT)
}

fn respond((download, contents): (Download, Contents)) -> Result<Response> {
    let about = [(CONTENTS, serde_json::to_string(&contents).map_err(anyhow::Error::from)?)];
    // The tag is weak because it stands for the file both plain and gzipped.
    let tag = [(ETAG, format!("W/\"{}\"", contents.id))];
    // A presigned URL expires, so the way to it must not be kept.
    let caching = (!matches!(download, Download::Elsewhere(_)))
        .then_some([(CACHE_CONTROL, "private, no-cache"), (VARY, "accept-encoding")]);
    Ok((about, tag, caching, download).into_response())
}

impl IntoResponse for Download {
    fn into_response(self) -> Response {
        match self {
            Self::Plain(bytes) => bytes.into_response(),
            Self::Gzipped(bytes) => ([(CONTENT_ENCODING, "gzip")], bytes).into_response(),
            Self::Unchanged => StatusCode::NOT_MODIFIED.into_response(),
            Self::Elsewhere(url) => Redirect::temporary(&url).into_response(),
        }
    }
}
