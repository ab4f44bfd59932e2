//! The store of format 1 in `tests/stored`. Its build `app` has 1 and 10 ticks in two segments,
//! 1,000 in its inbox, and a rejected upload.

use std::sync::Arc;

use anyhow::Result;
use profmill_service::api::{Sender, UploadQuery};
use profmill_service::store::{Folder, Store};
use profmill_service::{Service, Settings, sha256};
use profmill_tests::{Sandbox, root};

use crate::faults::{Fault, Faulty, InMemory};
use crate::{A, B, Site, download_from, raw, upload_to};

fn copy_of_the_store(sandbox: &Sandbox) {
    sandbox.run(&format!("cp -R '{}' profmill-store", root().join("tests/stored/store").display()));
}

fn service_on(store: Arc<dyn Store>) -> Service {
    Service::new(store, Settings { readers: 1, log: drop, ..Settings::default() })
}

/// As format 1 names an upload that ends its job.
fn old_id(key: &str, body: &[u8]) -> String {
    let mut id = sha256(&[&sha256(body), key.as_bytes()].concat());
    id[15] |= 1;
    id[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn a_kill_or_a_rival_at_any_step_loses_nothing() -> Result<()> {
    let sandbox = Sandbox::default();
    copy_of_the_store(&sandbox);
    let folder = Folder::open(&sandbox.path("profmill-store"))?;
    // This one was being sorted: one of its two builds had got its part.
    let both = [raw(A, &[3]), raw(B, &[4])].concat();
    let id = old_id("key", &both);
    folder.create(&format!("inbox/unsorted/{id}"), both.clone().into())?;
    folder.create(&format!("tickets/{id}"), r#"{"format":1,"labels":["a=b"]}"#.into())?;
    folder.create(&format!("inbox/{A}/{id}"), raw(A, &[3]).into())?;
    let card = r#"{"format":1,"created":"2027-01-02T00:00:00Z","labels":["a=b"],"binary_ids":[]}"#;
    folder.create(&format!("cards/{A}"), card.into())?;
    folder.create("segments/app/unlisted", raw(A, &[99]).into())?;

    for (chosen, is_kill) in (0..).flat_map(|step| [(step, true), (step, false)]) {
        let store = Arc::new(InMemory::default());
        for entry in folder.list_all("")? {
            store.create(&entry.key, folder.get(&entry.key)?.unwrap())?;
        }
        let (rival, met) = (store.clone(), Arc::new(std::sync::OnceLock::new()));
        let was_met = met.clone();
        let hook = move |step, _| {
            (step == chosen && was_met.set(()).is_ok()).then_some(())?;
            if !is_kill {
                service_on(rival.clone()).open().unwrap();
            }
            is_kill.then_some(Fault::Crash)
        };
        let first = service_on(Arc::new(Faulty::new(store.clone(), hook))).open().map(drop);
        assert!(is_kill || first.is_ok(), "step {chosen}: {first:?}");

        let service = service_on(store.clone());
        service.open()?;
        service.sweep_garbage(
            chrono::Utc::now() + chrono::TimeDelta::days(2),
            crate::protocol::later(),
        )?;
        upload_to(&service, "key", &UploadQuery::default(), both.clone())?;
        assert!(download_from(&service, "commit=4f2a")?.contains(&1011), "step {chosen}");
        assert_eq!(download_from(&service, "a=b")?, [7], "step {chosen}");
        assert_eq!(download_from(&service, A)?, [3], "step {chosen}");
        let account =
            service.account(&Sender::default(), &"app".parse().unwrap(), &Default::default())?;
        assert_eq!((account.summary.merged, account.summary.rejected), (3, 1), "step {chosen}");
        let left =
            ["inbox", "segments", "rejected"].map(|folder| store.list_all(folder).unwrap().len());
        assert_eq!(left, [0, 3, 1], "step {chosen}");
        if met.get().is_none() {
            assert!(chosen > 40);
            break;
        }
    }
    Ok(())
}

#[test]
fn counts_that_format_1_mixed_are_not_given_as_one_commits() {
    let sandbox = Sandbox::default();
    copy_of_the_store(&sandbox);
    sandbox.run(r#"sed -i 's/"commit=4f2a"/&,"commit=9e1c"/' profmill-store/cards/app"#);
    let site = Site::with(sandbox, "");
    site.fails("profmill download --label commit=9e1c -o out", &["commit=4f2a", "--allow-mixed"]);
    for arguments in
        ["app", "--label project=app", "--label commit=9e1c --allow-mixed --expect-uploads 3"]
    {
        assert!(site.downloaded(arguments).contains(&1011));
    }
    site.run("profmill builds app --delete");
    assert_eq!(
        site.run("find profmill-store/{segments,manifests,cards} -type f -path '*app*'").stdout,
        ""
    );
}
