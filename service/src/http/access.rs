//! Who may do what. Without credentials, only programs on this machine may do anything.

use std::net::IpAddr;

use anyhow::ensure;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue};
use subtle::ConstantTimeEq;

use super::github::{self, GitHub};
use crate::error::{Error, Result};
use crate::names::sha256;

const MIN_TOKEN_CHARS: usize = 16;

/// The credentials that a service accepts.
#[derive(Default, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Access")]
pub struct AccessArgs {
    /// The token for listing and downloading; as a variable, it stays out of `ps`
    #[arg(long, value_name = "TOKEN", env = "PROFMILL_READ_TOKEN", hide_env_values = true)]
    pub read_token: Option<String>,

    /// The token for uploading
    #[arg(long, value_name = "TOKEN", env = "PROFMILL_UPLOAD_TOKEN", hide_env_values = true)]
    pub upload_token: Option<String>,

    /// The token for everything, deleting too
    #[arg(long, value_name = "TOKEN", env = "PROFMILL_ADMIN_TOKEN", hide_env_values = true)]
    pub admin_token: Option<String>,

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
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Right {
    /// Any credential has this.
    Ask,
    Read,
    Upload,
    Admin,
}

pub struct Access {
    /// Digests, so that comparing them takes the same time for a token of any length.
    tokens: Vec<(Right, [u8; 32])>,
    github: Option<GitHub>,
}

impl Access {
    /// Fails if there are no credentials, unless only this machine can connect.
    pub fn new(args: AccessArgs, loopback: bool) -> anyhow::Result<Self> {
        let given = [
            (Right::Read, args.read_token),
            (Right::Upload, args.upload_token),
            (Right::Admin, args.admin_token),
        ];
        let mut tokens: Vec<(Right, [u8; 32])> = Vec::new();
        for (right, token) in &given {
            let Some(token) = token.as_deref().map(str::trim) else { continue };
            ensure!(
                token.len() >= MIN_TOKEN_CHARS && token.bytes().all(|byte| byte.is_ascii_graphic()),
                "a token is {MIN_TOKEN_CHARS} or more ASCII characters without spaces; \
                 `openssl rand -hex 24` makes one"
            );
            let digest = sha256(token.as_bytes());
            ensure!(tokens.iter().all(|(_, other)| *other != digest), "the tokens must differ");
            tokens.push((*right, digest));
        }
        let github = (!args.github_repository_id.is_empty()).then(|| {
            GitHub::new(
                args.github_issuer.unwrap_or(github::ISSUER.into()),
                args.github_audience.unwrap_or(github::AUDIENCE.into()),
                args.github_repository_id,
            )
        });
        let access = Self { tokens, github };
        ensure!(
            loopback || !access.is_local_only(),
            "other machines could connect, so set PROFMILL_READ_TOKEN, PROFMILL_UPLOAD_TOKEN, \
             PROFMILL_ADMIN_TOKEN or PROFMILL_GITHUB_REPOSITORY_ID"
        );
        Ok(access)
    }

    fn is_local_only(&self) -> bool {
        self.tokens.is_empty() && self.github.is_none()
    }

    /// Without credentials, refuses what a browser sends for another site: by that site's name,
    /// if its DNS points here, or from its pages.
    pub(super) fn check_site(&self, headers: &HeaderMap) -> Result<()> {
        let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        let host = headers.get(HOST).map(text).unwrap_or_default();
        let is_here = host.parse().is_ok_and(|host: Authority| is_loopback(host.host()));
        let from_here =
            headers.get(ORIGIN).is_none_or(|origin| *origin == format!("http://{host}"));
        if self.is_local_only() && !(is_here && from_here) {
            return Err(other_site());
        }
        Ok(())
    }

    /// This may wait for GitHub's keys.
    pub(super) fn check(&self, headers: &HeaderMap, needed: Right) -> Result<()> {
        if self.is_local_only() {
            // A page's images and links send no Origin.
            let site = headers.get("sec-fetch-site");
            let own = site.is_none_or(|site| site == "same-origin" || site == "none");
            return own.then_some(()).ok_or_else(other_site);
        }
        let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let token = match header.and_then(|header| header.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.trim(),
            _ => return Err(Error::Unauthorized("this service needs a bearer token".into())),
        };
        let digest = sha256(token.as_bytes());
        let known = self.tokens.iter().find(|(_, known)| known.ct_eq(&digest).into());
        let allowed = match (known, &self.github) {
            (Some(&(right, _)), _) => {
                [right, Right::Ask].contains(&needed) || right == Right::Admin
            }
            (None, Some(github)) if github::is_jwt(token) => {
                github.verify(token)?;
                needed != Right::Admin
            }
            (None, _) => return Err(Error::Unauthorized("the token is not valid here".into())),
        };
        let token = match needed {
            Right::Ask | Right::Read => "read",
            Right::Upload => "upload",
            Right::Admin => "admin",
        };
        allowed
            .then_some(())
            .ok_or_else(|| Error::Forbidden(format!("this needs the {token} token")))
    }
}

fn other_site() -> Error {
    Error::Forbidden(
        "a service without tokens answers only to localhost, and not to other sites' pages".into(),
    )
}

/// Whether the host of a URL is this machine, whatever DNS says.
pub(crate) fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
