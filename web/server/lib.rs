//! Serves the page that `cargo xtask viewer` built before this crate was. Without one, the crate
//! still builds, and its routes say how to get it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use axum::http::header::{self, HeaderMap};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use include_dir::{Dir, include_dir};

static BUILD: Dir = include_dir!("$CARGO_MANIFEST_DIR/build");

const POLICY: &str = include_str!("../content-security-policy.txt").trim_ascii();
const OWN_CONNECTIONS: &str = "connect-src 'self'";

/// What to tell a user if the page is not [`is_built`].
pub const HOW_TO_BUILD: &str = "this profmill was built without its viewer: \
    run `cargo xtask viewer` in its checkout, then build or install it again";

/// What serves the page.
#[derive(Clone)]
pub enum Host {
    /// The service, whose API is at `v1/`.
    Service {
        /// The origin of its bucket, if it redirects large downloads there.
        bucket_origin: Option<String>,
    },
    /// `profmill view`, which lists its files at `host.json` itself.
    Command,
}

impl Host {
    pub fn service(bucket_origin: Option<String>) -> Self {
        Self::Service { bucket_origin }
    }
}

pub fn is_built() -> bool {
    BUILD.contains("site/index.html")
}

/// The page, at `base`, which starts and ends with a slash.
pub fn router(base: &str, host: Host) -> Router {
    let start = base.len();
    let (router, bucket) = match host {
        Host::Service { bucket_origin } => {
            let offer = async || Json(BTreeMap::from([("service", true)]));
            (Router::new().route(&format!("{base}host.json"), get(offer)), bucket_origin)
        }
        Host::Command => (Router::new(), None),
    };
    let page = async move |uri: Uri, headers: HeaderMap| {
        serve(&uri.path()[start..], &headers, bucket.as_deref())
    };
    router.route(base, get(page.clone())).route(&format!("{base}{{*file}}"), get(page))
}

fn serve(name: &str, request: &HeaderMap, bucket: Option<&str>) -> Response {
    let name = if name.is_empty() { "index.html" } else { name };
    let Some(file) = BUILD.get_file(format!("site/{name}")) else {
        let reason = if is_built() { "no such page" } else { HOW_TO_BUILD };
        return (StatusCode::NOT_FOUND, reason).into_response();
    };
    let widen = |policy: &str| match bucket {
        Some(origin) => policy.replace(OWN_CONNECTIONS, &format!("{OWN_CONNECTIONS} {origin}")),
        None => policy.to_owned(),
    };
    // The page repeats the policy for static hosts, and a browser enforces both copies.
    let body = match file.contents_utf8().filter(|_| name == "index.html") {
        Some(html) => Cow::Owned(widen(html).into_bytes()),
        None => Cow::Borrowed(file.contents()),
    };
    // An asset's name holds the hash of its contents.
    let caching =
        if name.starts_with("assets/") { "max-age=31536000, immutable" } else { "no-cache" };
    let headers = [
        (header::CONTENT_TYPE, media_type(file.path()).to_owned()),
        (header::CONTENT_SECURITY_POLICY, widen(POLICY) + "; frame-ancestors 'none'"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        (header::CACHE_CONTROL, caching.into()),
        (header::VARY, "accept-encoding".into()),
    ];
    let accepted = request.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok());
    let takes_gzip = accepted.is_some_and(|list| list.split(',').any(|it| it.trim() == "gzip"));
    match BUILD.get_file(format!("site/{name}.gz")) {
        Some(packed) if takes_gzip => {
            (headers, [(header::CONTENT_ENCODING, "gzip")], packed.contents()).into_response()
        }
        // With a bucket this runs on Lambda, where each byte that a stranger asks for is billed.
        Some(_) if bucket.is_some() => {
            (StatusCode::NOT_ACCEPTABLE, "ask with Accept-Encoding: gzip").into_response()
        }
        _ => (headers, body).into_response(),
    }
}

fn media_type(path: &Path) -> &'static str {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript",
        Some("css") => "text/css",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/wasm",
        Some("md") => "text/plain; charset=utf-8",
        _ => "application/octet-stream",
    }
}
