//! `profmill upload` needs no answers for the files of this runtime.

use profmill_tests::servers::Server;

use crate::program::{IR, Project, paused, succeed};
use crate::tools;

#[test]
fn a_growing_pool_and_a_dump_that_is_sent_early_count_once() {
    let project = Project::new(22, &[IR]).with_driver();
    let server =
        Server::profmill(tools::profmill().arg("serve").arg("--store").arg(project.path("store")));
    let client = || {
        let mut command = tools::profmill();
        command.current_dir(project.path("")).env("PROFMILL_URL", &server.url);
        command.env("NO_PROXY", "127.0.0.1").env_remove("ACTIONS_ID_TOKEN_REQUEST_URL");
        command
    };
    let upload =
        || succeed(client().args(["upload", "-q", "out", "--build", "app", "--journal", "state"]));
    for _ in 0..3 {
        project.run("%m", "tick 100");
        upload();
    }
    let mut running = paused(&mut project.driver("plain", "tick 1 write pause tick 20"));
    upload();
    assert!(running.wait().unwrap().success());
    upload();
    // The same run again, under the same name, is another series.
    project.run("plain", "tick 21");
    upload();
    succeed(client().args(["download", "-q", "app", "-o", "sum"]));
    assert_eq!(project.counts_in("sum").of("tick"), 342);
}
