use std::ops::Range;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::http::{HeaderMap, Method};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3Builder;
use object_store::path::Path;
use object_store::signer::{SignedUrlOptions, Signer};
use object_store::{ClientOptions, Error, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};
use profmill_analyzer::threads;
use tokio::runtime::{Builder, Runtime};

use super::connector::Connector;
use super::{Entry, Store, Tag};

const PRESIGNED_LIFE: Duration = Duration::from_secs(15 * 60);

/// An answer that stands still for this long has failed.
const SILENCE_TIMEOUT: &str = "2m";

const WRITES_AT_ONCE: usize = 32;

/// Drives the connections for the threads that block on them.
static CONNECTIONS: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().enable_all().build().expect("threads for the S3 client")
});

/// A store in an S3 bucket. The server must honour `If-Match` and `If-None-Match` on writes.
pub struct S3 {
    client: object_store::aws::AmazonS3,
    /// Empty, or ends with a slash.
    prefix: String,
}

impl S3 {
    /// Opens `s3://BUCKET/PREFIX`. `variables` win over the environment's of the same names.
    ///
    /// # Errors
    /// If the URL or a variable is bad.
    pub fn open(url: &str, variables: &[(&str, &str)]) -> Result<Self> {
        crate::connection::use_ring_for_tls();
        let location = url.strip_prefix("s3://").context("expected s3://BUCKET/PREFIX")?;
        let (bucket, prefix) = location.split_once('/').unwrap_or((location, ""));
        // Only an endpoint that someone has set can be `http://`. A request's signature is no secret.
        let options = ClientOptions::new().with_allow_http(true).with_timeout_disabled();
        let mut builder = AmazonS3Builder::new().with_client_options(options);
        builder = builder.with_config("read_timeout".parse()?, SILENCE_TIMEOUT);
        // Not `from_env`: it would sign URLs with an empty session token, which S3 refuses.
        for (name, value) in std::env::vars_os().filter(|(_, value)| !value.is_empty()) {
            let name = name.to_string_lossy().to_lowercase();
            if let (true, Ok(key)) = (name.starts_with("aws_"), name.parse()) {
                builder = builder.with_config(key, value.to_string_lossy());
            }
        }
        builder = builder.with_bucket_name(bucket).with_http_connector(Connector);
        for (name, value) in variables {
            builder = builder.with_config(name.to_lowercase().parse()?, *value);
        }
        let prefix =
            Path::parse(prefix)?.parts().map(|part| format!("{}/", part.as_ref())).collect();
        Ok(Self { client: builder.build()?, prefix })
    }

    fn path(&self, key: &str) -> Result<Path> {
        Ok(Path::parse(format!("{}{key}", self.prefix))?)
    }
}

impl Store for S3 {
    fn get_tagged(&self, key: &str) -> Result<Option<(Bytes, Tag)>> {
        let path = self.path(key)?;
        unless_missing(async {
            let object = self.client.get(&path).await?;
            let tag = Tag(object.meta.e_tag.clone().unwrap_or_default().into());
            Ok((object.bytes().await?, tag))
        })
    }

    fn get_range(&self, key: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        unless_missing(self.client.get_range(&self.path(key)?, range))
    }

    fn create_all(&self, objects: Vec<(String, Bytes)>) -> Result<()> {
        let create = |(key, bytes): &(String, Bytes)| self.create(key, bytes.clone());
        threads::map(WRITES_AT_ONCE, &objects, create).map(drop)
    }

    fn size(&self, key: &str) -> Result<Option<u64>> {
        Ok(unless_missing(self.client.head(&self.path(key)?))?.map(|object| object.size))
    }

    fn put_if(&self, key: &str, bytes: Bytes, tag: Option<&Tag>) -> Result<bool> {
        let mode = tag.map_or(PutMode::Create, |Tag(tag)| {
            let e_tag = Some(String::from_utf8_lossy(tag).into_owned());
            PutMode::Update(UpdateVersion { e_tag, version: None })
        });
        let path = self.path(key)?;
        match CONNECTIONS.block_on(self.client.put_opts(&path, bytes.into(), mode.into())) {
            Ok(_) => Ok(true),
            Err(Error::AlreadyExists { .. } | Error::Precondition { .. }) => Ok(false),
            Err(error) => Err(without_secrets(error)),
        }
    }

    fn copy(&self, from: &str, to: &str) -> Result<()> {
        unless_missing(self.client.copy(&self.path(from)?, &self.path(to)?)).map(drop)
    }

    fn delete(&self, keys: &[String]) -> Result<()> {
        let paths = keys.iter().map(|key| self.path(key)).collect::<Result<Vec<_>>>()?;
        wait(self.client.delete_stream(stream::iter(paths).map(Ok).boxed()).try_collect::<Vec<_>>())
            .map(drop)
    }

    fn list(&self, folder: &str, after: Option<&str>, limit: usize) -> Result<Vec<Entry>> {
        let folder = self.path(folder)?;
        let objects = match after {
            Some(after) => self.client.list_with_offset(Some(&folder), &self.path(after)?),
            None => self.client.list(Some(&folder)),
        };
        let entries = objects.take(limit).map_ok(|object| Entry {
            key: object.location.as_ref().get(self.prefix.len()..).unwrap_or_default().into(),
            size: object.size,
            modified: object.last_modified,
        });
        wait(entries.try_collect())
    }

    fn presign(
        &self,
        method: Method,
        key: &str,
        headers: HeaderMap,
        query: &[(&str, &str)],
    ) -> Result<String> {
        let mut options = SignedUrlOptions::new().with_query(query.iter().copied());
        options.signed_headers = headers;
        let path = self.path(key)?;
        Ok(wait(self.client.signed_url_opts(method, &path, PRESIGNED_LIFE, &options))?.into())
    }
}

fn wait<T>(request: impl Future<Output = Result<T, Error>>) -> Result<T> {
    CONNECTIONS.block_on(request).map_err(without_secrets)
}

fn unless_missing<T>(request: impl Future<Output = Result<T, Error>>) -> Result<Option<T>> {
    match CONNECTIONS.block_on(request) {
        Err(Error::NotFound { .. }) => Ok(None),
        result => result.map(Some).map_err(without_secrets),
    }
}

/// After its message, an error from S3 may repeat the request, session token included.
fn without_secrets(error: Error) -> anyhow::Error {
    let text = error.to_string();
    anyhow!("{}", text.split("</Message>").next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_error_loses_what_s3_repeats_of_the_request() {
        let body = "<Error><Code>ExpiredToken</Code><Message>It has expired.</Message>\
                    <Token-0>hush</Token-0></Error>";
        let error = object_store::Error::Generic { store: "S3", source: body.into() };
        let text = super::without_secrets(error).to_string();
        assert!(text.contains("It has expired.") && !text.contains("hush"), "{text}");
    }
}
