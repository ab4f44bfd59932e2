//! Makes new names in a folder survive a loss of power. That waits for the disk, and a busy
//! server's uploads all write to the same few folders, so they share their waits.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use parking_lot::Mutex;

#[derive(Default)]
pub(super) struct FolderSyncs {
    /// Orders the calls and the syncs.
    clock: AtomicU64,
    /// For each folder that a call is under way for: when its last sync began.
    busy: Mutex<HashMap<PathBuf, Arc<Mutex<u64>>>>,
}

impl FolderSyncs {
    /// Returns once a sync of `folder` that began after this call has ended.
    pub fn sync(&self, folder: &Path) -> io::Result<()> {
        self.share(folder, || sync_folder(folder))
    }

    fn share(&self, folder: &Path, sync: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let called = self.clock.fetch_add(1, SeqCst);
        let shared = self.busy.lock().entry(folder.into()).or_default().clone();
        let mut last_began = shared.lock();
        let began = self.clock.fetch_add(1, SeqCst);
        let synced =
            if *last_began > called { Ok(()) } else { sync().map(|()| *last_began = began) };
        drop(last_began);
        let mut busy = self.busy.lock();
        drop(shared);
        if busy.get(folder).is_some_and(|shared| Arc::strong_count(shared) == 1) {
            busy.remove(folder);
        }
        synced
    }
}

/// Windows has no such call.
pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_call_returns_before_its_own_write_is_synced() {
        let (syncs, written, synced) =
            (FolderSyncs::default(), AtomicU64::new(0), AtomicU64::new(0));
        let sync = || {
            let covered = written.load(SeqCst);
            std::thread::yield_now();
            synced.store(covered, SeqCst);
            Ok(())
        };
        let write = || {
            let own = written.fetch_add(1, SeqCst) + 1;
            syncs.share("folder".as_ref(), sync).unwrap();
            assert!(synced.load(SeqCst) >= own);
        };
        std::thread::scope(|scope| {
            (0..8).for_each(|_| _ = scope.spawn(|| (0..50).for_each(|_| write())));
        });
        assert!(syncs.busy.lock().is_empty());
    }
}
