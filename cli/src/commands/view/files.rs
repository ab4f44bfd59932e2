//! The files that a page was told of. No other is served.

use std::collections::HashMap;
use std::io::SeekFrom;
use std::ops::Range;
use std::path::{self, MAIN_SEPARATOR, Path, PathBuf};
use std::sync::Mutex;

use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use tokio::io::{AsyncReadExt, AsyncSeekExt};
use tokio_util::io::ReaderStream;
use xxhash_rust::xxh3::xxh3_128;

use crate::io::sources::Source;

const PIECE_BYTES: usize = 1 << 20;

/// By the last step of their addresses.
#[derive(Default)]
pub struct Offered(Mutex<HashMap<String, Contents>>);

#[derive(Clone)]
enum Contents {
    File(PathBuf),
    InMemory(Bytes),
}

/// What the page is told of a file.
#[derive(Serialize)]
pub struct HostedFile {
    path: String,
    /// The longer a source file's path, the better it tells which compiled file that is.
    absolute: String,
    size: u64,
    /// The argument that it was found under, unless it is one itself.
    folder: Option<String>,
    /// Where all of it is. A part is at `ADDRESS/START/END`.
    address: String,
}

/// The page knows only `/`.
pub fn shown(path: &Path) -> String {
    path.display().to_string().replace(MAIN_SEPARATOR, "/")
}

pub fn folder_of(source: &Source) -> Option<String> {
    source.found_in.as_ref().map(|folder| shown(&folder.outermost))
}

impl Offered {
    /// `None` if it has gone since it was listed.
    pub fn add(&self, source: &Source) -> Option<HostedFile> {
        let Source { path, size, piped, .. } = source;
        let name = format!("{:x}", xxh3_128(path.as_os_str().as_encoded_bytes()));
        let file = HostedFile {
            path: shown(path),
            absolute: shown(&path::absolute(path).ok()?),
            size: size.or_else(|| Some(path.metadata().ok()?.len()))?,
            folder: folder_of(source),
            address: format!("files/{name}"),
        };
        let in_memory = piped.clone().map(|bytes| Contents::InMemory(bytes.into()));
        let contents = in_memory.unwrap_or_else(|| Contents::File(path.clone()));
        self.0.lock().expect("no panic").insert(name, contents);
        Some(file)
    }

    pub async fn send(
        &self,
        name: &str,
        Range { start, end }: Range<u64>,
    ) -> Result<Response, StatusCode> {
        let contents = self.0.lock().expect("no panic").get(name).cloned();
        let body = match contents.ok_or(StatusCode::NOT_FOUND)? {
            Contents::File(path) => {
                let mut file = tokio::fs::File::open(path).await.or(Err(StatusCode::GONE))?;
                file.seek(SeekFrom::Start(start))
                    .await
                    .or(Err(StatusCode::RANGE_NOT_SATISFIABLE))?;
                let part = file.take(end.saturating_sub(start));
                Body::from_stream(ReaderStream::with_capacity(part, PIECE_BYTES))
            }
            Contents::InMemory(bytes) => {
                let end = end.min(bytes.len() as u64);
                bytes.slice(start.min(end) as usize..end as usize).into()
            }
        };
        Ok(([(CONTENT_TYPE, "application/octet-stream")], body).into_response())
    }
}
