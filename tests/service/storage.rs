//! What the protocol relies on in a store. The same checks run on a folder and on MinIO.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use profmill_service::store::{Folder, Store};
use profmill_service::{Service, Settings};
use tempfile::TempDir;

use crate::faults::Careless;

/// Makes an empty store each time that it is called.
pub type NewStore<'a> = &'a (dyn Fn() -> Arc<dyn Store> + Sync);

/// Gives each store a name of its own.
pub fn stores(open: impl Fn(usize) -> Arc<dyn Store> + Sync) -> impl Fn() -> Arc<dyn Store> + Sync {
    let next = AtomicUsize::new(0);
    move || open(next.fetch_add(1, Ordering::Relaxed))
}

pub fn folders() -> impl Fn() -> Arc<dyn Store> + Sync {
    let parent = TempDir::new().unwrap();
    stores(move |number| Arc::new(Folder::open(&parent.path().join(number.to_string())).unwrap()))
}

/// Declares a test of each check that any store must pass.
#[macro_export]
macro_rules! store_suite {
    ($stores:expr) => {
        $crate::store_suite!($stores;
            storage::writes_are_conditional,
            storage::racing_writers_lose_no_change,
            storage::listings_are_sorted_and_paged,
            protocol::a_fault_at_any_step_is_harmless,
            protocol::others_may_run_at_any_step,
            protocol::random_histories_are_exact
        );
    };
    ($stores:expr; $($module:ident::$check:ident),+) => {$(
        #[test]
        fn $check() -> anyhow::Result<()> {
            $crate::$module::$check(&$stores)
        }
    )+};
}

#[test]
fn a_server_does_not_start_on_a_store_that_ignores_conditions() {
    let new_store = folders();
    let start = |store| Service::new(store, Settings::default()).start();
    let error = start(Arc::new(Careless { inner: new_store(), prefix: "" })).unwrap_err();
    assert!(error.to_string().contains("ignores If-None-Match"), "{error}");
    let good = new_store();
    start(good.clone()).unwrap();
    assert_eq!(good.list_all("").unwrap().len(), 1);
}

mod in_a_folder {
    store_suite!(super::folders());
}

pub fn writes_are_conditional(new_store: NewStore) -> anyhow::Result<()> {
    let store = new_store();
    assert!(store.get("a/b")?.is_none() && store.size("a/b")?.is_none());
    assert!(store.put_if("a/b", "one".into(), None)?);
    assert!(!store.put_if("a/b", "two".into(), None)?);
    let (bytes, tag) = store.get_tagged("a/b")?.unwrap();
    assert_eq!(bytes, "one");
    assert!(store.put_if("a/b", "three".into(), Some(&tag))?);
    assert!(!store.put_if("a/b", "four".into(), Some(&tag))?);
    store.create("a/b", "five".into())?;
    assert_eq!(store.size("a/b")?, Some(5));

    assert_eq!(
        (store.get_range("a/b", 1..3)?, store.get_range("a/c", 0..1)?),
        (Some("hr".into()), None)
    );

    for from in ["a/b", "a/b", "missing"] {
        store.copy(from, "c/d")?;
    }
    store.delete(&["a/b".into(), "missing".into()])?;
    store.delete(&[])?;
    assert_eq!((store.get("a/b")?, store.get("c/d")?), (None, Some("three".into())));
    Ok(())
}

pub fn racing_writers_lose_no_change(new_store: NewStore) -> anyhow::Result<()> {
    let store = new_store();
    let increment = || {
        let (bytes, tag) = store.get_tagged("count").unwrap().unzip();
        let longer = [&bytes.unwrap_or_default()[..], b"1"].concat();
        store.put_if("count", longer.into(), tag.as_ref()).unwrap()
    };
    thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| std::iter::repeat_with(increment).filter(|&won| won).take(10).count());
        }
    });
    assert_eq!(store.size("count")?, Some(60));
    Ok(())
}

pub fn listings_are_sorted_and_paged(new_store: NewStore) -> anyhow::Result<()> {
    let store = new_store();
    // S3 sends a thousand keys at a time.
    let keys: Vec<String> = (0..1005).map(|number| format!("in/{number:04}")).collect();
    thread::scope(|scope| {
        for keys in keys.chunks(200) {
            scope
                .spawn(|| keys.iter().rev().for_each(|key| store.create(key, "x".into()).unwrap()));
        }
    });
    store.create("in2/other", "x".into())?;
    let list = |after, limit| {
        Vec::from_iter(store.list("in", after, limit).unwrap().into_iter().map(|entry| entry.key))
    };
    assert_eq!(list(None, usize::MAX), keys);
    assert_eq!(list(Some("in/0998"), 3), keys[999..1002]);
    // A dash sorts before a slash.
    let nested = ["by/a-b/1", "by/a/1", "by/a/2", "by/b/1"].map(String::from);
    store.create_all(nested.iter().map(|key| (key.clone(), "".into())).collect())?;
    let listed =
        |after| Vec::from_iter(store.list("by", after, 9).unwrap().into_iter().map(|it| it.key));
    assert_eq!(
        [listed(None), listed(Some("by/a/1")), listed(Some("by/a/~"))],
        [&nested[..], &nested[2..], &nested[3..]]
    );
    store.delete(&nested)?;
    assert!(store.list_all("nowhere")?.is_empty());
    store.delete(&keys)?;
    assert_eq!(store.list_all("")?.len(), 1);
    Ok(())
}
