//! Starts servers on 127.0.0.1 alone, and ends them when they are dropped.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::tools_dir;

const START_TIMEOUT: Duration = Duration::from_secs(120);

const BUCKET: &str = "profiles";
/// The bucket that MinIO starts with.
pub const STORE: &str = "s3://profiles";
const ACCESS_KEY: &str = "testkey";
pub const SECRET_KEY: &str = "testsecret123";

pub struct Server {
    child: Child,
    pub url: String,
    log: Arc<Mutex<String>>,
    _folder: Option<TempDir>,
}

/// An HTTP client that uses no proxy, follows no redirect, and takes any status as an answer.
pub fn http() -> ureq::Agent {
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    config.max_redirects(0).build().into()
}

pub fn free_address() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
    listener.local_addr().expect("an address").to_string()
}

/// The variables that lead an S3 client to `endpoint`. Without keys it would ask the network.
pub fn aws_variables(endpoint: &str) -> [(&'static str, &str); 4] {
    [
        ("AWS_ACCESS_KEY_ID", ACCESS_KEY),
        ("AWS_SECRET_ACCESS_KEY", SECRET_KEY),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ENDPOINT_URL_S3", endpoint),
    ]
}

/// Puts a file in MinIO's bucket.
pub fn put_object(minio: &Server, key: &str, file: &Path) {
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--silent", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3"])
        .args(["--user", &format!("{ACCESS_KEY}:{SECRET_KEY}")])
        .args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "--upload-file"])
        .arg(file)
        .arg(format!("{}/{BUCKET}/{key}", minio.url));
    assert!(curl.status().expect("curl runs").success(), "MinIO did not take {key}");
}

/// What a Function URL makes of a request. `target` is a path and any query.
pub fn function_url_event<'a>(
    method: &str,
    target: &str,
    headers: impl Iterator<Item = (&'a str, &'a str)>,
    body_in_base64: &str,
) -> Value {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let http = json!({ "method": method, "path": path, "protocol": "HTTP/1.1" });
    json!({
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": path,
        "rawQueryString": query,
        "headers": Value::from_iter(headers),
        "requestContext": { "http": http, "stage": "$default", "timeEpoch": 0 },
        "body": body_in_base64,
        "isBase64Encoded": true,
    })
}

impl Server {
    fn spawn(command: &mut Command, address: &str, folder: Option<TempDir>) -> Self {
        let (output, input) = std::io::pipe().expect("a pipe");
        command.stdin(Stdio::null()).stdout(input.try_clone().expect("a pipe")).stderr(input);
        let child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let log = Arc::<Mutex<String>>::default();
        let writer = log.clone();
        thread::spawn(move || {
            for line in BufReader::new(output).lines().map_while(Result::ok) {
                *writer.lock().expect("no panic") += &format!("{line}\n");
            }
        });
        Self { child, url: format!("http://{address}"), log, _folder: folder }
    }

    fn wait_until(&mut self, ready: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !ready(self) {
            let alive = matches!(self.child.try_wait(), Ok(None));
            assert!(alive && start.elapsed() < START_TIMEOUT, "it did not start:\n{}", self.log());
            thread::sleep(Duration::from_millis(5));
        }
    }

    /// Runs `command`, which is `profmill serve` with any options but the address.
    pub fn profmill(command: &mut Command) -> Self {
        let mut server = Self::spawn(command.env("PROFMILL_LISTEN", "127.0.0.1:0"), "", None);
        let url =
            |server: &Self| Some(server.log().split_once(" at ")?.1.lines().next()?.to_owned());
        server.wait_until(|server| url(server).is_some());
        server.url = url(&server).expect("it was there");
        server
    }

    /// A real S3 server with the empty bucket [`STORE`].
    pub fn minio() -> Self {
        let (folder, address) = (TempDir::new().expect("a scratch folder"), free_address());
        std::fs::create_dir_all(folder.path().join("data").join(BUCKET)).expect("a bucket");
        let mut command = Command::new(tools_dir().join("bin/minio"));
        command
            .args(["server", "data", "--certs-dir", "certs", "--address", &address])
            .current_dir(folder.path())
            .envs([("MINIO_ROOT_USER", ACCESS_KEY), ("MINIO_ROOT_PASSWORD", SECRET_KEY)])
            .envs(
                ["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"]
                    .map(|name| (name, "off")),
            );
        let mut server = Self::spawn(&mut command, &address, Some(folder));
        server.wait_until(|server| {
            let health = http().get(format!("{}/minio/health/cluster", server.url)).call();
            health.is_ok_and(|response| response.status() == 200)
        });
        server
    }

    /// AWS's emulator of Lambda. It starts `bootstrap` for the first event that is posted to `url`.
    pub fn lambda(bootstrap: &Path, variables: &[(&str, &str)]) -> Self {
        let address = free_address();
        let mut command = Command::new(tools_dir().join("bin/aws-lambda-rie"));
        command
            .args(["--runtime-interface-emulator-address", &address])
            .args(["--runtime-api-address", &free_address()])
            .arg(bootstrap)
            .env_clear()
            .envs(variables.iter().copied());
        let mut server = Self::spawn(&mut command, &address, None);
        server.wait_until(|_| TcpStream::connect(&address).is_ok());
        server.url += "/2015-03-31/functions/function/invocations";
        server
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        self.log.lock().expect("no panic").clone()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }
}

impl Drop for Server {
    /// The emulator's function ends by itself once it loses its connection.
    fn drop(&mut self) {
        // Either fails only if it has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
