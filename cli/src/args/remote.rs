//! How the commands that call a service reach it.

use std::env;
use std::path::PathBuf;

use anyhow::Result;
use profmill_service::client::{Client, Credential, PlainHttp};
use profmill_service::http::AUDIENCE;
use profmill_service::{BuildKey, Label, RefPattern, Shard};

/// Where `profmill serve` listens unless it is told otherwise.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7763";
const DEFAULT_URL: &str = "http://127.0.0.1:7763";

#[derive(clap::Args, Clone)]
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
    #[arg(long, value_name = "NAME", env = "PROFMILL_GITHUB_AUDIENCE", default_value = AUDIENCE)]
    github_audience: String,

    /// Send the token to another machine even without https
    #[arg(long, env = "PROFMILL_ALLOW_HTTP")]
    allow_http: bool,

    /// How often to try a request again, with growing pauses
    #[arg(long, value_name = "N", env = "PROFMILL_RETRIES", default_value_t = 7)]
    retries: usize,
}

/// Where a command's uploads go.
#[derive(clap::Args, Clone)]
#[group(skip)]
#[command(next_help_heading = "The upload")]
pub struct SendingArgs {
    /// Labels to find the upload by, such as project=app,commit=4f2a
    #[arg(long, value_name = "NAME=VALUE", env = "PROFMILL_LABEL", value_delimiter = ',')]
    pub label: Vec<Label>,

    /// Count all inputs under this key, and not under their own builds
    #[arg(long, value_name = "KEY", env = "PROFMILL_BUILD")]
    pub build: Option<BuildKey>,

    /// The inputs are all of this shard's work, such as 2/4, and replace an earlier try's
    #[arg(long, value_name = "NAME", env = "PROFMILL_SHARD")]
    pub shard: Option<Shard>,

    /// With line coverage, also send its source files, so that the service's page can show them
    #[arg(long, env = "PROFMILL_WITH_SOURCE")]
    pub with_source: bool,

    /// Where to remember what was sent [default: ~/.local/state/profmill]
    #[arg(long, value_name = "FOLDER", env = "PROFMILL_JOURNAL")]
    pub journal: Option<PathBuf>,

    #[command(flatten)]
    pub remote: RemoteArgs,
}

/// Whose uploads to take, where CI jobs send them.
#[derive(clap::Args, Clone)]
#[group(skip)]
#[command(next_help_heading = "The service")]
pub struct TrustArgs {
    /// Also take the uploads of these branches or refs; `*` ends a prefix, or is every ref
    #[arg(long = "ref", value_name = "REF,...", env = "PROFMILL_REF", value_delimiter = ',')]
    pub refs: Vec<RefPattern>,

    /// Of the CI jobs' uploads, take only this repository's
    #[arg(long, value_name = "NAME_OR_ID", env = "PROFMILL_REPOSITORY")]
    pub repository: Option<String>,
}

/// Lets a report take its inputs from a service.
#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "The service")]
pub struct ServiceArgs {
    /// The inputs are builds of the service, and not files
    #[arg(long)]
    pub service: bool,

    #[command(flatten)]
    pub remote: RemoteArgs,

    #[command(flatten)]
    pub trust: TrustArgs,
}

/// Labels to choose uploads by.
#[derive(clap::Args)]
#[group(skip)]
pub struct LabelArgs {
    /// Take only the uploads that have all of these labels [default without BUILD: $PROFMILL_LABEL]
    #[arg(long, value_name = "NAME=VALUE", value_delimiter = ',')]
    label: Vec<Label>,

    #[arg(long, hide = true, env = "PROFMILL_LABEL", value_delimiter = ',')]
    default_label: Vec<Label>,
}

impl LabelArgs {
    /// A job's variable is for its own uploads, and must not narrow a build that it names.
    pub fn beside(self, build: Option<&BuildKey>) -> Vec<Label> {
        if self.label.is_empty() && build.is_none() { self.default_label } else { self.label }
    }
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
        let plain_http = if self.allow_http { PlainHttp::Allowed } else { PlainHttp::Refused };
        Client::new(&self.url, credential, self.retries, plain_http)
    }
}
