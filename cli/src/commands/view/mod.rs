//! Serves the page, and the files that it is to open.
//!
//! | Address | Gives |
//! |---|---|
//! | `host.json` | The inputs as they are now (`inputs.rs`) |
//! | `merges/NAME` | Their merge, which the page would take far longer to make (`merge.rs`) |
//! | `project.json` | What a coverage report reads besides (`project.rs`) |
//! | `files/NAME` | A file that one of those lists has named (`files.rs`) |

mod files;
mod inputs;
mod merge;
mod project;

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::extract::{Path, State};
use axum::http::header::CACHE_CONTROL;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use profmill_service::{http, server};
use profmill_viewer::{HOW_TO_BUILD, Host};
use serde_json::{Value, json};

use self::files::{Offered, shown};
use self::inputs::Inputs;
use self::merge::LatestMerge;
use super::cov::files::find_root;
use crate::io::messages;
use crate::io::random::random_name;

#[derive(clap::Args)]
pub struct Args {
    /// Profiles, timer files, binaries, source files, or folders or archives of any; `-` is stdin
    /// [default: the last `profmill test`]
    #[arg(value_name = "INPUT")]
    paths: Vec<PathBuf>,

    /// Show the coverage of the lines changed since this git revision, or by this patch file
    /// [default: HEAD]
    #[arg(long, value_name = "REV|PATCH")]
    diff: Option<PathBuf>,

    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,

    /// Print the page's address, and open no browser
    #[arg(long)]
    no_open: bool,
}

struct Site {
    inputs: Inputs,
    diff: Option<PathBuf>,
    /// The top of the project that the current folder is in.
    root: Option<PathBuf>,
    offered: Offered,
    merge: LatestMerge,
}

type Shared = State<Arc<Site>>;

impl Args {
    pub fn run(self) -> Result<()> {
        ensure!(profmill_viewer::is_built(), HOW_TO_BUILD);
        let site = Site {
            inputs: Inputs::new(self.paths)?,
            diff: self.diff,
            root: find_root(&std::env::current_dir()?),
            offered: Offered::default(),
            merge: LatestMerge::default(),
        };
        // Every user of this machine can reach the port, but cannot guess the path.
        let base = format!("/{}/", random_name());
        let router = profmill_viewer::router(&base, Host::Command).merge(site.router(&base));

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port))
            .with_context(|| format!("cannot listen on port {}", self.port))?;
        let url = format!("http://{}{base}", listener.local_addr()?);
        messages::status(format_args!("the viewer is at {url} until you press Ctrl-C"));
        if !self.no_open
            && let Err(error) = open::that_detached(&url)
        {
            messages::warning(format_args!("cannot open a browser ({error}); go there yourself"));
        }
        server::listen(listener, http::local_only(router)?)
    }
}

impl Site {
    fn router(self, base: &str) -> Router {
        let host = async |State(site): Shared| answer(move || site.describe_inputs()).await;
        let project = async |State(site): Shared| answer(move || site.describe_project()).await;
        let merge =
            async |State(site): Shared, Path(name): Path<String>| site.merge.send(&name).await;
        let whole = async |State(site): Shared, Path(name): Path<String>| {
            site.offered.send(&name, 0..u64::MAX).await
        };
        let part = async |State(site): Shared, Path((name, start, end)): Path<(String, _, _)>| {
            site.offered.send(&name, start..end).await
        };
        let uncached = async |mut response: Response| {
            response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
            response
        };
        Router::new()
            .route(&format!("{base}host.json"), get(host))
            .route(&format!("{base}project.json"), get(project))
            .route(&format!("{base}merges/{{name}}"), get(merge))
            .route(&format!("{base}files/{{name}}"), get(whole))
            .route(&format!("{base}files/{{name}}/{{start}}/{{end}}"), get(part))
            .route_layer(map_response(uncached))
            .with_state(Arc::new(self))
    }

    fn describe_inputs(&self) -> Result<Value> {
        let sources = self.inputs.list()?;
        let files = Vec::from_iter(sources.iter().filter_map(|source| self.offered.add(source)));
        let (merge, repository) = (self.merge.start(sources), self.root.as_deref().map(shown));
        Ok(json!({ "files": files, "merge": merge, "repository": repository, "service": false }))
    }

    fn describe_project(&self) -> Result<Value> {
        let root = self.root.as_deref().unwrap_or(".".as_ref());
        project::describe(self.inputs.paths(), root, self.diff.as_deref(), &self.offered)
    }
}

async fn answer(describe: impl FnOnce() -> Result<Value> + Send + 'static) -> Response {
    let described = tokio::task::spawn_blocking(describe).await.expect("no panic");
    described.map(Json).map_err(|error| (StatusCode::GONE, format!("{error:#}"))).into_response()
}
