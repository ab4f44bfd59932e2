//! What changes once a store has many uploads: cached sums, packs of records, backlogs and slices.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use profmill_service::api::{BuildsQuery, Sender, UploadQuery};
use profmill_service::http::{self, Access, Reach};
use profmill_service::store::Store;
use profmill_service::{Service, Settings, UploadId};
use profmill_tests::Sandbox;

use crate::faults::InMemory;
use crate::protocol::later;
use crate::{A, call, calling, counters, download_from, raw, serve, upload_to};

fn service_on(store: &Arc<InMemory>, settings: Settings) -> Service {
    let service = Service::new(store.clone(), Settings { log: drop, ..settings });
    service.open().unwrap();
    service
}

fn new_service() -> (Arc<InMemory>, Service) {
    let store = Arc::default();
    let service = service_on(&store, Settings::default());
    (store, service)
}

/// Upload N has the counts 1 and N.
fn send(service: &Service, number: u64, build: &str) -> UploadId {
    let label = ["project=app".into(), format!("commit={number}"), format!("third={}", number % 3)];
    let label = label.iter().map(|label| label.parse().unwrap()).collect();
    let query = UploadQuery { build: build.parse().ok(), label, ..Default::default() };
    upload_to(service, "key", &query, raw(A, &[1, number])).unwrap().upload
}

fn requests<T>(store: &InMemory, job: impl FnOnce() -> T) -> usize {
    let before = store.requests.load(SeqCst);
    job();
    store.requests.load(SeqCst) - before
}

#[test]
fn sums_stay_exact_and_cheap_as_uploads_come_and_go() -> Result<()> {
    let ((store, service), mut random) = (new_service(), fastrand::Rng::with_seed(1));
    let mut kept = Vec::from_iter((0..1500).map(|number| (number, send(&service, number, A))));
    service.add_ahead(&Vec::from_iter(kept.iter().map(|&(_, id)| id)), later())?;
    let first = requests(&store, || download_from(&service, A).unwrap());
    assert!(first < 750, "{first} requests");
    for round in 0..3 {
        let sum = |kept: &mut dyn Iterator<Item = u64>| {
            kept.fold(vec![0, 0], |sum, n| vec![sum[0] + 1, sum[1] + n])
        };
        let numbers = || kept.iter().map(|&(number, _)| number);
        assert_eq!(download_from(&service, A)?, sum(&mut numbers()));
        assert_eq!(download_from(&service, "third=1")?, sum(&mut numbers().filter(|n| n % 3 == 1)));

        // Its entries are put back, as if the deletion had been killed before it got to them.
        let entries = store.objects.lock().unwrap().clone().into_iter();
        let (_, id) = kept.remove(random.usize(500..1000) / 3 * 3 + 1 - round as usize);
        service.delete_upload(&Sender::default(), id)?;
        store.objects.lock().unwrap().extend(entries.filter(|(key, _)| key.starts_with("by-")));
        kept.push((1500 + round, send(&service, 1500 + round, A)));
    }
    Ok(())
}

#[test]
fn a_page_and_a_commit_cost_no_more_at_100_000_builds_than_at_1000() -> Result<()> {
    let (store, service) = new_service();
    (0..1000).for_each(|number| _ = send(&service, number, &format!("k{number}")));
    let costs = || {
        store.objects.lock().unwrap().retain(|key, _| !key.starts_with("cache/"));
        let page = |labels: &[&str]| {
            let label = labels.iter().map(|label| label.parse().unwrap()).collect();
            let page =
                service.builds(&Sender::default(), &BuildsQuery { label, ..Default::default() });
            assert_eq!(page.unwrap().builds[0].build.as_str(), "k999");
        };
        [
            requests(&store, || page(&[])),
            requests(&store, || page(&["project=app"])),
            requests(&store, || page(&["project=app", "commit=999"])),
            requests(&store, || assert_eq!(download_from(&service, "commit=7").unwrap(), [1, 7])),
        ]
    };
    let few = costs();
    assert!(few[0] < 300 && few[2] < 10 && few[3] < 10, "{few:?}");

    // The older builds' entries in the indexes. Reading the record of any would be a request.
    let mut objects = store.objects.lock().unwrap();
    let hex = |bytes: &[u8]| String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")));
    let project = hex(&profmill_service::sha256(b"project=app")[..16]);
    assert!(objects.keys().any(|key| key.contains(&project)));
    for number in 0..99_000u64 {
        let serial = format!("{:016x}-{number:032x}", u64::MAX - number);
        for index in
            ["by-time".into(), format!("by-label/{project}"), format!("by-build/old{number}")]
        {
            objects.insert(format!("{index}/{serial}"), Default::default());
        }
    }
    drop(objects);
    assert_eq!(costs(), few);
    Ok(())
}

#[test]
fn a_backlog_is_a_503_that_the_command_waits_out() {
    let store = Arc::default();
    let hurried = service_on(&store, Settings { patience: Duration::ZERO, ..Settings::default() });
    (0..600).for_each(|number| _ = send(&hurried, number, A));
    let (service, access) =
        (Arc::new(hurried), Access::new(Default::default(), Reach::ThisMachine));
    let url = serve(http::router(service, access.unwrap(), Default::default(), |_| ()));

    let reply = call(&url, &format!("GET /v1/builds/{A}/profile"), &[], &[]).is(503);
    assert!(reply.headers.contains_key("retry-after") && reply.json()["before"].is_string());
    let sandbox = Sandbox::default();
    sandbox
        .run(&calling(&url, &format!("profmill download {A} -o out")))
        .says(&["waiting: a backlog"]);
    assert_eq!(counters(&sandbox.read("out")), [600, 599 * 300]);
    let long_ago = format!("GET /v1/builds/{A}/profile?before=2020-01-01T00:00:00Z");
    call(&url, &long_ago, &[], &[]).is(404);
}

#[test]
fn a_sweep_with_no_time_does_one_slice_and_the_next_goes_on() -> Result<()> {
    let (store, service) = new_service();
    send(&service, 1, A);
    for number in 0..2500 {
        store.create(&format!("uploads/{number:032x}-0"), "left by a crash".into())?;
    }
    let sweep = || {
        service.sweep_garbage(Utc::now() + TimeDelta::days(1), Instant::now()).unwrap();
        store.list_all("uploads").unwrap().len()
    };
    assert_eq!([sweep(), sweep(), sweep()], [1501, 501, 1]);
    assert_eq!(download_from(&service, A)?, [1, 1]);
    Ok(())
}

#[test]
fn uploads_are_kept_for_good_unless_a_retention_is_set() -> Result<()> {
    let (store, service) = new_service();
    send(&service, 1, A);
    let between = Utc::now();
    send(&service, 10, A);
    service.sweep_garbage(between + TimeDelta::days(9999), later())?;
    assert_eq!(download_from(&service, A)?, [2, 11]);

    let retention = Some(Duration::from_hours(24 * 90));
    let service = service_on(&store, Settings { retention, ..Settings::default() });
    service.sweep_garbage(between + TimeDelta::days(90), later())?;
    assert_eq!(download_from(&service, A)?, [1, 10]);
    assert_eq!(store.list_all("uploads")?.len(), 1);
    Ok(())
}
