//! Serves the page, and the files that it is to open.

use std::collections::HashMap;
use std::io::SeekFrom;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{self, MAIN_SEPARATOR, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use axum::body::{Body, Bytes};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use profmill_service::{http, server};
use profmill_viewer::{HOW_TO_BUILD, Host};
use serde::Serialize;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncSeekExt};
use tokio_util::io::ReaderStream;
use xxhash_rust::xxh3::xxh3_128;

use super::cov::files::find_root;
use crate::io::messages;
use crate::io::random::random_name;
use crate::io::sources::{Source, list_paths};
use crate::test::store::LastRecord;

const PIECE_BYTES: usize = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// Profiles, timer files, binaries, source files, or folders or archives of any; `-` is stdin
    #[arg(value_name = "INPUT")]
    paths: Vec<PathBuf>,

    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,

    /// Print the page's address, and open no browser
    #[arg(long)]
    no_open: bool,
}

/// The inputs. They are listed afresh for each load of the page.
struct Inputs {
    paths: Vec<PathBuf>,
    /// A pipe can be read only once.
    pipes: Vec<HostedFile>,
    /// Every file that a page was told of, by its address. No other is served.
    offered: Mutex<HashMap<String, Contents>>,
}

#[derive(Clone)]
enum Contents {
    File(PathBuf),
    Piped(Bytes),
}

/// What the page is told of a file.
#[derive(Clone, Serialize)]
struct HostedFile {
    path: String,
    /// The longer a source file's path, the better it tells which compiled file that is.
    absolute: String,
    size: u64,
    /// The argument that it was found under, unless it is one itself.
    folder: Option<String>,
    /// Where all of it is. A part is at `ADDRESS/START/END`.
    address: String,
    #[serde(skip)]
    contents: Contents,
}

impl Args {
    pub fn run(mut self) -> Result<()> {
        ensure!(profmill_viewer::is_built(), HOW_TO_BUILD);
        // Outside a tested project, the page opens empty.
        if let Some(Ok(Some(last))) = self.paths.is_empty().then(LastRecord::find) {
            self.paths = last.as_files()?;
        }
        let inputs = Arc::new(Inputs::new(self.paths)?);

        // Every user of this machine can reach the port, but cannot guess the path.
        let base = format!("/{}/", random_name());
        let whole = async |State(inputs), Path(name)| send(inputs, name, 0, u64::MAX).await;
        let part =
            async |State(inputs), Path((name, start, end))| send(inputs, name, start, end).await;
        let file_routes = Router::new()
            .route(&format!("{base}host.json"), get(describe))
            .route(&format!("{base}files/{{name}}"), get(whole))
            .route(&format!("{base}files/{{name}}/{{start}}/{{end}}"), get(part))
            .with_state(inputs);
        let router = profmill_viewer::router(&base, Host::Command).merge(file_routes);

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

impl Inputs {
    fn new(mut paths: Vec<PathBuf>) -> Result<Self> {
        let pipes =
            Vec::from_iter(list(&paths)?.into_iter().filter(|source| source.piped.is_some()));
        paths.retain(|path| pipes.iter().all(|pipe| pipe.path != *path));
        let pipes = pipes.into_iter().filter_map(HostedFile::new).collect();
        Ok(Self { paths, pipes, offered: Mutex::default() })
    }

    fn offer(&self) -> Result<Vec<HostedFile>> {
        let files = list(&self.paths)?.into_iter().filter_map(HostedFile::new);
        let files = Vec::from_iter(files.chain(self.pipes.clone()));
        let entries = files.iter().map(|file| (file.address.clone(), file.contents.clone()));
        self.offered.lock().expect("no panic").extend(entries);
        Ok(files)
    }
}

fn list(paths: &[PathBuf]) -> Result<Vec<Source>> {
    if paths.is_empty() { Ok(Vec::new()) } else { list_paths(paths) }
}

/// The page knows only `/`.
fn shown(path: &path::Path) -> String {
    path.display().to_string().replace(MAIN_SEPARATOR, "/")
}

impl HostedFile {
    /// `None` if it has gone since it was listed.
    fn new(Source { path, found_in, size, piped, .. }: Source) -> Option<Self> {
        Some(Self {
            path: shown(&path),
            absolute: shown(&path::absolute(&path).ok()?),
            size: size.or_else(|| Some(path.metadata().ok()?.len()))?,
            folder: found_in.map(|folder| shown(&folder.outermost)),
            address: format!("files/{:x}", xxh3_128(path.as_os_str().as_encoded_bytes())),
            contents: piped.map_or(Contents::File(path), |bytes| Contents::Piped(bytes.into())),
        })
    }
}

async fn describe(State(inputs): State<Arc<Inputs>>) -> Response {
    let listed = tokio::task::spawn_blocking(move || inputs.offer()).await.expect("no panic");
    let here = std::env::current_dir().ok();
    let repository = here.and_then(|here| find_root(&here)).map(|root| shown(&root));
    let answer = listed
        .map(|files| Json(json!({ "files": files, "repository": repository, "service": false })))
        .map_err(|error| (StatusCode::GONE, format!("{error:#}")));
    ([(CACHE_CONTROL, "no-store")], answer).into_response()
}

async fn send(
    inputs: Arc<Inputs>,
    name: String,
    start: u64,
    end: u64,
) -> Result<Response, StatusCode> {
    let contents = inputs.offered.lock().expect("no panic").get(&format!("files/{name}")).cloned();
    let body = match contents.ok_or(StatusCode::NOT_FOUND)? {
        Contents::File(path) => {
            let mut file = tokio::fs::File::open(path).await.or(Err(StatusCode::GONE))?;
            file.seek(SeekFrom::Start(start)).await.or(Err(StatusCode::RANGE_NOT_SATISFIABLE))?;
            let part = file.take(end.saturating_sub(start));
            Body::from_stream(ReaderStream::with_capacity(part, PIECE_BYTES))
        }
        Contents::Piped(bytes) => {
            let end = end.min(bytes.len() as u64);
            bytes.slice(start.min(end) as usize..end as usize).into()
        }
    };
    let headers = [(CONTENT_TYPE, "application/octet-stream"), (CACHE_CONTROL, "no-store")];
    Ok((headers, body).into_response())
}
