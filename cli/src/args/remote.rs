//! How the commands that call a service reach it.

use std::env;

use anyhow::Result;
use profmill_service::client::{Client, Credential};
use profmill_service::http::GITHUB_AUDIENCE;

/// Where `profmill serve` listens unless it is told otherwise.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7763";
const DEFAULT_URL: &str = "http://127.0.0.1:7763";

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "The service")]
pub struct RemoteArgs {
    /// Its URL
    #[arg(long, env = "PROFMILL_URL", default_value = DEFAULT_URL)]
    url: String,

    /// As a variable, it stays out of `ps` [default: the GitHub Actions job's own, if any]
    #[arg(long, env = "PROFMILL_TOKEN", hide_env_values = true)]
    token: Option<String>,

    /// The audience to ask GitHub's token for
    #[arg(long, value_name = "NAME", env = "PROFMILL_GITHUB_AUDIENCE", default_value = GITHUB_AUDIENCE)]
    github_audience: String,

    /// Send the token to another machine even without https
    #[arg(long, env = "PROFMILL_ALLOW_HTTP")]
    allow_http: bool,

    /// How often to try a request again, with growing pauses
    #[arg(long, value_name = "N", env = "PROFMILL_RETRIES", default_value_t = 7)]
    retries: usize,
}

impl RemoteArgs {
    pub fn client(&self) -> Result<Client> {
        let job = |name| env::var(format!("ACTIONS_ID_TOKEN_REQUEST_{name}")).ok();
        let credential = match (self.token.clone(), job("URL").zip(job("TOKEN"))) {
            (Some(token), _) => Credential::Token(token),
            (None, Some((url, request_token))) => {
                Credential::GitHub { url, request_token, audience: self.github_audience.clone() }
            }
            (None, None) => Credential::None,
        };
        Client::new(&self.url, credential, self.retries, self.allow_http)
    }
}
