//! The HTTP API. The routes only translate: each calls one method of the [`Service`].

mod access;
mod github;
mod problem;
mod routes;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::HeaderValue;
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use tokio::sync::Semaphore;

pub(crate) use access::is_loopback;
pub use access::{Access, AccessArgs};
pub use github::AUDIENCE as GITHUB_AUDIENCE;

use self::access::Right;
use crate::Service;
use crate::error::{Error, Result};
use crate::limits::{LARGE_BYTES, MAX_UPLOAD_BYTES};
use crate::names::BuildKey;

/// The description of the API.
pub const OPENAPI: &str = include_str!("../../openapi.json");

/// Uploads wait to be read while others' bodies take up this much memory.
const BODIES_KIB: u64 = (MAX_UPLOAD_BYTES + 4 * LARGE_BYTES) >> 10;

/// Each takes memory for a whole profile, and all the cores.
const MERGES_AT_ONCE: usize = 4;

struct App {
    service: Arc<Service>,
    access: Access,
    on_upload: Box<dyn Fn(&BuildKey) + Send + Sync>,
    bodies: Arc<Semaphore>,
    merges: Arc<Semaphore>,
}

/// The API under `/v1`, and `pages` for all other paths. Pages need no token, so they must hold
/// no data. `on_upload` hears of each build that has got an upload.
pub fn router(
    service: Arc<Service>,
    access: Access,
    pages: Router,
    on_upload: impl Fn(&BuildKey) + Send + Sync + 'static,
) -> Router {
    let app = Arc::new(App {
        service,
        access,
        on_upload: Box::new(on_upload),
        bodies: Arc::new(Semaphore::new(BODIES_KIB as usize)),
        merges: Arc::new(Semaphore::new(MERGES_AT_ONCE)),
    });
    let needing = |right: Right, routes: Router<Arc<App>>| {
        routes.route_layer(middleware::from_fn_with_state((app.clone(), right), authorize))
    };
    let ask = Router::new()
        .route("/service", get(routes::about))
        .route("/openapi.json", get(routes::openapi));
    let upload = Router::new()
        .route("/uploads", post(routes::upload))
        .route("/uploads/presign", post(routes::presign));
    let read = Router::new()
        .route("/builds", get(routes::list))
        .route("/builds/{build}", get(routes::account))
        .route("/builds/{build}/profile", get(routes::build_profile))
        .route("/builds/{build}/top", get(routes::top))
        .route("/builds/{build}/diff/{new}", get(routes::diff))
        .route("/profile", get(routes::labelled_profile));
    let admin = Router::new().route("/builds/{build}", delete(routes::delete));
    let api = needing(Right::Ask, ask)
        .merge(needing(Right::Upload, upload))
        .merge(needing(Right::Read, read))
        .merge(needing(Right::Admin, admin))
        .fallback(async || Error::NotFound("no such path; see /v1/openapi.json".into()))
        .with_state(app.clone());
    pages.nest("/v1", api).layer(middleware::from_fn_with_state(app, check_site))
}

/// Guards `pages` as a service without tokens is guarded.
pub fn local_only(pages: Router) -> anyhow::Result<Router> {
    let access = Arc::new(Access::new(AccessArgs::default(), true)?);
    let check = async |State(access): State<Arc<Access>>, request: Request, next: Next| {
        access.check_site(request.headers())?;
        Result::<_>::Ok(next.run(request).await)
    };
    Ok(pages.layer(middleware::from_fn_with_state(access, check)))
}

async fn check_site(State(app): State<Arc<App>>, request: Request, next: Next) -> Result<Response> {
    app.access.check_site(request.headers())?;
    Ok(next.run(request).await)
}

async fn authorize(
    State((app, right)): State<(Arc<App>, Right)>,
    request: Request,
    next: Next,
) -> Response {
    let headers = request.headers().clone();
    let allowed = blocking(move || {
        app.access.check(&headers, right)?;
        Ok(app.service.open().map(drop)?)
    });
    let mut response = match allowed.await {
        Ok(()) => next.run(request).await,
        Err(error) => error.into_response(),
    };
    let headers = response.headers_mut();
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

async fn blocking<T: Send + 'static>(
    job: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(job).await.map_err(anyhow::Error::from)?
}
