//! Each upload has a counter of its own. Whatever happens, it must end as 1, or as 0 if the upload
//! was deleted, and no download may ever show anything else.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use chrono::{TimeDelta, Utc};
use profmill_service::api::{PresignRequest, Sender, UploadQuery};
use profmill_service::store::Store;
use profmill_service::{Envelope, Error, Service, Settings, UploadId, sha256};

use crate::faults::{Careless, Fault, Faulty, InMemory};
use crate::storage::NewStore;
use crate::{A, B, download_from, raw, upload_to};

const SLOTS: usize = 24;

/// The first slot that a [`World`] has not used when it is made.
const FREE_SLOT: usize = 3;

#[derive(Clone, Copy, Debug)]
enum Job {
    /// An even slot is of builds A and B in one file, and an odd one of A, presigned. It may be a
    /// late retry.
    Upload(usize),
    /// Of slot 0.
    Delete,
    DeleteBuildB,
    Download,
    SweepInbox,
    SweepGarbage,
}

/// A store, and what its clients know.
#[derive(Clone)]
struct World {
    store: Arc<dyn Store>,
    clients: Arc<Mutex<Clients>>,
}

#[derive(Default)]
struct Clients {
    tried: BTreeSet<usize>,
    acknowledged: BTreeMap<usize, UploadId>,
    tried_to_delete: bool,
    deleted: bool,
    tried_to_delete_b: bool,
    /// What went wrong with a job that no fault touched, or with any download.
    complaints: Vec<String>,
}

fn run_of(build: &str, slot: usize) -> Vec<u8> {
    raw(build, &Vec::from_iter((0..SLOTS).map(|index| u64::from(index == slot))))
}

pub fn later() -> Instant {
    Instant::now() + Duration::from_secs(600)
}

fn labelled(build: Option<&str>) -> UploadQuery {
    let (build, label) = (build.map(|key| key.parse().unwrap()), vec!["a=b".parse().unwrap()]);
    UploadQuery { build, label, ..UploadQuery::default() }
}

fn unless_missing(deletion: profmill_service::Result<()>) -> Result<()> {
    match deletion {
        Err(Error::NotFound(_)) => Ok(()),
        other => Ok(other?),
    }
}

impl World {
    /// It has two stored uploads, and a good and a bad one in the inbox.
    fn new(store: Arc<dyn Store>) -> Result<Self> {
        let world = Self { store, clients: Arc::default() };
        let service = world.process(|_, _| None);
        service.open()?;
        (0..FREE_SLOT).try_for_each(|slot| world.work(&service, Job::Upload(slot)))?;
        world.presigned(&service, &run_of(A, 0)[..100], 100)?;
        world.clients.lock().unwrap().tried.clear();
        Ok(world)
    }

    fn presigned(&self, service: &Service, bytes: &[u8], size: usize) -> Result<UploadId> {
        let (sender, query) = (&Sender::default(), &labelled(Some(A)));
        let file = PresignRequest { size: size as u64, sha256: sha256(bytes), builds: Vec::new() };
        let leave = service.presign(Envelope { sender, idempotency_key: b"key", query }, &file)?;
        self.store.create(&leave.url, bytes.to_vec().into())?;
        Ok(leave.upload)
    }

    fn process(
        &self,
        hook: impl Fn(usize, bool) -> Option<Fault> + Send + Sync + 'static,
    ) -> Service {
        let settings = Settings { presign: true, readers: 1, log: drop, ..Settings::default() };
        Service::new(Arc::new(Faulty::new(self.store.clone(), hook)), settings)
    }

    fn work(&self, service: &Service, job: Job) -> Result<()> {
        let (clients, caller) = (|| self.clients.lock().unwrap(), &Sender::default());
        // By then every object is old enough for the sweeps, and all of the cache has expired.
        let much_later = Utc::now() + TimeDelta::days(31);
        match job {
            Job::Upload(slot) => {
                clients().tried.insert(slot);
                let id = if slot % 2 == 0 {
                    let body = [run_of(B, slot), run_of(A, slot)].concat();
                    upload_to(service, "key", &labelled(None), body)?.upload
                } else {
                    self.presigned(service, &run_of(A, slot), run_of(A, slot).len())?
                };
                clients().acknowledged.insert(slot, id);
            }
            Job::Delete => {
                clients().tried_to_delete = true;
                let id = clients().acknowledged[&0];
                unless_missing(service.delete_upload(caller, id))?;
                clients().deleted = true;
            }
            Job::DeleteBuildB => {
                clients().tried_to_delete_b = true;
                unless_missing(service.delete_build(
                    caller,
                    &B.parse().unwrap(),
                    &Default::default(),
                ))?;
            }
            Job::Download => {
                let (before, was_deleted) = {
                    let clients = clients();
                    (clients.acknowledged.clone(), clients.deleted)
                };
                let counts = download_from(service, A)?;
                let may_be_deleted = clients().tried_to_delete;
                let is_right = |(slot, &count): (usize, &u64)| match slot {
                    0 if was_deleted => count == 0,
                    _ if before.contains_key(&slot) && !(slot == 0 && may_be_deleted) => count == 1,
                    _ => count <= 1,
                };
                if !counts.iter().enumerate().all(is_right) {
                    clients()
                        .complaints
                        .push(format!("a download after {before:?} had {counts:?}"));
                }
            }
            Job::SweepInbox => drop(service.sweep_inbox(much_later, later())?),
            Job::SweepGarbage => service.sweep_garbage(much_later, later())?,
        }
        Ok(())
    }

    /// Runs jobs in a process that nothing goes wrong for.
    fn run(&self, jobs: &[Job]) {
        for &job in jobs {
            if let Err(error) = self.work(&self.process(|_, _| None), job) {
                self.clients.lock().unwrap().complaints.push(format!("{job:?}: {error:#}"));
            }
        }
    }

    /// Lets clients retry, and the sweeps run. Then all must be exact, and nothing left over.
    fn check(&self) -> Result<()> {
        let Clients { tried, tried_to_delete, tried_to_delete_b, .. } = &{
            let clients = self.clients.lock().unwrap();
            Clients {
                tried: clients.tried.clone(),
                acknowledged: BTreeMap::new(),
                complaints: Vec::new(),
                ..*clients
            }
        };
        self.run(&[Job::Download]);
        self.run(&Vec::from_iter(tried.iter().map(|&slot| Job::Upload(slot))));
        self.run(&Vec::from_iter(tried_to_delete.then_some(Job::Delete)));
        self.run(&Vec::from_iter(tried_to_delete_b.then_some(Job::DeleteBuildB)));
        self.run(&[Job::SweepInbox, Job::SweepGarbage]);
        let complaints = &self.clients.lock().unwrap().complaints;
        ensure!(complaints.is_empty(), "{complaints:#?}");

        let service = self.process(|_, _| None);
        let counts =
            |slot| (slot < FREE_SLOT || tried.contains(&slot)) && !(slot == 0 && *tried_to_delete);
        let of_a = Vec::from_iter((0..SLOTS).map(|slot| u64::from(counts(slot))));
        ensure!(download_from(&service, A)? == of_a, "build A is not exact");
        let of_b = |slot: usize| u64::from(slot.is_multiple_of(2) && !tried_to_delete_b);
        let of_both = Vec::from_iter(of_a.iter().enumerate().map(|(slot, n)| n * (1 + of_b(slot))));
        ensure!(download_from(&service, "a=b")? == of_both, "the label is not exact");
        let account =
            service.account(&Sender::default(), &A.parse().unwrap(), &Default::default())?.summary;
        let uploads = of_a.iter().sum();
        ensure!(
            (account.merged, account.pending, account.rejected) == (uploads, 0, 1),
            "{account:?}"
        );
        let left = [self.store.list_all("inbox")?, self.store.list_all("uploads")?];
        ensure!(left.each_ref().map(Vec::len) == [0, uploads as usize], "{left:?} is left");
        Ok(())
    }
}

/// Runs `job` once for each of its steps, in a new world, with `meddle` called before that step.
/// With `writes_only`, reads are no steps.
fn at_every_step(
    new_store: NewStore,
    job: Job,
    writes_only: bool,
    meddle: impl Fn(&World) -> Option<Fault> + Copy + Send + Sync + 'static,
) -> Result<()> {
    for chosen in 0.. {
        let world = World::new(new_store())?;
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

const DIRECT: Job = Job::Upload(4);
const PRESIGNED: Job = Job::Upload(5);

fn faults(new_store: NewStore, faults: &[Fault], jobs: &[Job]) -> Result<()> {
    for (&fault, &job) in faults.iter().flat_map(|fault| jobs.iter().map(move |job| (fault, job))) {
        at_every_step(new_store, job, true, move |_| Some(fault))
            .with_context(|| format!("{fault:?}"))?;
    }
    Ok(())
}

fn race(new_store: NewStore, job: Job, writes_only: bool, others: &'static [Job]) -> Result<()> {
    let meddle = move |world: &World| {
        world.run(others);
        None
    };
    at_every_step(new_store, job, writes_only, meddle).with_context(|| format!("beside {others:?}"))
}

fn in_memory() -> Arc<dyn Store> {
    Arc::new(InMemory::default())
}

/// A real store is slow, so it gets the jobs that lean on it most, and memory gets them all.
pub fn a_fault_at_any_step_is_harmless(new_store: NewStore) -> Result<()> {
    faults(new_store, &[Fault::Crash], &[DIRECT, Job::Download])
}

pub fn others_may_run_at_any_step(new_store: NewStore) -> Result<()> {
    race(new_store, DIRECT, true, &[Job::SweepGarbage, DIRECT])
}

#[test]
fn each_fault_at_each_write_of_each_job_is_harmless() -> Result<()> {
    let jobs = [DIRECT, PRESIGNED, Job::Download, Job::Delete, Job::DeleteBuildB];
    faults(&in_memory, &[Fault::Crash, Fault::LostReply, Fault::FalseRefusal], &jobs)
}

#[test]
fn each_job_may_run_at_each_step_of_another() -> Result<()> {
    let rivals: [&[Job]; 6] = [
        &[DIRECT],
        &[PRESIGNED],
        &[Job::Download],
        &[Job::Delete],
        &[Job::DeleteBuildB],
        &[Job::SweepGarbage],
    ];
    for job in [DIRECT, PRESIGNED, Job::Download, Job::Delete, Job::DeleteBuildB, Job::SweepGarbage]
    {
        // A rival between two reads matters only to a job that acts on both.
        let writes_only = !matches!(job, Job::Download | Job::SweepGarbage);
        if matches!(job, Job::SweepGarbage) {
            race(&in_memory, job, false, &[DIRECT, Job::DeleteBuildB])?;
            continue;
        }
        rivals.into_iter().try_for_each(|others| race(&in_memory, job, writes_only, others))?;
    }
    Ok(())
}

pub fn random_histories_are_exact(new_store: NewStore) -> Result<()> {
    fn random_job(random: &mut fastrand::Rng) -> Job {
        let upload = Job::Upload(random.usize(FREE_SLOT..SLOTS));
        let rare = random.choice([Job::Delete, Job::DeleteBuildB, Job::SweepInbox]).unwrap();
        random.choice([upload, upload, upload, Job::Download, Job::SweepGarbage, rare]).unwrap()
    }
    for seed in 0..3 {
        let (world, mut random) = (World::new(new_store())?, fastrand::Rng::with_seed(seed));
        for _ in 0..20 {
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
        }
        world.check().with_context(|| format!("seed {seed}"))?;
    }
    Ok(())
}

#[test]
fn the_suite_fails_without_conditional_writes() {
    let careless =
        || Arc::new(Careless { inner: in_memory(), prefix: "records/" }) as Arc<dyn Store>;
    let error = format!("{:#}", race(&careless, DIRECT, true, &[Job::SweepGarbage]).unwrap_err());
    assert!(error.contains("is missing from the store"), "{error}");
}

#[test]
fn a_presigned_upload_is_held_to_its_size_and_delays_no_other_build() -> Result<()> {
    let world = World::new(in_memory())?;
    let service = world.process(|_, _| None);
    world.presigned(&service, &run_of(A, 7), 1)?;
    download_from(&service, B)?;
    assert_eq!(world.store.list_all("inbox")?.len(), 3);

    assert_eq!(download_from(&service, A)?[7], 0);
    let account = service.account(&Sender::default(), &A.parse().unwrap(), &Default::default())?;
    assert!(account.rejections[1].reason.contains("not the size that was presigned"));
    // Only the bad upload of the declared size is kept, and only for a while.
    service.sweep_garbage(Utc::now() + TimeDelta::days(29), later())?;
    assert_eq!(world.store.list_all("rejected")?.len(), 1);
    world.run(&[Job::SweepGarbage, Job::Upload(7)]);
    assert!(world.store.list_all("rejected")?.is_empty());
    assert_eq!(download_from(&service, A)?[7], 1);
    Ok(())
}
