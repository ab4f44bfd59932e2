//! Checks the OpenID Connect tokens that CI services give to their jobs.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use jsonwebtoken::jwk::{AlgorithmParameters, Jwk};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use parking_lot::Mutex;
use reqwest::Url;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::api::{Job, Sender};
use crate::connection::{client_for, is_private};
use crate::error::{Error, Result};
use crate::log::printable;

const GITHUB: &str = "https://token.actions.githubusercontent.com";
/// What jobs ask their token's audience to be, unless the service is told otherwise.
pub const AUDIENCE: &str = "profmill";

/// The claims of GitHub Actions and then of GitLab CI, where those differ. The first that a
/// token has is used. GitLab has `ref` too, but only `ref_path` tells a branch from a tag.
const REPOSITORY_ID: &[&str] = &["repository_id", "project_id"];
const REPOSITORY: &[&str] = &["repository", "project_path"];
const REF: &[&str] = &["ref_path", "ref"];
const USER: &[&str] = &["actor", "user_login", "sub"];
const RUN: &[&str] = &["run_id", "job_id"];

const KEYS_LAST: Duration = Duration::from_secs(3600);
/// Strangers can name unknown keys, and must not be able to make every request a fetch.
const BETWEEN_FETCHES: Duration = Duration::from_secs(10);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

/// The CI jobs that may upload and read.
#[derive(Default, clap::Args)]
#[group(skip)]
pub struct IssuerArgs {
    /// Let the GitHub Actions jobs of the repositories with these numeric IDs upload and read
    #[arg(
        long,
        value_name = "ID,...",
        env = "PROFMILL_GITHUB_REPOSITORY_ID",
        value_delimiter = ','
    )]
    pub github_repository_id: Vec<u64>,

    /// The audience that those jobs must ask for [default: profmill]
    #[arg(long, value_name = "NAME", env = "PROFMILL_GITHUB_AUDIENCE")]
    pub github_audience: Option<String>,

    /// The issuer of their tokens, for GitHub Enterprise
    #[arg(long, value_name = "URL", env = "PROFMILL_GITHUB_ISSUER")]
    pub github_issuer: Option<String>,

    /// Another issuer of jobs' tokens, such as https://gitlab.com
    #[arg(long, value_name = "URL", env = "PROFMILL_OIDC_ISSUER", requires = "oidc_repository_id")]
    pub oidc_issuer: Option<String>,

    /// Let its jobs of the repositories or projects with these IDs upload and read
    #[arg(
        long,
        value_name = "ID,...",
        env = "PROFMILL_OIDC_REPOSITORY_ID",
        value_delimiter = ',',
        requires = "oidc_issuer"
    )]
    pub oidc_repository_id: Vec<String>,

    /// The audience that those jobs must ask for [default: profmill]
    #[arg(long, value_name = "NAME", env = "PROFMILL_OIDC_AUDIENCE")]
    pub oidc_audience: Option<String>,

    /// The claim that holds that ID [default: repository_id or project_id]
    #[arg(long, value_name = "NAME", env = "PROFMILL_OIDC_REPOSITORY_CLAIM")]
    pub oidc_repository_claim: Option<String>,

    /// The claim that holds the job's ref or branch [default: ref_path or ref]
    #[arg(long, value_name = "NAME", env = "PROFMILL_OIDC_REF_CLAIM")]
    pub oidc_ref_claim: Option<String>,
}

pub(super) struct Issuer {
    /// As its tokens spell it.
    name: String,
    host: String,
    /// Unless this is known, its discovery document says.
    keys_url: Option<String>,
    audience: String,
    /// A name can pass to another owner; an ID cannot.
    repository_ids: Vec<String>,
    repository_claim: Option<String>,
    ref_claim: Option<String>,
    keys: Mutex<Keys>,
}

#[derive(Default)]
struct Keys {
    fetched: Option<(Instant, Vec<Jwk>)>,
    last_try: Option<Instant>,
}

impl IssuerArgs {
    pub(super) fn into_issuers(self) -> anyhow::Result<Vec<Issuer>> {
        let mut issuers = Vec::new();
        if !self.github_repository_id.is_empty() {
            let name = self.github_issuer.unwrap_or(GITHUB.into());
            let ids = self.github_repository_id.iter().map(u64::to_string).collect();
            let keys_url = Some(format!("{name}/.well-known/jwks"));
            issuers.push(Issuer { keys_url, ..Issuer::new(name, self.github_audience, ids)? });
        }
        if let Some(name) = self.oidc_issuer {
            issuers.push(Issuer {
                repository_claim: self.oidc_repository_claim,
                ref_claim: self.oidc_ref_claim,
                ..Issuer::new(name, self.oidc_audience, self.oidc_repository_id)?
            });
        }
        Ok(issuers)
    }
}

/// The job that `token` was given to.
pub(super) fn verify(issuers: &[Issuer], token: &str) -> Result<Sender> {
    // The claims are only trusted to say whose keys to try.
    let mut unchecked = Validation::default();
    unchecked.insecure_disable_signature_validation();
    (unchecked.validate_exp, unchecked.validate_aud) = (false, false);
    let read = jsonwebtoken::decode::<Value>(token, &DecodingKey::from_secret(&[]), &unchecked);
    let issuer = read.ok().and_then(|read| {
        let name = read.claims["iss"].as_str()?.trim_end_matches('/').to_owned();
        Some((issuers.iter().find(|issuer| issuer.name == name)?, read.header))
    });
    let (issuer, header) =
        issuer.ok_or_else(|| Error::Unauthorized("the token is not valid here".into()))?;
    let key = issuer.key(&header.kid.unwrap_or_default())?.ok_or_else(|| invalid("unknown key"))?;
    // A shared secret would be public here. The library holds the algorithm to the key's family.
    if matches!(key.algorithm, AlgorithmParameters::OctetKey(_)) || header.alg == Algorithm::HS256 {
        return Err(invalid("it is not signed with a private key"));
    }
    let mut validation = Validation::new(header.alg);
    validation.set_audience(&[&issuer.audience]);
    validation.set_required_spec_claims(&["exp", "aud"]);
    validation.validate_nbf = true;
    let key = DecodingKey::from_jwk(&key).map_err(invalid)?;
    issuer.job(&jsonwebtoken::decode(token, &key, &validation).map_err(invalid)?.claims)
}

fn invalid(why: impl std::fmt::Display) -> Error {
    Error::Unauthorized(format!("the job's token is not valid here: {why}"))
}

impl Issuer {
    fn new(name: String, audience: Option<String>, ids: Vec<String>) -> anyhow::Result<Self> {
        let url = Url::parse(&name).ok().filter(is_private);
        let url = url.with_context(|| format!("the issuer {name} must be an https:// URL"))?;
        Ok(Self {
            name: name.trim_end_matches('/').into(),
            host: url.authority().into(),
            keys_url: None,
            audience: audience.unwrap_or(AUDIENCE.into()),
            repository_ids: ids.iter().map(|id| id.trim().into()).collect(),
            repository_claim: None,
            ref_claim: None,
            keys: Mutex::default(),
        })
    }

    fn job(&self, claims: &Value) -> Result<Sender> {
        let first_of = |names: &[&str]| {
            names.iter().find_map(|&name| match &claims[name] {
                Value::String(text) => Some(printable(text)),
                Value::Number(number) => Some(number.to_string()),
                _ => None,
            })
        };
        let chosen = |own: &Option<String>, usual| {
            own.as_deref().map_or_else(|| first_of(usual), |own| first_of(&[own]))
        };
        let id = chosen(&self.repository_claim, REPOSITORY_ID);
        let id = id.ok_or_else(|| invalid("it names no repository"))?;
        if !self.repository_ids.contains(&id) {
            return Err(Error::Forbidden(format!("repository {id} has no access")));
        }
        let git_ref = match chosen(&self.ref_claim, REF) {
            Some(whole) if whole.starts_with("refs/") => whole,
            Some(tag) if claims["ref_type"] == "tag" => format!("refs/tags/{tag}"),
            Some(branch) => format!("refs/heads/{branch}"),
            None => "refs/unknown".into(),
        };
        let job = Job {
            repository_id: format!("{}/{id}", self.host),
            repository: first_of(REPOSITORY).unwrap_or(id),
            git_ref,
            run: first_of(RUN),
        };
        Ok(Sender { name: first_of(USER).unwrap_or("a job".into()), job: Some(job) })
    }

    fn key(&self, id: &str) -> anyhow::Result<Option<Jwk>> {
        let find =
            |set: &[Jwk]| set.iter().find(|key| key.common.key_id.as_deref() == Some(id)).cloned();
        let mut keys = self.keys.lock();
        let is_known = keys.fresh().and_then(find).is_some();
        if !is_known && keys.last_try.is_none_or(|time| time.elapsed() > BETWEEN_FETCHES) {
            keys.last_try = Some(Instant::now());
            let set = self.fetch_keys().with_context(|| format!("cannot get {}'s keys", self.name));
            keys.fetched = Some((Instant::now(), set?));
        }
        Ok(find(keys.fresh().with_context(|| format!("{}'s keys are not at hand", self.name))?))
    }

    fn fetch_keys(&self) -> anyhow::Result<Vec<Jwk>> {
        #[derive(Deserialize)]
        struct Discovery {
            jwks_uri: String,
        }
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<Value>,
        }
        let url = match &self.keys_url {
            Some(url) => url.clone(),
            None => {
                fetch::<Discovery>(&format!("{}/.well-known/openid-configuration", self.name))?
                    .jwks_uri
            }
        };
        // RFC 7517 has a reader pass over the keys that it does not understand.
        let keys = fetch::<KeySet>(&url)?.keys.into_iter();
        Ok(keys.filter_map(|key| serde_json::from_value(key).ok()).collect())
    }
}

fn fetch<T: DeserializeOwned>(url: &str) -> anyhow::Result<T> {
    let url = Url::parse(url)?;
    ensure!(is_private(&url), "{url} is not https://");
    let request = client_for(&url)?.get(url).timeout(FETCH_TIMEOUT);
    Ok(request.send()?.error_for_status()?.json()?)
}

impl Keys {
    fn fresh(&self) -> Option<&[Jwk]> {
        self.fetched
            .as_ref()
            .filter(|(time, _)| time.elapsed() < KEYS_LAST)
            .map(|(_, set)| &set[..])
    }
}
