//! The merge service. The suites behind the feature `tools` need MinIO, AWS's emulator of Lambda,
//! compilers and curl; the rest need nothing but Rust.

mod access;
mod api;
mod elsewhere;
mod faults;
mod history;
mod journal;
mod labels;
mod limits;
mod migration;
mod protocol;
mod scale;
mod storage;
mod times;
#[cfg(feature = "tools")]
mod with_tools;

use profmill_analyzer::{BuildId, Function, Name, Profile};
use profmill_service::api::{DownloadQuery, Receipt, Sender, UploadQuery};
use profmill_service::{Delivery, Download, Envelope, Selection, Service};
use profmill_tests::raw_writer::Machine;
use profmill_tests::servers::{Server, http};
use profmill_tests::{Outcome, Sandbox};
use serde_json::Value;

const A: &str = "aaaaaaaaaaaaaaaa";
const B: &str = "bbbbbbbbbbbbbbbb";

fn profile(build: &str, functions: &[(&str, &[u64])]) -> Profile {
    let function = |&(name, counters): &(&str, &[u64])| Function {
        name: Name::new(name.to_owned()),
        hash: 7,
        counters: counters.to_vec(),
        extras: None,
    };
    let id = u64::from_str_radix(build, 16).map(|id| BuildId::new(&id.to_be_bytes()));
    Profile {
        functions: functions.iter().map(function).collect(),
        binary_ids: id.into_iter().collect(),
        ..Profile::default()
    }
}

/// A raw profile of one function. It has no binary ID if `build` is empty.
fn raw(build: &str, counters: &[u64]) -> Vec<u8> {
    Machine::new(10).write(&profile(build, &[("main", counters)]))
}

fn counters(profile: &[u8]) -> Vec<u64> {
    let functions = profmill_analyzer::read(profile, Vec::new()).unwrap().profile.functions;
    functions.into_iter().flat_map(|function| function.counters).collect()
}

fn upload_to(
    service: &Service,
    key: &str,
    query: &UploadQuery,
    body: Vec<u8>,
) -> profmill_service::Result<Receipt> {
    let envelope = Envelope { sender: &Sender::default(), idempotency_key: key.as_bytes(), query };
    service.upload(envelope, body.into())
}

/// The counters of a build or, if `what` has a `=`, of the uploads with that label.
fn download_from(service: &Service, what: &str) -> profmill_service::Result<Vec<u64>> {
    let (build, label) = (what.parse().ok(), what.parse().into_iter().collect());
    let query = &DownloadQuery { label, ..DownloadQuery::default() };
    let selection = Selection { caller: &Sender::default(), build: build.as_ref(), query };
    let (Download::Plain(bytes), _) = service.download(selection, &Delivery::default())? else {
        panic!("it is small");
    };
    Ok(counters(&bytes))
}

/// A sandbox whose commands find a running service.
struct Site {
    server: Server,
    sandbox: Sandbox,
}

struct Reply {
    status: u16,
    headers: ureq::http::HeaderMap,
    body: Vec<u8>,
}

impl Site {
    fn new() -> Self {
        Self::with(Sandbox::default(), "")
    }

    fn with(sandbox: Sandbox, options: &str) -> Self {
        let server =
            Server::profmill(&mut sandbox.command(&format!("exec profmill serve {options}")));
        Self { server, sandbox }
    }

    /// Kills the server, and starts another on its store.
    fn restart(self) -> Self {
        drop(self.server);
        Self::with(self.sandbox, "")
    }

    #[track_caller]
    fn run(&self, script: &str) -> Outcome {
        self.sandbox.run(&calling(&self.server.url, script))
    }

    #[track_caller]
    fn fails(&self, script: &str, expected: &[&str]) -> Outcome {
        self.sandbox.fails(&calling(&self.server.url, script), expected)
    }

    /// `line` is a method and a path.
    fn call(&self, line: &str, headers: &[(&str, &str)], body: &[u8]) -> Reply {
        call(&self.server.url, line, headers, body)
    }

    fn get(&self, path: &str) -> Reply {
        self.call(&format!("GET /v1/{path}"), &[], &[])
    }

    fn post(&self, key: &str, query: &str, body: &[u8]) -> Reply {
        self.call(&format!("POST /v1/uploads?{query}"), &[("Idempotency-Key", key)], body)
    }

    #[track_caller]
    fn counters(&self, build: &str) -> Vec<u64> {
        counters(&self.get(&format!("builds/{build}/profile")).is(200).body)
    }
}

/// `script`, with its commands led to the service at `url`.
fn calling(url: &str, script: &str) -> String {
    format!(
        "export PROFMILL_URL={url} XDG_STATE_HOME=$PWD/state NO_PROXY=127.0.0.1
         unset ACTIONS_ID_TOKEN_REQUEST_URL ${{!GITHUB_@}} ${{!CI_@}} BRANCH_NAME GIT_COMMIT
         {script}"
    )
}

fn call(url: &str, line: &str, headers: &[(&str, &str)], body: &[u8]) -> Reply {
    let (method, path) = line.split_once(' ').unwrap();
    let request = ureq::http::Request::builder().method(method).uri(format!("{url}{path}"));
    let request =
        headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
    let response = match method {
        "GET" | "DELETE" => http().run(request.body(()).unwrap()),
        _ => http().run(request.body(body).unwrap()),
    };
    let mut response = response.unwrap();
    let body = response.body_mut().with_config().limit(u64::MAX).read_to_vec().unwrap();
    Reply { status: response.status().as_u16(), headers: response.headers().clone(), body }
}

impl Reply {
    #[track_caller]
    fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", String::from_utf8_lossy(&self.body));
        self
    }

    #[track_caller]
    fn says(self, status: u16, expected: &str) {
        let reason = self.is(status).json()["reason"].to_string();
        assert!(reason.contains(expected), "{expected:?} is not in {reason}");
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_slice(&self.body).expect("JSON")
    }
}

/// Serves `router` for the rest of the process, and returns its URL.
fn serve(router: axum::Router) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || profmill_service::server::listen(listener, router));
    url
}
