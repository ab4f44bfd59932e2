use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::body::Body;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::routing::get;
use profmill_service::{http, random_name, server};
use profmill_viewer::{HOW_TO_BUILD, Host, HostedFile};
use tokio_util::io::ReaderStream;

use crate::{inputs, messages};

const PIECE_BYTES: usize = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// Profiles, folders of them, or .zip and .tar.gz archives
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
        let named: Vec<_> = self.paths.into_iter().map(|path| (1, path)).collect();
        let sources = if named.is_empty() { Vec::new() } else { inputs::expand(named)? };
        let paths: Arc<[PathBuf]> = sources.into_iter().map(|source| source.path).collect();
        let files = paths.iter().map(|path| hosted(path)).collect::<Result<_>>()?;

        // Every user of this machine can reach the port, but cannot guess the path.
        let base = format!("/{}/", random_name());
        let send = async move |Path(index): Path<usize>| {
            let file = tokio::fs::File::open(paths.get(index).ok_or(StatusCode::NOT_FOUND)?).await;
            let stream = ReaderStream::with_capacity(file.or(Err(StatusCode::GONE))?, PIECE_BYTES);
            let headers = [(CONTENT_TYPE, "application/octet-stream"), (CACHE_CONTROL, "no-store")];
            Ok::<_, StatusCode>((headers, Body::from_stream(stream)))
        };
        let router = profmill_viewer::router(&base, Host::files(files))
            .route(&format!("{base}files/{{index}}"), get(send));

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

/// The page reads a file again for each new merge, which a pipe does not allow.
fn hosted(path: &std::path::Path) -> Result<HostedFile> {
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file());
    let path = path.display().to_string();
    let metadata =
        metadata.with_context(|| format!("{path} is not a file; save it to one first"))?;
    Ok(HostedFile { path, size: metadata.len() })
}
