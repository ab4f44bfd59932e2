//! Errors as responses.

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use profmill_analyzer::Cause;

use crate::api::Problem;
use crate::error::{Error, cause_of};
use crate::log::log;

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let mut problem = Problem { cause: String::new(), reason: self.to_string(), before: None };
        let (status, cause) = match self {
            Self::BadRequest(_) => (StatusCode::BAD_REQUEST, "bad_request".into()),
            Self::Unauthorized(_) => (StatusCode::UNAUTHORIZED, "unauthorized".into()),
            Self::Forbidden(_) => (StatusCode::FORBIDDEN, "forbidden".into()),
            Self::NotFound(_) => (StatusCode::NOT_FOUND, Problem::NOT_FOUND.into()),
            Self::Conflict(_) => (StatusCode::CONFLICT, "conflict".into()),
            Self::Refused(why) if why.cause() == Cause::TooLarge => {
                (StatusCode::PAYLOAD_TOO_LARGE, cause_of(&why))
            }
            Self::Refused(why) => (StatusCode::UNPROCESSABLE_ENTITY, cause_of(&why)),
            // Not 202, which `curl --fail` would save in place of the profile and not retry.
            Self::NotReady { before, .. } => {
                problem.before = before;
                (StatusCode::SERVICE_UNAVAILABLE, Problem::NOT_READY.into())
            }
            Self::Store(_) => {
                log(format_args!("a request failed: {}", problem.reason));
                problem.reason = "the service failed; its log says why".into();
                (StatusCode::INTERNAL_SERVER_ERROR, "internal".into())
            }
        };
        let mut response = (status, Json(Problem { cause, ..problem })).into_response();
        let (name, value) = match status {
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Bearer"),
            StatusCode::SERVICE_UNAVAILABLE => (RETRY_AFTER, "2"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}
