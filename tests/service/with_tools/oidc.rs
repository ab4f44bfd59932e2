//! CI jobs' tokens, from a stand-in for their issuer that signs with a real RSA key.

use axum::Json;
use axum::extract::RawQuery;
use axum::http::HeaderMap;
use axum::routing::get;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use profmill_tests::Sandbox;
use serde_json::{Value, json};

use crate::{A, Site, raw, serve};

fn new_key(sandbox: &Sandbox) -> (EncodingKey, String) {
    sandbox.run(
        "openssl genrsa -out key.pem 2048
         openssl rsa -in key.pem -traditional -outform der -out key.der
         openssl rsa -in key.pem -noout -modulus | cut -d= -f2 | basenc --base16 -d > modulus",
    );
    let modulus = BASE64_URL_SAFE_NO_PAD.encode(sandbox.read("modulus"));
    (EncodingKey::from_rsa_der(&sandbox.read("key.der")), modulus)
}

fn token(key: &EncodingKey, algorithm: Algorithm, issuer: &str, changes: Value) -> String {
    let mut claims = json!({
        "iss": issuer,
        "aud": "profmill",
        "exp": get_current_timestamp() + 300,
        "repository": "team/app",
        "repository_id": "42",
        "ref": "refs/heads/main",
    });
    claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let header = Header { kid: Some("one".into()), ..Header::new(algorithm) };
    jsonwebtoken::encode(&header, &claims, key).unwrap()
}

#[test]
fn only_jobs_of_the_named_repository_get_in() {
    let sandbox = Sandbox::default();
    let ((key, modulus), (other_key, _)) = (new_key(&sandbox), new_key(&sandbox));
    let keys = json!({ "keys": [{ "kty": "RSA", "alg": "RS256", "use": "sig", "kid": "one", "n": modulus, "e": "AQAB" }] });
    let issuing_key = key.clone();
    let issue = move |headers: HeaderMap, RawQuery(query): RawQuery| async move {
        assert_eq!(headers["authorization"], "Bearer job-secret");
        let issuer = format!("http://{}", headers["host"].to_str().unwrap());
        let audience = json!({ "aud": query.unwrap().strip_prefix("api-version=2.0&audience=") });
        Json(json!({ "value": token(&issuing_key, Algorithm::RS256, &issuer, audience) }))
    };
    let github = axum::Router::new()
        .route("/.well-known/jwks", get(move || async move { Json(keys) }))
        .route("/token", get(issue));
    let issuer = serve(github);
    let site =
        Site::with(sandbox, &format!("--github-repository-id 7,42 --github-issuer {issuer}"));

    site.sandbox.write("run", raw(A, &[1]));
    let job = format!(
        "export ACTIONS_ID_TOKEN_REQUEST_URL={issuer}/token?api-version=2.0 ACTIONS_ID_TOKEN_REQUEST_TOKEN=job-secret"
    );
    site.run(&format!(
        "{job}; profmill upload run; profmill download {A} | cmp - <(profmill merge run)"
    ));
    site.fails(&format!("{job}; profmill builds {A} --delete"), &["needs the admin token"]);

    let status = |token: String| {
        site.call("GET /v1/builds", &[("Authorization", &format!("Bearer {token}"))], &[]).status
    };
    let now = get_current_timestamp();
    for (changes, expected) in [
        (json!({}), 200),
        (json!({ "repository_id": "43" }), 403),
        (json!({ "repository_id": null }), 401),
        (json!({ "aud": "sts.amazonaws.com" }), 401),
        (json!({ "aud": null }), 401),
        (json!({ "iss": "https://issuer.invalid" }), 401),
        (json!({ "exp": now - 600 }), 401),
        (json!({ "nbf": now + 600 }), 401),
    ] {
        assert_eq!(
            status(token(&key, Algorithm::RS256, &issuer, changes.clone())),
            expected,
            "{changes}"
        );
    }
    assert_eq!(status(token(&other_key, Algorithm::RS256, &issuer, json!({}))), 401);
    let public_as_secret = EncodingKey::from_secret(modulus.as_bytes());
    assert_eq!(status(token(&public_as_secret, Algorithm::HS256, &issuer, json!({}))), 401);
}

/// The claims are named as GitLab's manual has them.
#[test]
fn a_job_gets_the_trusted_branches_and_its_own_ref_of_its_own_repository() {
    let sandbox = Sandbox::default();
    let (key, modulus) = new_key(&sandbox);
    let keys = json!({ "keys": [{ "kty": "other" }, { "kty": "RSA", "kid": "one", "n": modulus, "e": "AQAB" }] });
    let discover = |headers: HeaderMap| async move {
        Json(
            json!({ "jwks_uri": format!("http://{}/oauth/discovery/keys", headers["host"].to_str().unwrap()) }),
        )
    };
    let issuer = serve(
        axum::Router::new()
            .route("/.well-known/openid-configuration", get(discover))
            .route("/oauth/discovery/keys", get(move || async move { Json(keys) })),
    );
    let admin = "export PROFMILL_TOKEN=admin-0123456789abcdef";
    let options = format!(
        "--oidc-issuer {issuer} --oidc-repository-id 1,2 --admin-token admin-0123456789abcdef"
    );
    let site = Site::with(sandbox, &options);
    let job = |project: &str, path: &str| {
        let claims = json!({
            "repository": null, "repository_id": null, "project_id": project, "project_path": format!("team/{project}"),
            "ref": path.rsplit('/').next(), "ref_path": path, "user_login": "kim", "job_id": "302",
        });
        format!("export PROFMILL_TOKEN={}", token(&key, Algorithm::RS256, &issuer, claims))
    };
    let (main, branch, tag) =
        (job("1", "refs/heads/main"), job("1", "refs/heads/fix"), job("1", "refs/tags/main"));
    let other = job("2", "refs/heads/main");
    for (sender, count) in
        [(&*main, 1), (&branch, 10), (&tag, 100), (&other, 1000), (admin, 10_000)]
    {
        site.sandbox.write("run", raw(A, &[count]));
        site.run(&format!("{sender}; profmill upload run --build app --shard 1"));
    }
    let got = |caller: &str, options: &str| {
        site.run(&format!("{caller}; profmill download app {options} -o out"));
        crate::counters(&site.sandbox.read("out"))[0]
    };
    assert_eq!(
        [got(&main, ""), got(&branch, ""), got(&other, "--ref '*'")],
        [10_001, 10_011, 11_000]
    );
    assert_eq!([got(&main, "--ref 'f*'"), got(&main, "--ref refs/tags/main")], [10_011, 10_101]);
    assert_eq!(
        [got(admin, "--repository team/1"), got(&other, "--repository 1")],
        [10_001, 10_000]
    );
    site.fails(
        &format!("{admin}; profmill download app -o out"),
        &["team/1, team/2", "--repository"],
    );
    site.fails(&format!("{admin}; profmill builds app --delete"), &["several repositories"]);
    site.fails(&format!("{}; profmill builds", job("3", "refs/heads/main")), &["has no access"]);

    let listed = site.run(&format!("{other}; profmill uploads")).stdout;
    assert!(
        listed.contains("from kim in team/2 on refs/heads/main, run 302")
            && !listed.contains("team/1")
    );
    let pin = site.run(&format!("{main}; profmill download app --pin -o out")).stdout;
    site.fails(&format!("{other}; profmill download --pinned {} -o out", pin.trim()), &["no pin"]);
    site.run(&format!("{branch}; profmill upload run --build fix --again"));
    site.fails(
        &format!("{main}; profmill download fix -o out"),
        &["refs/heads/fix are not trusted"],
    );
    site.run(&format!("{admin}; profmill builds app --delete --repository team/1"));
    assert_eq!(got(admin, "--ref '*'"), 11_000);
}
