//! The commands and `serve` with a TLS proxy between them.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use profmill_tests::{Sandbox, tools_dir};

use crate::{A, Site, calling, raw};

/// Prints its port, and relays to the one that it is given until its stdin ends.
const PROXY: &str = r#"
import asyncio, ssl, sys
async def pump(reader, writer):
    while data := await reader.read(65536):
        writer.write(data)
        await writer.drain()
    writer.close()
async def relay(reader, writer):
    behind = await asyncio.open_connection("127.0.0.1", sys.argv[1])
    await asyncio.gather(pump(reader, behind[1]), pump(behind[0], writer), return_exceptions=True)
async def main():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("proxy.pem", "proxy.key")
    server = await asyncio.start_server(relay, "127.0.0.1", 0, ssl=tls)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)
asyncio.run(main())
"#;

#[test]
fn the_commands_work_through_a_proxy_whose_certificate_they_trust() {
    let token = "admin-0123456789abcdef";
    let site = Site::with(Sandbox::default(), &format!("--admin-token {token}"));
    site.sandbox.write("proxy.py", PROXY);
    site.sandbox.write("run", raw(A, &[1]));
    site.run(
        "new() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 \
                   -keyout $1.key -out $1.pem -subj /CN=$1 \"${@:2}\"; }
         new authority; new stranger
         new proxy -CA authority.pem -CAkey authority.key \
           -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    );
    let (python, behind) =
        (tools_dir().join("service/bin/python"), site.server.url.rsplit(':').next());
    let mut proxy =
        site.sandbox.command(&format!("exec {} proxy.py {}", python.display(), behind.unwrap()));
    let mut proxy =
        proxy.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let port = BufReader::new(proxy.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let trusting = |name: &str, script: &str| {
        let variables =
            format!("PROFMILL_TOKEN={token} SSL_CERT_FILE={name}.pem PROFMILL_RETRIES=0");
        calling(&format!("https://127.0.0.1:{port}"), &format!("export {variables}; {script}"))
    };
    let round_trip =
        format!("profmill upload run; profmill download {A} | cmp - <(profmill merge run)");
    site.sandbox.fails(&trusting("stranger", &round_trip), &["certificate"]);
    site.sandbox.run(&trusting("authority", &round_trip));
    // Waiting closes its stdin.
    proxy.wait().unwrap();
}
