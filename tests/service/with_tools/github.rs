//! GitHub Actions tokens, from a stand-in for GitHub that signs with a real RSA key.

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
