//! What format 1 stored of a build, which the service migrates. The input is its manifest, then a line break and its card.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use profmill_service::api::{DownloadQuery, Sender, UploadQuery};
use profmill_service::store::Folder;
use profmill_service::{BuildKey, Envelope, Selection, Service, Settings};

const BUILD: &str = "app";

/// The files of the store that the tests keep.
static STORE: LazyLock<Vec<(PathBuf, Vec<u8>)>> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/stored/store");
    let paths = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let file = |path: PathBuf| Some((path.strip_prefix(&root).ok()?.into(), fs::read(path).ok()?));
    paths.filter_map(file).collect()
});

pub fn check(bytes: &[u8]) -> bool {
    let objects = || ["manifests", "cards"].into_iter().zip(bytes.splitn(2, |&byte| byte == b'\n'));
    if objects().any(|(_, json)| serde_json::from_slice::<serde_json::Value>(json).is_err()) {
        return false;
    }
    let root = tempfile::tempdir().unwrap();
    for (path, contents) in STORE.iter() {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    for (folder, json) in objects() {
        fs::write(root.path().join(folder).join(BUILD), json).unwrap();
    }
    let settings = Settings { readers: 1, log: drop, ..Settings::default() };
    let service = Service::new(Arc::new(Folder::open(root.path()).unwrap()), settings);
    counts_an_upload_once(&service, &BUILD.parse().unwrap());
    true
}

/// Any request may fail, but one that succeeds must be right.
fn counts_an_upload_once(service: &Service, build: &BuildKey) -> Option<()> {
    let caller = &Sender::default();
    let settled = || {
        let selection = Selection { caller, build: Some(build), query: &DownloadQuery::default() };
        service.download(selection, &Default::default()).ok()?;
        let summary = service.account(caller, build, &Default::default()).unwrap().summary;
        assert_eq!(summary.pending, 0);
        // The counts stop at their limit.
        summary.merged.checked_add(summary.rejected).filter(|&sum| sum < u64::MAX)
    };
    service.open().ok()?;
    service.builds(caller, &Default::default()).ok()?;
    let before = settled()?;
    let query = &UploadQuery { build: Some(build.clone()), ..UploadQuery::default() };
    for _ in 0..2 {
        let envelope = Envelope { sender: caller, idempotency_key: b"key", query };
        service.upload(envelope, "main\n1\n1\n1\n".into()).ok()?;
        assert_eq!(settled()?, before + 1);
    }
    service.delete_build(caller, build, &Default::default()).ok()
}
