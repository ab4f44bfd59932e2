mod github;
mod lambda;
mod programs;
mod template;

use std::sync::Arc;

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
