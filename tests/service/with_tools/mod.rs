mod lambda;
mod oidc;
mod programs;
mod proxy;
mod template;

use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::{io, thread};

use profmill_service::store::{S3, Store};
use profmill_tests::Sandbox;
use profmill_tests::servers::{STORE, Server, aws_variables};

use crate::{A, Site, raw};

fn open(minio: &Server, prefix: &str) -> Arc<dyn Store> {
    Arc::new(S3::open(&format!("{STORE}/{prefix}"), &aws_variables(&minio.url)).unwrap())
}

mod on_minio {
    fn prefixes() -> impl Fn() -> super::Arc<dyn super::Store> + Sync {
        let minio = super::Server::minio();
        crate::storage::stores(move |number| super::open(&minio, &format!("store/{number}")))
    }

    crate::store_suite!(prefixes());
}

#[test]
fn two_servers_share_a_bucket() {
    let minio = Server::minio();
    let [one, other] = [(); 2].map(|()| {
        let sandbox = Sandbox::default();
        let mut serve = sandbox.command(&format!("exec profmill serve --store {STORE}/team"));
        Site { server: Server::profmill(serve.envs(aws_variables(&minio.url))), sandbox }
    });
    for (site, key) in [(&one, "1"), (&other, "1"), (&other, "2")] {
        site.post(key, "", &raw(A, &[1])).is(200);
    }
    assert_eq!((one.counters(A), other.counters(A)), (vec![2], vec![2]));
}

/// Leads to `minio`, but resets the first connection once its request has come.
fn behind_a_reset(minio: &Server) -> Arc<dyn Store> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let behind = minio.url.replace("http://", "");
    thread::spawn(move || {
        // Closing with bytes unread sends a reset.
        listener.accept().unwrap().0.peek(&mut [0]).unwrap();
        let (client, server) = (listener.accept().unwrap().0, TcpStream::connect(behind).unwrap());
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &client, &mut &server));
            scope.spawn(|| io::copy(&mut &server, &mut &client));
        });
    });
    Arc::new(S3::open(STORE, &aws_variables(&url)).unwrap())
}

#[test]
fn each_call_outlives_a_reset_connection() -> anyhow::Result<()> {
    let minio = Server::minio();
    let store = || behind_a_reset(&minio);
    assert!(store().put_if("a", "one".into(), None)?);
    let (_, tag) = store().get_tagged("a")?.unwrap();
    assert!(store().put_if("a", "three".into(), Some(&tag))?);
    store().copy("a", "b")?;
    store().delete(&["a".into()])?;
    assert_eq!((store().size("b")?, store().list_all("")?.len()), (Some(5), 1));
    Ok(())
}

/// The relay passes the write on in steps, which together take far longer than the silence allowed.
#[test]
fn a_slow_write_that_keeps_moving_is_not_ended() -> anyhow::Result<()> {
    let (minio, listener) = (Server::minio(), TcpListener::bind("127.0.0.1:0")?);
    let (url, behind) =
        (format!("http://{}", listener.local_addr()?), minio.url.replace("http://", ""));
    thread::spawn(move || {
        let (client, server) = (listener.accept().unwrap().0, TcpStream::connect(behind).unwrap());
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &server, &mut &client));
            while io::copy(&mut io::Read::take(&client, 64 << 10), &mut &server)
                .is_ok_and(|n| n > 0)
            {
                thread::sleep(std::time::Duration::from_millis(50));
            }
        });
    });
    let variables = [&aws_variables(&url)[..], &[("AWS_READ_TIMEOUT", "200ms")]].concat();
    assert!(S3::open(STORE, &variables)?.put_if("a", vec![1; 1 << 20].into(), None)?);
    Ok(())
}

/// MinIO answers before it has read the body, and then closes the connection.
#[test]
fn a_write_that_is_turned_down_spoils_no_other() -> anyhow::Result<()> {
    let minio = Server::minio();
    let store = open(&minio, "store");
    store.create("a", "one".into())?;
    for size in [3; 200].into_iter().chain([8 << 20; 3]) {
        assert!(!store.put_if("a", vec![0; size].into(), None)?);
    }
    Ok(())
}
