use std::io::SeekFrom;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{MAIN_SEPARATOR, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use profmill_service::{http, server};
use profmill_viewer::{HOW_TO_BUILD, Host, HostedFile};
use tokio::io::{AsyncReadExt, AsyncSeekExt};
use tokio_util::io::ReaderStream;

use crate::io::folders::{Search, walk};
use crate::io::messages;
use crate::io::random::random_name;
use crate::io::read::STDIO;

const PIECE_BYTES: usize = 1 << 20;

type Paths = Arc<[PathBuf]>;

#[derive(clap::Args)]
pub struct Args {
    /// Profiles, timer files, binaries, source files, folders of any, or archives of profiles
    #[arg(value_name = "INPUT")]
    paths: Vec<PathBuf>,

    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,

    /// Print the page's address, and open no browser
    #[arg(long)]
    no_open: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        ensure!(profmill_viewer::is_built(), HOW_TO_BUILD);
        let (mut paths, mut files) = (Vec::new(), Vec::new());
        for argument in &self.paths {
            let folder = Some(argument).filter(|path| path.is_dir());
            let found = match folder {
                Some(folder) => walk(folder, Search::Usual)?,
                None => vec![argument.clone()],
            };
            ensure!(!found.is_empty(), "there are no files in {}", argument.display());
            for path in found {
                files.push(hosted(&path, folder)?);
                paths.push(path);
            }
        }

        // Every user of this machine can reach the port, but cannot guess the path.
        let base = format!("/{}/", random_name());
        let whole = async |State(paths), Path(index)| send(paths, index, 0, u64::MAX).await;
        let part =
            async |State(paths), Path((index, start, end))| send(paths, index, start, end).await;
        let file_routes = Router::new()
            .route(&format!("{base}files/{{index}}"), get(whole))
            .route(&format!("{base}files/{{index}}/{{start}}/{{end}}"), get(part))
            .with_state(Paths::from(paths));
        let router = profmill_viewer::router(&base, Host::files(files)).merge(file_routes);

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

async fn send(paths: Paths, index: usize, start: u64, end: u64) -> Result<Response, StatusCode> {
    let file = tokio::fs::File::open(paths.get(index).ok_or(StatusCode::NOT_FOUND)?).await;
    let mut file = file.or(Err(StatusCode::GONE))?;
    file.seek(SeekFrom::Start(start)).await.or(Err(StatusCode::RANGE_NOT_SATISFIABLE))?;
    let stream = ReaderStream::with_capacity(file.take(end.saturating_sub(start)), PIECE_BYTES);
    let headers = [(CONTENT_TYPE, "application/octet-stream"), (CACHE_CONTROL, "no-store")];
    Ok((headers, Body::from_stream(stream)).into_response())
}

/// The page reads a file again for each new merge, which a pipe does not allow.
fn hosted(path: &PathBuf, folder: Option<&PathBuf>) -> Result<HostedFile> {
    let not_a_file = || format!("{} is not a file; save it to one first", path.display());
    ensure!(path.as_os_str() != STDIO, not_a_file());
    let metadata = path.metadata().with_context(|| path.display().to_string())?;
    ensure!(metadata.is_file(), not_a_file());
    // The page knows only `/`.
    let shown = |path: &PathBuf| path.display().to_string().replace(MAIN_SEPARATOR, "/");
    Ok(HostedFile {
        path: shown(path),
        absolute: shown(&std::path::absolute(path)?),
        size: metadata.len(),
        folder: folder.map(shown),
    })
}
