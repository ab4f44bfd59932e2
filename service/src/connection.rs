//! What all of this crate's HTTP clients share.

use std::net::IpAddr;
use std::time::Duration;

use reqwest::Url;
use reqwest::redirect::Policy;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest that Lambda runs, and that a presigned URL lasts.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// A client for `url`. It follows no redirect, so a token goes nowhere but where it is sent.
pub fn client_for(url: &Url) -> reqwest::Result<reqwest::blocking::Client> {
    use_ring_for_tls();
    let mut builder = reqwest::blocking::Client::builder().redirect(Policy::none());
    if url.host_str().is_some_and(is_loopback) {
        builder = builder.no_proxy();
        if url.scheme() == "http" {
            // Loading the system's certificates takes longer than a small upload.
            builder = builder.tls_certs_only([]);
        }
    }
    builder.connect_timeout(CONNECT_TIMEOUT).timeout(REQUEST_TIMEOUT).build()
}

/// Whether the host of a URL is this machine, whatever DNS says.
pub(crate) fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// Whether nobody on the network can read or change what goes to and from `url`.
pub(crate) fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && url.host_str().is_some_and(is_loopback)
}

/// The HTTP clients are built without cryptography of their own, and use the process's.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds far faster")]
pub(crate) fn use_ring_for_tls() {
    // This fails only if one is already chosen.
    let _ = rustls::crypto::ring::default_provider().install_default();
}
