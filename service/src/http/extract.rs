//! The parts of a request, with errors in the API's own form.

use axum::extract::{FromRequestParts, Path};
use axum::http::header::{ACCEPT_ENCODING, IF_NONE_MATCH};
use axum::http::request::Parts;
use serde::de::DeserializeOwned;

use crate::download::Delivery;
use crate::error::{Error, Result};

/// A query string whose names may repeat. A name that is not known is an error.
pub(super) struct Query<T>(pub T);

/// The names in a path.
pub(super) struct InPath<T>(pub T);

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

impl<S: Sync> FromRequestParts<S> for Delivery {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let list = |name| {
            let lines = parts.headers.get_all(name).into_iter().flat_map(|line| line.to_str());
            lines.flat_map(|line| line.split(',')).map(str::trim)
        };
        let is_gzip = |coding: &str| {
            let (name, weight) = coding.split_once(';').unwrap_or((coding, "q=1"));
            let weight = weight.trim().trim_start_matches("q=").parse();
            name.trim().eq_ignore_ascii_case("gzip") && weight.is_ok_and(|q: f32| q > 0.0)
        };
        let id = |tag: &str| tag.trim_start_matches("W/").trim_matches('"').parse().ok();
        Ok(Self {
            takes_gzip: list(ACCEPT_ENCODING).any(is_gzip),
            has: list(IF_NONE_MATCH).filter_map(id).collect(),
        })
    }
}
