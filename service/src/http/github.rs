//! Checks the OpenID Connect tokens that GitHub gives to Actions jobs.

use std::time::{Duration, Instant};

use anyhow::Context;
use jsonwebtoken::jwk::JwkSet;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use parking_lot::Mutex;
use serde::Deserialize;

use crate::error::{Error, Result};

pub(super) const ISSUER: &str = "https://token.actions.githubusercontent.com";
pub const AUDIENCE: &str = "profmill";

const KEYS_LAST: Duration = Duration::from_secs(3600);
/// Strangers can name unknown keys, and must not be able to make every request a fetch.
const BETWEEN_FETCHES: Duration = Duration::from_secs(10);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct GitHub {
    issuer: String,
    validation: Validation,
    /// A name can pass to another owner; an ID cannot.
    repository_ids: Vec<u64>,
    keys: Mutex<Keys>,
}

#[derive(Default)]
struct Keys {
    fetched: Option<(Instant, JwkSet)>,
    last_try: Option<Instant>,
}

#[derive(Deserialize)]
struct Claims {
    repository_id: String,
}

pub(super) fn is_jwt(token: &str) -> bool {
    jsonwebtoken::decode_header(token).is_ok()
}

impl GitHub {
    pub fn new(issuer: String, audience: String, repository_ids: Vec<u64>) -> Self {
        let mut validation = Validation::new(Algorithm::RS256);
        validation.set_issuer(&[&issuer]);
        validation.set_audience(&[audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.validate_nbf = true;
        Self { issuer, validation, repository_ids, keys: Mutex::default() }
    }

    pub fn verify(&self, token: &str) -> Result<()> {
        let invalid = |why: &dyn std::fmt::Display| {
            Error::Unauthorized(format!("the GitHub token is not valid here: {why}"))
        };
        let id = jsonwebtoken::decode_header(token).ok().and_then(|header| header.kid);
        let key = self.key(&id.unwrap_or_default())?.ok_or_else(|| invalid(&"unknown key"))?;
        let token = jsonwebtoken::decode::<Claims>(token, &key, &self.validation);
        let repository = token.map_err(|error| invalid(&error))?.claims.repository_id;
        if !repository.parse().is_ok_and(|id| self.repository_ids.contains(&id)) {
            return Err(Error::Forbidden(format!("repository {repository} has no access")));
        }
        Ok(())
    }

    fn key(&self, id: &str) -> anyhow::Result<Option<DecodingKey>> {
        let mut keys = self.keys.lock();
        let is_known = keys.fresh().is_some_and(|set| set.find(id).is_some());
        if !is_known && keys.last_try.is_none_or(|time| time.elapsed() > BETWEEN_FETCHES) {
            keys.last_try = Some(Instant::now());
            keys.fetched =
                Some((Instant::now(), self.fetch().context("cannot get GitHub's keys")?));
        }
        let set = keys.fresh().context("GitHub's keys are not at hand")?;
        Ok(set.find(id).map(DecodingKey::from_jwk).transpose()?)
    }

    fn fetch(&self) -> anyhow::Result<JwkSet> {
        let url = format!("{}/.well-known/jwks", self.issuer).parse()?;
        let request = crate::client::connector(&url)?.get(url).timeout(FETCH_TIMEOUT);
        Ok(request.send()?.error_for_status()?.json()?)
    }
}

impl Keys {
    fn fresh(&self) -> Option<&JwkSet> {
        self.fetched.as_ref().filter(|(time, _)| time.elapsed() < KEYS_LAST).map(|(_, set)| set)
    }
}
