//! Closed by default.

use profmill_tests::Sandbox;

use crate::{A, Site, raw};

const TOKENS: [&str; 3] =
    ["read-0123456789abcdef", "upload-0123456789abcdef", "admin-0123456789abcdef"];

#[test]
fn each_token_opens_only_its_own_routes() {
    let [read, upload, admin] = TOKENS;
    let options = format!("--read-token {read} --upload-token {upload} --admin-token {admin}");
    let site = Site::with(Sandbox::default(), &options);
    let routes: [(String, &[&str]); 20] = [
        ("POST /v1/uploads?label=a=b".into(), &[upload, admin]),
        ("POST /v1/uploads/presign".into(), &[upload, admin]),
        ("GET /v1/service".into(), &TOKENS),
        ("GET /v1/openapi.json".into(), &TOKENS),
        ("GET /v1/builds".into(), &[read, admin]),
        ("GET /v1/profile?label=a=b".into(), &[read, admin]),
        (format!("GET /v1/builds/{A}"), &[read, admin]),
        (format!("GET /v1/builds/{A}/profile"), &[read, admin]),
        (format!("GET /v1/builds/{A}/top"), &[read, admin]),
        (format!("GET /v1/builds/{A}/diff/{A}"), &[read, admin]),
        ("GET /v1/metrics".into(), &[read, admin]),
        ("GET /v1/uploads".into(), &[read, admin]),
        (format!("GET /v1/uploads/{A}{A}"), &TOKENS),
        ("POST /v1/pins?label=a=b".into(), &[read, admin]),
        (format!("POST /v1/builds/{A}/pin"), &[read, admin]),
        (format!("GET /v1/pins/{A}{A}"), &[read, admin]),
        (format!("DELETE /v1/pins/{A}{A}"), &[admin]),
        (format!("DELETE /v1/uploads/{A}{A}"), &[admin]),
        ("DELETE /v1/uploads?label=c=d".into(), &[admin]),
        (format!("DELETE /v1/builds/{A}"), &[admin]),
    ];
    for (route, allowed) in routes {
        site.call(&route, &[], &[]).is(401);
        for token in ["wrong-0123456789abcdef", &read[..20], read, upload, admin] {
            let headers =
                [("Authorization", &*format!("Bearer {token}")), ("Idempotency-Key", "k")];
            let reply = site.call(&route, &headers, &raw(A, &[1]));
            let refusal = if TOKENS.contains(&token) { 403 } else { 401 };
            let expected = (!allowed.contains(&token)).then_some(refusal);
            assert_eq!(
                Some(reply.status).filter(|s| [401, 403].contains(s)),
                expected,
                "{route} {token}"
            );
            assert!(!String::from_utf8_lossy(&reply.body).contains("0123456789abcde"));
        }
    }
    site.get("health").is(200);
    site.fails("profmill builds", &["PROFMILL_TOKEN"]);
    site.fails(&format!("PROFMILL_TOKEN={upload} profmill builds"), &["needs the read token"]);
    site.run(&format!("PROFMILL_TOKEN=$'{read}\\r\\n' profmill builds"));
    let help = format!(
        "PROFMILL_TOKEN={read} profmill upload -h; PROFMILL_READ_TOKEN={read} profmill serve -h"
    );
    assert!(!(site.run(&help).stdout + &site.server.log()).contains("0123456789abcdef"));
}

#[test]
fn without_tokens_other_sites_are_turned_away() {
    let site = Site::new();
    let status = |header| site.call("GET /v1/builds", &[header], &[]).status;
    for header in [
        ("Origin", &*site.server.url),
        ("Host", "localhost:9"),
        ("Host", "[::1]:9"),
        ("Sec-Fetch-Site", "same-origin"),
    ] {
        assert_eq!(status(header), 200, "{header:?}");
    }
    for header in [
        ("Host", "example.com"),
        ("Host", "localhost.example.com"),
        ("Host", "127.0.0.1.example.com"),
        ("Origin", "http://example.com"),
        ("Origin", "http://127.0.0.1:1"),
        ("Origin", "null"),
        ("Sec-Fetch-Site", "cross-site"),
        ("Sec-Fetch-Site", "same-site"),
    ] {
        assert_eq!(status(header), 403, "{header:?}");
    }
}

#[test]
fn weak_or_missing_credentials_stop_the_start() {
    use profmill_service::http::{Access, AccessArgs, Reach};
    let refusal = Access::new(AccessArgs::default(), Reach::OtherMachines).map(drop).unwrap_err();
    assert!(refusal.to_string().contains("other machines could connect"));

    let (sandbox, serve) = (Sandbox::default(), "profmill serve --listen 127.0.0.1:0");
    let outcome = sandbox.fails(&format!("PROFMILL_READ_TOKEN=hunter2 {serve}"), &["16 or more"]);
    assert!(!outcome.stderr.contains("hunter2"));
    sandbox
        .fails(&format!("{serve} --read-token {0} --admin-token {0}", TOKENS[0]), &["must differ"]);
}

#[test]
fn a_token_is_not_sent_in_the_clear() {
    use profmill_service::client::{Client, Credential, PlainHttp};
    let refusal =
        |url| Client::new(url, Credential::Token("hush".into()), 0, PlainHttp::Refused).err();
    assert!(refusal("http://profiles.invalid").unwrap().to_string().contains("--allow-http"));
    assert!(!refusal("https://me:hush@profiles.invalid").unwrap().to_string().contains("hush"));
    assert!(refusal("https://profiles.invalid").or(refusal("http://localhost:1")).is_none());
}
