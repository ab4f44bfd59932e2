//! Each upload has a counter of its own, and whatever happens, each counter must end as 1.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use chrono::{TimeDelta, Utc};
use profmill_service::api::{DownloadQuery, UploadQuery};
use profmill_service::store::Store;
use profmill_service::{Download, Error, Pending, Selection, Service, Settings, keys};

use crate::faults::{Fault, Faulty, Safeguard, Without};
use crate::storage::{NewStore, folders};
use crate::{A, B, counters, raw};

const SLOTS: usize = 24;

/// The first slot that a [`World`] has not used when it is made.
const FREE_SLOT: usize = 4;

#[derive(Clone, Copy, Debug)]
enum Job {
    /// Of builds A and B in one file. It may be a late retry.
    Upload(usize),
    /// Delivers every event that there has been, old ones too.
    Fold,
    Download,
    SweepInbox,
    SweepGarbage,
}

/// A store, and what its clients know.
#[derive(Clone)]
struct World {
    store: Arc<dyn Store>,
    without: Option<Safeguard>,
    clients: Arc<Mutex<Clients>>,
}

#[derive(Default)]
struct Clients {
    tried: BTreeSet<usize>,
    acknowledged: BTreeSet<usize>,
    events: Vec<Pending>,
    /// What went wrong with a job that no fault touched, or with any download.
    complaints: Vec<String>,
}

fn run_of(build: &str, slot: usize) -> Vec<u8> {
    raw(build, &Vec::from_iter((0..SLOTS).map(|index| u64::from(index == slot))))
}

fn later() -> Instant {
    Instant::now() + Duration::from_secs(600)
}

impl World {
    /// Build A has two segments, which is the most, and a good, a bad and an unsorted upload.
    fn new(store: Arc<dyn Store>, without: Option<Safeguard>) -> Result<Self> {
        let world = Self { store, without, clients: Arc::default() };
        let service = world.process(|_, _| None);
        for slot in 0..2 {
            world.put(A, slot, run_of(A, slot))?;
            world.work(&service, Job::Fold)?;
        }
        world.put(A, 2, run_of(A, 2))?;
        world.put("unsorted", 3, run_of(A, 3))?;
        world.put(A, SLOTS, run_of(A, 0)[..100].to_vec())?;
        world.clients.lock().unwrap().acknowledged.extend(0..FREE_SLOT);
        Ok(world)
    }

    /// As a client does with a presigned URL.
    fn put(&self, build: &str, number: usize, bytes: Vec<u8>) -> Result<()> {
        let (key, size) = (format!("inbox/{build}/{number:030x}01"), bytes.len() as u64);
        let id = keys::parse_upload(&key).unwrap().1;
        self.clients.lock().unwrap().events.push(Pending { id, size });
        self.store.create(&key, bytes.into())
    }

    fn process(
        &self,
        hook: impl Fn(usize, bool) -> Option<Fault> + Send + Sync + 'static,
    ) -> Service {
        self.process_with(2, hook)
    }

    fn process_with(
        &self,
        max_segments: usize,
        hook: impl Fn(usize, bool) -> Option<Fault> + Send + Sync + 'static,
    ) -> Service {
        let mut store: Arc<dyn Store> = Arc::new(Faulty::new(self.store.clone(), hook));
        if let Some(safeguard) = self.without {
            store = Arc::new(Without { safeguard, inner: store, read_early: Mutex::default() });
        }
        Service::new(
            store,
            Settings { presign: true, readers: 1, max_segments, log: drop, ..Settings::default() },
        )
    }

    fn work(&self, service: &Service, job: Job) -> Result<()> {
        let clients = || self.clients.lock().unwrap();
        let soon = Utc::now() + TimeDelta::hours(1);
        match job {
            Job::Upload(slot) => {
                clients().tried.insert(slot);
                let body = [run_of(B, slot), run_of(A, slot)].concat();
                let receipt = service.upload(b"key", &UploadQuery::default(), body.into())?;
                clients().acknowledged.insert(slot);
                let events = self.store.list_all(&format!("inbox/{A}"))?.into_iter();
                let ids = events.filter_map(|entry| Some(keys::parse_upload(&entry.key)?.1));
                clients()
                    .events
                    .extend(ids.chain([receipt.upload]).map(|id| Pending { id, size: 1 }));
            }
            Job::Fold => {
                let events = clients().events.clone();
                ensure!(service.fold(&A.parse().unwrap(), events, later())?.is_empty());
            }
            Job::Download => {
                let before = clients().acknowledged.clone();
                let counts = download(service, A)?;
                if before.iter().any(|&slot| counts[slot] != 1) || counts.iter().any(|&n| n > 1) {
                    clients()
                        .complaints
                        .push(format!("a download after {before:?} had {counts:?}"));
                }
            }
            Job::SweepInbox => drop(service.sweep_inbox(soon, later())?),
            Job::SweepGarbage => service.sweep_garbage(soon)?,
        }
        Ok(())
    }

    /// Runs jobs in a process that nothing goes wrong for.
    fn run(&self, jobs: &[Job]) {
        for &job in jobs {
            // A download leaves the segments alone, so that a rival's stale manifest stays usable.
            let max_segments = if matches!(job, Job::Download) { 32 } else { 2 };
            if let Err(error) = self.work(&self.process_with(max_segments, |_, _| None), job) {
                self.clients.lock().unwrap().complaints.push(format!("{job:?}: {error:#}"));
            }
        }
    }

    /// Lets clients retry, and the sweeps run. Then all must be exact, and nothing left over.
    fn check(&self) -> Result<()> {
        let tried = self.clients.lock().unwrap().tried.clone();
        self.run(&Vec::from_iter(tried.iter().map(|&slot| Job::Upload(slot))));
        self.run(&[Job::Download, Job::SweepInbox, Job::SweepGarbage]);
        let complaints = &self.clients.lock().unwrap().complaints;
        ensure!(complaints.is_empty(), "{complaints:#?}");

        let service = self.process(|_, _| None);
        let ones =
            |first| Vec::from_iter((0..SLOTS).map(|n| u64::from(n < first || tried.contains(&n))));
        ensure!(download(&service, A)? == ones(FREE_SLOT), "build A is not exact");
        ensure!(tried.is_empty() || download(&service, B)? == ones(0), "build B is not exact");
        let account = service.account(&A.parse().unwrap())?.summary;
        let expected = ((FREE_SLOT + tried.len()) as u64, 0, 1);
        ensure!((account.merged, account.pending, account.rejected) == expected, "{account:?}");

        let manifests = [A, B].map(|build| self.store.get(&format!("manifests/{build}")));
        let listed = format!("{manifests:?}");
        for entry in self.store.list_all("")? {
            let is_garbage = entry.key.starts_with("inbox/")
                || entry.key.starts_with("segments/") && !listed.contains(&entry.key);
            ensure!(!is_garbage, "{} is left over", entry.key);
        }
        Ok(())
    }
}

fn download(service: &Service, build: &str) -> Result<Vec<u64>> {
    match service.download(&Selection::Build(build.parse().unwrap()), &DownloadQuery::default())?.0
    {
        Download::Bytes(bytes) => Ok(counters(&bytes)),
        Download::Elsewhere(_) => bail!("it is small"),
    }
}

/// Runs `job` once for each of its steps, in a new world, with `meddle` called before that step.
/// With `writes_only`, reads are no steps.
fn at_every_step(
    new_world: &dyn Fn() -> Result<World>,
    job: Job,
    writes_only: bool,
    meddle: impl Fn(&World) -> Option<Fault> + Copy + Send + Sync + 'static,
) -> Result<()> {
    for chosen in 0.. {
        let world = new_world()?;
        let (met, faulted) = (Arc::new(Mutex::new(0)), Arc::new(AtomicBool::new(false)));
        let (other, steps, was_faulted) = (world.clone(), met.clone(), faulted.clone());
        let service = world.process(move |_, writes| {
            let mut steps = steps.lock().unwrap();
            let counts = writes || !writes_only;
            *steps += usize::from(counts);
            let fault = if counts && *steps == chosen + 1 { meddle(&other) } else { None };
            fault.inspect(|_| was_faulted.store(true, SeqCst))
        });
        let result = world.work(&service, job).or_else(|error| match faulted.load(SeqCst) {
            true => Ok(()),
            false => Err(error),
        });
        result.and_then(|()| world.check()).with_context(|| format!("{job:?}, step {chosen}"))?;
        if *met.lock().unwrap() <= chosen {
            ensure!(chosen > 0, "{job:?} took no step");
            break;
        }
    }
    Ok(())
}

pub fn a_fault_at_any_step_is_harmless(new_store: NewStore) -> Result<()> {
    let new_world = || World::new(new_store(), None);
    for fault in [Fault::Crash, Fault::LostReply, Fault::FalseRefusal] {
        // A download sorts, compacts, folds and rejects on its way.
        for job in [Job::Upload(FREE_SLOT), Job::Download] {
            at_every_step(&new_world, job, fault != Fault::Crash, move |_| Some(fault))
                .with_context(|| format!("{fault:?}"))?;
        }
    }
    let with_garbage = || {
        let world = new_world()?;
        world.store.create(&format!("segments/{A}/unlisted"), run_of(A, 0).into())?;
        Ok(world)
    };
    at_every_step(&with_garbage, Job::SweepGarbage, false, |_| Some(Fault::Crash))
}

pub fn others_may_run_at_any_step(new_store: NewStore) -> Result<()> {
    races(new_store, None)
}

fn races(new_store: NewStore, without: Option<Safeguard>) -> Result<()> {
    // A sweep harms a fold only between two of its writes.
    const RACES: [(Job, bool, &[Job]); 3] = [
        (Job::Download, false, &[Job::Download]),
        (Job::Fold, true, &[Job::SweepGarbage]),
        (Job::Download, false, &[Job::Upload(FREE_SLOT), Job::Fold]),
    ];
    RACES.into_iter().try_for_each(|(job, writes_only, others)| {
        let meddle = move |world: &World| {
            world.run(others);
            None
        };
        at_every_step(&|| World::new(new_store(), without), job, writes_only, meddle)
            .with_context(|| format!("beside {others:?}"))
    })
}

pub fn random_histories_are_exact(new_store: NewStore) -> Result<()> {
    fn random_job(random: &mut fastrand::Rng) -> Job {
        let upload = Job::Upload(random.usize(FREE_SLOT..SLOTS));
        let jobs = [upload, upload, Job::Fold, Job::Download, Job::SweepInbox, Job::SweepGarbage];
        random.choice(jobs).unwrap()
    }
    for seed in 0..4 {
        let (world, mut random) = (World::new(new_store(), None)?, fastrand::Rng::with_seed(seed));
        for _ in 0..25 {
            let (other, dice) = (world.clone(), Mutex::new(random.fork()));
            let service = world.process(move |_, _| {
                let dice = &mut *dice.lock().unwrap();
                if dice.u8(..20) == 0 {
                    other.run(&[random_job(dice)]);
                }
                [Fault::Crash, Fault::LostReply, Fault::FalseRefusal].get(dice.usize(..60)).copied()
            });
            // Its failure is no complaint: its client tries again.
            let _ = world.work(&service, random_job(&mut random));
            world.clients.lock().unwrap().events.retain(|_| random.u8(..4) > 0);
        }
        world.check().with_context(|| format!("seed {seed}"))?;
    }
    Ok(())
}

#[test]
fn the_suite_fails_without_any_one_safeguard() {
    use Safeguard::*;
    for safeguard in [ConditionalCommit, SeenUploads, Epoch, ListingBeforeManifest] {
        let error = format!("{:#}", races(&folders(), Some(safeguard)).unwrap_err());
        let symptoms = ["a download after", "is missing from the store"];
        assert!(symptoms.iter().any(|text| error.contains(text)), "without {safeguard:?}: {error}");
    }
}

#[test]
fn an_upload_that_kills_its_worker_is_set_aside() -> Result<()> {
    let new_store = folders();
    let world = World::new(new_store(), None)?;
    world.run(&[Job::Download]);
    world.put(A, 8, run_of(A, 8))?;
    world.put(A, 9, run_of(A, 9))?;
    let deadly = format!("inbox/{A}/{:030x}01", 8);
    let sweep = || {
        let store = Faulty::dying_on(world.store.clone(), deadly.clone());
        Service::new(Arc::new(store), Settings { log: drop, ..Settings::default() })
            .sweep_inbox(Utc::now(), later())
    };
    assert_eq!((0..10).position(|_| sweep().is_ok()), Some(4));
    let service = world.process(|_, _| None);
    assert_eq!(download(&service, A)?[8..10], [0, 1]);
    assert!(service.account(&A.parse().unwrap())?.rejections[1].reason.contains("died"));
    assert_eq!(world.store.get(&deadly.replace("inbox", "rejected"))?.unwrap(), run_of(A, 8));
    assert!(world.store.list_all("attempts")?.is_empty());
    Ok(())
}

#[test]
fn a_fold_under_way_does_not_bring_back_a_deleted_build() -> Result<()> {
    let new_store = folders();
    for step in 0..30 {
        let world = World::new(new_store(), None)?;
        world.store.delete(&[format!("inbox/unsorted/{:030x}01", 3)])?;
        let delete = |world: &World| world.process(|_, _| None).delete(&A.parse().unwrap());
        let (other, deleted) = (world.clone(), Arc::new(AtomicBool::new(false)));
        let was_deleted = deleted.clone();
        let service = world.process(move |now, _| {
            was_deleted.fetch_or(now == step && delete(&other).is_ok(), SeqCst);
            None
        });
        world.work(&service, Job::Fold)?;
        if deleted.load(SeqCst) {
            let account = service.account(&A.parse().unwrap());
            assert!(matches!(account, Err(Error::NotFound(_))), "step {step}: {account:?}");
            assert!(world.store.list_all("segments")?.is_empty(), "step {step}");
        }
    }
    Ok(())
}

#[test]
fn a_download_that_runs_out_of_time_says_so_and_is_not_held_up_by_later_uploads() -> Result<()> {
    let new_store = folders();
    let world = World::new(new_store(), None)?;
    let hurried = Service::new(
        world.store.clone(),
        Settings { patience: Duration::ZERO, ..Settings::default() },
    );
    let ask = |query| hurried.download(&Selection::Build(A.parse().unwrap()), &query);
    let merged = |query| ask(query).map(|(_, contents)| contents.merged);
    assert!(matches!(merged(Default::default()), Err(Error::NotReady { before: Some(_), .. })));
    assert_eq!(merged(DownloadQuery { stale: true, ..Default::default() })?, 2);
    let before = Some(Utc::now() - TimeDelta::hours(1));
    assert_eq!(merged(DownloadQuery { before, ..Default::default() })?, 2);
    Ok(())
}

#[test]
fn a_full_build_refuses_uploads() -> Result<()> {
    let new_store = folders();
    let service = Service::new(new_store(), Settings { max_uploads: 3, ..Settings::default() });
    let upload = |slot| service.upload(b"key", &UploadQuery::default(), run_of(A, slot).into());
    (0..3).try_for_each(|slot| upload(slot).map(drop))?;
    download(&service, A)?;
    assert!(matches!(upload(3), Err(Error::Conflict(reason)) if reason.contains("3 uploads")));
    Ok(())
}
