//! The real `bootstrap` under AWS's emulator, on MinIO.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, HeaderName, Method, StatusCode, Uri};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use profmill_service::sha256;
use profmill_service::store::{Entry, Store};
use profmill_tests::servers::{SECRET_KEY, STORE, Server, aws_variables, function_url_event};
use profmill_tests::times::timer_file;
use profmill_tests::{Outcome, Sandbox, root, target_dir};
use serde_json::{Value, json};

use crate::{A, B, Reply, call, calling, raw, serve};

const TOKEN: &str = "admin-0123456789abcdef";
const LAMBDA_PAYLOAD_BYTES: usize = 6 << 20;

struct Stack {
    sandbox: Sandbox,
    bucket: Arc<dyn Store>,
    /// Stands in for the Function URL.
    url: String,
    api: Server,
    worker: Server,
    minio: Server,
}

fn invoke(function: &str, event: &Value) -> Value {
    let event = event.to_string();
    let reply = call(function, "POST ", &[], event.as_bytes()).is(200);
    assert!(event.len().max(reply.body.len()) <= LAMBDA_PAYLOAD_BYTES);
    reply.json()
}

fn function(minio: &Server, variables: &[(&str, &str)]) -> Server {
    let variables = [&aws_variables(&minio.url)[..], &[("PROFMILL_STORE", STORE)], variables];
    profmill_tests::build_program("bootstrap");
    Server::lambda(&target_dir().join("debug/bootstrap"), &variables.concat())
}

fn function_url(api: String) -> String {
    // The emulator takes one event at a time, and a browser sends several.
    let api = Arc::new(Mutex::new(api));
    let relay = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
        let headers = headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap()));
        let event = function_url_event(
            method.as_str(),
            &uri.to_string().replace('+', " "),
            headers,
            &BASE64_STANDARD.encode(body),
        );
        let answer = invoke(&api.lock().unwrap(), &event);
        let body = answer["body"].as_str().unwrap_or_default();
        let encoded = answer["isBase64Encoded"] == true;
        let body = if encoded { BASE64_STANDARD.decode(body).unwrap() } else { body.into() };
        let headers = answer["headers"].as_object().unwrap().iter();
        let headers = headers.map(|(name, value)| {
            (name.parse::<HeaderName>().unwrap(), value.as_str().unwrap().parse().unwrap())
        });
        let status = StatusCode::from_u16(answer["statusCode"].as_u64().unwrap() as u16).unwrap();
        (status, HeaderMap::from_iter(headers), body)
    };
    serve(axum::Router::new().fallback(relay).layer(DefaultBodyLimit::disable()))
}

impl Stack {
    fn new() -> Self {
        let (sandbox, minio) = (Sandbox::default(), Server::minio());
        let api = function(&minio, &[("PROFMILL_ROLE", "api"), ("PROFMILL_ADMIN_TOKEN", TOKEN)]);
        let worker = function(&minio, &[("PROFMILL_ROLE", "worker")]);
        let (bucket, url) = (super::open(&minio, ""), function_url(api.url.clone()));
        Self { sandbox, bucket, url, api, worker, minio }
    }

    #[track_caller]
    fn run(&self, script: &str) -> Outcome {
        self.sandbox.run(&calling(&self.url, &format!("export PROFMILL_TOKEN={TOKEN}\n{script}")))
    }

    fn call(&self, line: &str, body: &[u8]) -> Reply {
        let headers = [("Authorization", &*format!("Bearer {TOKEN}")), ("Idempotency-Key", "key")];
        call(&self.url, line, &headers, body)
    }

    /// Asks leave to upload `declared`, and returns a function that sends some bytes.
    fn presign(&self, query: &str, declared: &[u8]) -> impl Fn(&[u8]) -> u16 + use<> {
        let digest: String = sha256(declared).iter().map(|byte| format!("{byte:02x}")).collect();
        let request = json!({ "size": declared.len(), "sha256": digest }).to_string();
        let leave = self.call(&format!("POST /v1/uploads/presign?{query}"), request.as_bytes());
        let leave = leave.is(200).json();
        move |bytes| {
            let headers = leave["headers"].as_object().unwrap().iter();
            let headers =
                Vec::from_iter(headers.map(|(name, value)| (&**name, value.as_str().unwrap())));
            call(leave["url"].as_str().unwrap(), "PUT ", &headers, bytes).status
        }
    }

    /// The SQS event for everything in the inbox and every stored upload, twice over, and for S3's own test.
    fn batch(&self) -> Value {
        let notice = |Entry { key, size, .. }: &Entry| {
            let object = json!({ "key": key.replace('/', "%2F"), "size": size });
            json!({ "Records": [{ "eventName": "ObjectCreated:Put", "s3": { "object": object } }] })
        };
        let entries =
            ["inbox", "uploads"].map(|folder| self.bucket.list_all(folder).unwrap()).concat();
        let bodies =
            entries.iter().chain(&entries).map(notice).chain([json!({ "Event": "s3:TestEvent" })]);
        let messages = bodies.enumerate().map(|(number, body)| {
            json!({ "messageId": number.to_string(), "body": body.to_string(), "eventSource": "aws:sqs" })
        });
        json!({ "Records": Vec::from_iter(messages) })
    }

    fn tally(&self, build: &str) -> [u64; 3] {
        let account = self.call(&format!("GET /v1/builds/{build}"), &[]).is(200).json();
        ["merged", "pending", "rejected"].map(|field| account[field].as_u64().unwrap())
    }
}

/// Counters that do not compress, so that both upload and download are too large for Lambda.
fn large(seed: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    raw(B, &Vec::from_iter((0..640_000).map(|_| random.u64(..1 << 55))))
}

#[test]
fn presigned_uploads_are_checked_from_a_batch() {
    let stack = Stack::new();
    call(&stack.url, "GET /v1/builds", &[], &[]).is(401);
    stack.sandbox.write("by-hand/small", raw(A, &[1, 2]));
    stack.sandbox.write("by-hand/large", large(1));
    stack.sandbox.write("by-command/both", [raw(A, &[10, 20]), large(2)].concat());

    stack.call("POST /v1/uploads?label=a=b&label=c=d", &raw(A, &[1, 2])).is(200);
    stack.call("POST /v1/uploads", &vec![0; (4 << 20) + 1]).says(413, "presigned");
    stack.run("profmill upload by-command");
    let put = stack.presign(&format!("build={B}&label=c=d"), &large(1));
    assert_eq!([put(&large(3)), put(&large(1)), put(&large(1))], [400, 200, 412]);
    assert_eq!(stack.presign(&format!("build={A}"), b"\x7fELF")(b"\x7fELF"), 200);
    let unnamed = json!({ "size": 1, "sha256": "0".repeat(64) }).to_string();
    stack.call("POST /v1/uploads/presign", unnamed.as_bytes()).says(400, "give `build`");
    assert_eq!([stack.tally(A), stack.tally(B)], [[1, 2, 0], [0, 2, 0]]);

    let first = stack.batch();
    let deliver = |batch: &Value| {
        assert_eq!(invoke(&stack.worker.url, batch)["batchItemFailures"], json!([]))
    };
    deliver(&first);
    deliver(&stack.batch());
    deliver(&first);
    assert_eq!([stack.tally(A), stack.tally(B)], [[2, 0, 1], [2, 0, 0]]);
    assert_eq!(put(&large(1)), 200);
    stack.run(&format!(
        "profmill merge by-hand by-command --by-build-id -o each
         for build in {A} {B}; do profmill download $build --allow-rejected | cmp - each/$build.profdata; done
         for coding in --compressed --no-compressed; do
           curl -sfL $coding -H \"Authorization: Bearer $PROFMILL_TOKEN\" $PROFMILL_URL/v1/builds/{B}/profile |
             cmp - each/{B}.profdata
         done
         profmill builds --label a=b --label c=d | grep {A}
         profmill download --label c=d | cmp - <(profmill merge by-hand)"
    ));

    assert_eq!(invoke(&stack.worker.url, &json!({ "sweep": "inbox" })), json!({ "overdue": 0 }));
    assert_eq!(invoke(&stack.worker.url, &json!({ "sweep": "garbage" })), json!({}));
    let logs = stack.api.log() + &stack.worker.log();
    assert!(logs.contains("set aside") && !logs.contains(TOKEN) && !logs.contains(SECRET_KEY));
}

#[test]
fn an_upload_that_cannot_be_checked_fails_only_its_own_messages() {
    let stack = Stack::new();
    for build in [A, B] {
        stack.presign(&format!("build={build}"), &raw(build, &[1]))(&raw(build, &[1]));
    }
    // The newest comes first.
    let newest = &stack.bucket.list_all("inbox").unwrap()[0].key;
    let record = format!("records/{}", newest.rsplit('-').next().unwrap());
    let (_, tag) = stack.bucket.get_tagged(&record).unwrap().unwrap();
    stack.bucket.put_if(&record, r#"{"format":3}"#.into(), Some(&tag)).unwrap();
    let failures = json!([{ "itemIdentifier": "0" }, { "itemIdentifier": "2" }]);
    assert_eq!(invoke(&stack.worker.url, &stack.batch())["batchItemFailures"], failures);
    assert_eq!(stack.tally(A), [1, 0, 0]);
    assert_eq!(stack.bucket.list_all("inbox").unwrap().len(), 1);
}

/// The stand-in for the Function URL makes a space of each `+`, as the real one may.
#[test]
fn a_label_may_have_a_space_or_a_plus() {
    let stack = Stack::new();
    stack.sandbox.write("run", raw(A, &[1]));
    stack.run("profmill upload run --label 'os=Debian 12,lang=c++'");
    stack.call("GET /v1/profile?label=os%3DDebian+12&label=lang%3Dc%2B%2B", &[]).is(200);
}

#[test]
fn the_smoke_test_passes() {
    let stack = Stack::new();
    // Stands in for `aws lambda invoke ... --payload EVENT FILE`.
    let aws = format!(
        "#!/bin/bash\ncurl -sf -d \"${{@: -2:1}}\" -o \"${{@: -1}}\" {}\n",
        stack.worker.url
    );
    stack.sandbox.write("bin/aws", aws);
    let smoke = format!(
        "chmod +x bin/aws; PATH=$PWD/bin:$PATH {}/infra/smoke-test $PROFMILL_URL worker",
        root().display()
    );
    let outcome = std::thread::scope(|scope| {
        let script = scope.spawn(|| stack.run(&smoke));
        while !script.is_finished() {
            // The emulator takes one event at a time, and the inbox is empty during the sweeps.
            if !stack.bucket.list_all("inbox").unwrap().is_empty() {
                invoke(&stack.worker.url, &stack.batch());
            }
            std::thread::sleep(std::time::Duration::from_millis(500));
        }
        script.join().unwrap()
    });
    assert!(outcome.stdout.contains("The service works."));
    assert_eq!(stack.call("GET /v1/builds", &[]).json()["builds"], json!([]));
}

#[test]
fn the_smoke_test_explains_a_403() {
    let url = serve(axum::Router::new().fallback(async || StatusCode::FORBIDDEN));
    let smoke = format!("PROFMILL_TOKEN={TOKEN} {}/infra/smoke-test {url}", root().display());
    Sandbox::default().fails(&calling(&url, &smoke), &["403 before the function ran"]);
}

#[test]
fn the_api_does_not_start_without_a_credential() {
    let sandbox = Sandbox::default();
    let variables =
        aws_variables("http://127.0.0.1:1").map(|(name, value)| format!("{name}={value}"));
    let start =
        format!("{} PROFMILL_ROLE=api PROFMILL_STORE=s3://b bootstrap", variables.join(" "));
    profmill_tests::build_program("bootstrap");
    sandbox.fails(&start, &["PROFMILL_READ_TOKEN"]);
}

#[test]
fn the_viewer_needs_no_token_and_may_reach_the_bucket() {
    let stack = Stack::new();
    let page = String::from_utf8(call(&stack.url, "GET /", &[], &[]).is(200).body).unwrap();
    assert!(page.contains(&format!("connect-src 'self' {};", stack.minio.url)), "{page}");

    for asset in std::fs::read_dir(root().join("web/build/site/assets")).unwrap().flatten() {
        let line = format!("GET /assets/{}", asset.file_name().display());
        let packed = std::fs::read(format!("{}.gz", asset.path().display())).ok();
        call(&stack.url, &line, &[], &[]).is(if packed.is_some() { 406 } else { 200 });
        let reply = call(&stack.url, &line, &[("Accept-Encoding", "gzip")], &[]).is(200);
        assert!(reply.body == packed.unwrap_or_else(|| std::fs::read(asset.path()).unwrap()));
    }
}

#[test]
fn the_page_follows_a_large_download_to_the_bucket() {
    let stack = Stack::new();
    stack.sandbox.write("run", large(1));
    let asked = stack.run(&format!(
        "profmill upload run > /dev/null; root='{}'
         node \"$root/tests/service/with_tools/page.mjs\" \"$root/web\" \
           \"$PROFMILL_URL/#service={B}\" $PROFMILL_TOKEN saved
         profmill merge run | cmp - saved",
        root().display()
    ));
    assert_eq!(Vec::from_iter(asked.stdout.lines()), [&stack.url, &stack.minio.url]);
}

#[test]
fn timer_files_are_checked_by_the_worker() {
    let stack = Stack::new();
    let runs = [3, 4].map(|calls| timer_file(0xaa, &[(&[1], calls, 10), (&[1, 2], 1, 5)]));
    stack.sandbox.write("runs/1.proftimes", &runs[0]);
    stack.sandbox.write("2.proftimes", &runs[1]);
    stack.run("profmill upload runs");
    assert_eq!(stack.presign(&format!("build={A}-times"), &runs[1])(&runs[1]), 200);
    for _ in 0..2 {
        assert_eq!(invoke(&stack.worker.url, &stack.batch())["batchItemFailures"], json!([]));
    }
    assert_eq!(stack.tally(&format!("{A}-times")), [2, 0, 0]);
    stack.run(&format!("profmill download --stale {A}-times -o sum.proftimes"));
    let stacks = |inputs| stack.run(&format!("profmill times {inputs} --format folded")).stdout;
    assert_eq!(stacks("sum.proftimes"), stacks("runs 2.proftimes"));
}
