//! Who may do what. Without credentials, only programs on this machine may do anything.

use anyhow::ensure;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue};
use subtle::ConstantTimeEq;

use super::oidc::{self, Issuer, IssuerArgs};
use crate::api::Sender;
use crate::connection::is_loopback;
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

    #[command(flatten)]
    pub issuers: IssuerArgs,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Right {
    /// Any credential has this.
    Ask,
    Read,
    Upload,
    Admin,
}

/// Who can connect to a service.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    ThisMachine,
    OtherMachines,
}

pub struct Access {
    /// Digests, so that comparing them takes the same time for a token of any length.
    tokens: Vec<(Right, [u8; 32])>,
    issuers: Vec<Issuer>,
}

impl Access {
    /// # Errors
    /// If a credential is bad, or there is none and other machines can connect.
    pub fn new(args: AccessArgs, reach: Reach) -> anyhow::Result<Self> {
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
        let access = Self { tokens, issuers: args.issuers.into_issuers()? };
        ensure!(
            reach == Reach::ThisMachine || !access.is_local_only(),
            "other machines could connect, so set PROFMILL_READ_TOKEN, PROFMILL_UPLOAD_TOKEN, \
             PROFMILL_ADMIN_TOKEN, PROFMILL_GITHUB_REPOSITORY_ID or PROFMILL_OIDC_REPOSITORY_ID"
        );
        Ok(access)
    }

    fn is_local_only(&self) -> bool {
        self.tokens.is_empty() && self.issuers.is_empty()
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

    /// Says who is asking. This may wait for an issuer's keys.
    pub(super) fn check(&self, headers: &HeaderMap, needed: Right) -> Result<Sender> {
        if self.is_local_only() {
            // A page's images and links send no Origin.
            let site = headers.get("sec-fetch-site");
            let own = site.is_none_or(|site| site == "same-origin" || site == "none");
            return own.then(|| Sender::named("this machine")).ok_or_else(other_site);
        }
        let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let token = match header.and_then(|header| header.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.trim(),
            _ => return Err(Error::Unauthorized("this service needs a bearer token".into())),
        };
        let digest = sha256(token.as_bytes());
        let known = self.tokens.iter().find(|(_, known)| known.ct_eq(&digest).into());
        let (sender, allowed) = match known {
            Some(&(right, _)) => (
                Sender::named(right.token()),
                [right, Right::Ask].contains(&needed) || right == Right::Admin,
            ),
            None => (oidc::verify(&self.issuers, token)?, needed != Right::Admin),
        };
        allowed
            .then_some(sender)
            .ok_or_else(|| Error::Forbidden(format!("this needs {}", needed.token())))
    }
}

impl Right {
    fn token(self) -> &'static str {
        match self {
            Self::Ask | Self::Read => "the read token",
            Self::Upload => "the upload token",
            Self::Admin => "the admin token",
        }
    }
}

fn other_site() -> Error {
    Error::Forbidden(
        "a service without tokens answers only to localhost, and not to other sites' pages".into(),
    )
}
