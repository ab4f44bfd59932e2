//! Receives the bodies of uploads. A large one goes to a temporary file, so that a slow sender
//! holds no memory that others could be waiting for.

use std::fs::File;
use std::io::{Read, Seek};
use std::time::Duration;

use anyhow::Context;
use axum::body::{Body, Bytes};
use futures_util::StreamExt;
use tokio::io::{AsyncWriteExt, BufWriter};

use crate::error::{Error, Result};
use crate::limits::MAX_LAMBDA_BODY_BYTES;

/// A sender that says nothing for this long is given up on.
const SILENCE: Duration = Duration::from_secs(60);

pub(super) enum Received {
    InMemory(Bytes),
    OnDisk(File),
}

impl Received {
    pub async fn from(body: Body, size: u64) -> Result<Self> {
        let mut chunks = body.into_data_stream();
        let mut next = async || match tokio::time::timeout(SILENCE, chunks.next()).await {
            Ok(Some(Ok(chunk))) => Ok(Some(chunk)),
            Ok(None) => Ok(None),
            _ => Err(Error::BadRequest("the body stopped short".into())),
        };
        if size <= MAX_LAMBDA_BODY_BYTES {
            let mut bytes = Vec::with_capacity(size as usize);
            while let Some(chunk) = next().await? {
                bytes.extend_from_slice(&chunk);
            }
            return Ok(Self::InMemory(bytes.into()));
        }
        let failed = "cannot write an upload to the temporary folder";
        let file = tokio::fs::File::from_std(tempfile::tempfile().context(failed)?);
        let mut file = BufWriter::with_capacity(1 << 20, file);
        while let Some(chunk) = next().await? {
            file.write_all(&chunk).await.context(failed)?;
        }
        file.flush().await.context(failed)?;
        Ok(Self::OnDisk(file.into_inner().into_std().await))
    }

    pub fn load(&mut self) -> Result<Bytes> {
        match self {
            Self::InMemory(bytes) => Ok(bytes.clone()),
            Self::OnDisk(file) => {
                let mut bytes = Vec::new();
                let read = file.rewind().and_then(|()| file.read_to_end(&mut bytes));
                Ok(read.map(|_| bytes.into()).context("cannot read an upload back")?)
            }
        }
    }
}
