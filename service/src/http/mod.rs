//! The HTTP API. The routes only translate: each calls one method of the [`Service`].

mod access;
mod app;
mod body;
mod extract;
mod oidc;
mod problem;
mod routes;

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{MatchedPath, Request, State};
use axum::http::HeaderValue;
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};

pub use access::{Access, AccessArgs, Reach};
pub use oidc::AUDIENCE;

use self::access::Right;
use self::app::{App, blocking};
use crate::error::{Error, Result};
use crate::names::UploadId;
use crate::service::Service;

/// The API under `/v1`, and `pages` for all other paths. Pages need no token, so they must hold
/// no data. `on_upload` hears of each upload that was stored.
pub fn router(
    service: Arc<Service>,
    access: Access,
    pages: Router,
    on_upload: impl Fn(UploadId) + Send + Sync + 'static,
) -> Router {
    let on_upload = Box::new(on_upload);
    let app = Arc::new(App { service, access, on_upload, last_health: Default::default() });
    let needing = |right: Right, routes: Router<Arc<App>>| {
        routes.route_layer(middleware::from_fn_with_state((app.clone(), right), authorize))
    };
    let ask = Router::new()
        .route("/service", get(routes::about))
        .route("/openapi.json", get(routes::openapi))
        .route("/uploads/{upload}", get(routes::describe_upload));
    let upload = Router::new()
        .route("/uploads", post(routes::upload))
        .route("/uploads/presign", post(routes::presign))
        .route("/series", post(routes::register_series));
    let read = Router::new()
        .route("/metrics", get(routes::metrics))
        .route("/uploads", get(routes::uploads))
        .route("/builds", get(routes::builds))
        .route("/builds/{build}", get(routes::account))
        .route("/builds/{build}/profile", get(routes::build_profile))
        .route("/builds/{build}/source", get(routes::source))
        .route("/builds/{build}/pin", post(routes::pin_build))
        .route("/builds/{build}/top", get(routes::top))
        .route("/builds/{build}/diff/{new}", get(routes::diff))
        .route("/profile", get(routes::labelled_profile))
        .route("/pins", post(routes::pin_labelled))
        .route("/pins/{pin}", get(routes::pinned));
    let admin = Router::new()
        .route("/uploads", delete(routes::delete_uploads))
        .route("/uploads/{upload}", delete(routes::delete_upload))
        .route("/builds/{build}", delete(routes::delete_build))
        .route("/pins/{pin}", delete(routes::unpin));
    let api = needing(Right::Ask, ask)
        .merge(needing(Right::Upload, upload))
        .merge(needing(Right::Read, read))
        .merge(needing(Right::Admin, admin))
        .route("/health", get(routes::health))
        .fallback(async || Error::NotFound("no such path; see /v1/openapi.json".into()))
        .with_state(app.clone());
    pages.nest("/v1", api).layer(middleware::from_fn_with_state(app, check_site))
}

/// Guards `pages` as a service without tokens is guarded.
///
/// # Errors
/// None today: a service on this machine needs no credential.
pub fn local_only(pages: Router) -> anyhow::Result<Router> {
    let access = Arc::new(Access::new(AccessArgs::default(), Reach::ThisMachine)?);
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

/// Finds out who is asking, for the route, and counts the request.
async fn authorize(
    State((app, right)): State<(Arc<App>, Right)>,
    route: MatchedPath,
    mut request: Request,
    next: Next,
) -> Response {
    let (start, headers, service) =
        (Instant::now(), request.headers().clone(), app.service.clone());
    let caller = blocking(move || {
        let caller = app.access.check(&headers, right)?;
        app.service.open().map(|_| caller)
    });
    let mut response = match caller.await {
        Ok(caller) => {
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        Err(error) => error.into_response(),
    };
    let status = response.status().as_u16();
    service.metrics.request(route.as_str(), status, start.elapsed().as_secs_f64());
    let headers = response.headers_mut();
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
