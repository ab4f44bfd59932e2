//! Fetches binaries from debuginfod servers. elfutils defines the requests in debuginfod(8), and the
//! variables and the cache in debuginfod-client-config(7).

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};
use profmill_analyzer::limits::MAX_INPUT_BYTES;
use tempfile::NamedTempFile;

const MAX_REDIRECTS: usize = 5;

/// Whether a server had a file, or why that is not known.
type Answer = Result<bool, String>;

pub struct Debuginfod {
    urls: Vec<String>,
    cache: PathBuf,
    /// By place in the cache. A thousand runs of one build must not ask a thousand times.
    answers: Mutex<HashMap<PathBuf, Arc<OnceLock<Answer>>>>,
}

impl Debuginfod {
    pub fn from_environment() -> Result<Self> {
        let urls = env::var("DEBUGINFOD_URLS").unwrap_or_default();
        // elfutils also takes settings such as `ima:ignore` in this list.
        let urls = urls.split_whitespace().filter(|word| !word.starts_with("ima:"));
        let urls = Vec::from_iter(urls.map(|url| url.trim_end_matches('/').to_owned()));
        ensure!(!urls.is_empty(), "--debuginfod needs the servers' addresses in DEBUGINFOD_URLS");
        let folder = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let caches = || folder("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let cache = folder("DEBUGINFOD_CACHE_PATH")
            .or_else(|| Some(caches()?.join("debuginfod_client")))
            .context("--debuginfod needs a folder to keep files in: set DEBUGINFOD_CACHE_PATH")?;
        Ok(Self { urls, cache, answers: Mutex::default() })
    }

    /// The path of a copy of the file `name` of build `id`, or `None` if no server has it. Only a
    /// file that `is_right` is kept or used.
    pub fn fetch(
        &self,
        id: &str,
        name: &str,
        is_right: impl Fn(&Path) -> bool,
    ) -> Result<Option<PathBuf>> {
        let path = self.cache.join(id).join(name);
        let answer =
            self.answers.lock().expect("no panic").entry(path.clone()).or_default().clone();
        let answer = answer.get_or_init(|| {
            let mut answer = Ok(is_right(&path));
            for (number, server) in (1..).zip(&self.urls) {
                if answer == Ok(true) {
                    break;
                }
                match download(&format!("{server}/buildid/{id}/{name}"), &path, &is_right) {
                    Ok(true) => answer = Ok(true),
                    Ok(false) => {}
                    // An address may hold a password, so a message has only its number.
                    Err(error) => {
                        answer = Err(format!(
                            "server {number} of DEBUGINFOD_URLS, asked for build {id}: {error:#}"
                        ));
                    }
                }
            }
            answer
        });
        Ok(answer.clone().map_err(|error| anyhow!(error))?.then_some(path))
    }
}

/// Returns whether the server has the file.
fn download(url: &str, path: &Path, is_right: impl Fn(&Path) -> bool) -> Result<bool> {
    let mut url = url.parse().context("its address is not a URL")?;
    for _ in 0..=MAX_REDIRECTS {
        let request = profmill_service::client_for(&url)?.get(url.clone());
        let response = request.send().map_err(|error| error.without_url())?;
        let status = response.status();
        if let Some(target) = response.headers().get("location").filter(|_| status.is_redirection())
        {
            url = url.join(target.to_str()?)?;
            continue;
        }
        if status == 404 {
            return Ok(false);
        }
        ensure!(status.is_success(), "it answered {status}");
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
        let mut copy = NamedTempFile::new_in(folder)?;
        let size = io::copy(&mut response.take(MAX_INPUT_BYTES + 1), &mut copy)?;
        ensure!(
            size <= MAX_INPUT_BYTES,
            "its file is over the limit of {} GiB",
            MAX_INPUT_BYTES >> 30
        );
        ensure!(is_right(copy.path()), "it sent a file that does not have that ID");
        copy.persist(path)?;
        return Ok(true);
    }
    bail!("it redirects more than {MAX_REDIRECTS} times")
}
