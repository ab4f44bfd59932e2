//! The cases for the merge service. Everything runs on this machine, over loopback.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use profmill_tests::servers::{self, Server, aws_variables, function_url_event, http};
use serde_json::Value;
use xshell::cmd;

use super::merging::{llvm_merge, same_profile};
use super::programs::{self, BZIP2, COVERAGE, HARFBUZZ, LARGE_UNTUNED, LUA, UNTUNED};
use super::race::{Bench, Case, peak_bytes};
use super::table::{Figure, Row};

const UPLOADS: usize = 10_000;
const CLIENTS: usize = 32;
const ROUNDS: usize = 3;
const STORE: &str = "service-store";
const TOKEN: &str = "bench-0123456789abcdef";

/// Takes the case's name.
type Measure = fn(&Bench, &str) -> Result<()>;

pub fn run(bench: &Bench) -> Result<()> {
    round_trip(bench, ("200 coverage runs of wasm-tools", COVERAGE), Some(10.0))?;
    for runs in UNTUNED.into_iter().chain(LARGE_UNTUNED) {
        // In so small a job, the disk's syncs take the time.
        round_trip(bench, runs, (runs.1 != BZIP2).then_some(2.0))?;
    }
    let cases: [(&str, Measure); 5] = [
        ("service: 10,000 uploads of Lua runs from 32 clients", load),
        ("service: add up 200 stored coverage runs of wasm-tools, in a folder", add_in_folder),
        ("service: add up 200 stored coverage runs of wasm-tools, on MinIO", |bench, name| {
            add_on_minio(bench, name, COVERAGE, 10.0)
        }),
        ("service: add up 200 stored coverage runs of HarfBuzz, on MinIO", |bench, name| {
            add_on_minio(bench, name, HARFBUZZ, 2.0)
        }),
        ("service: start the Lambda", start),
    ];
    cases
        .into_iter()
        .filter(|case| bench.wants(case.0))
        .try_for_each(|(name, measure)| measure(bench, name))
}

fn serve(bench: &Bench) -> Server {
    let mut command = Command::new(&bench.profmill);
    command.args(["serve", "--store", STORE]).current_dir(bench.shell.current_dir());
    Server::profmill(command.env_clear())
}

pub fn serve_anew(bench: &Bench) -> Result<Server> {
    bench.shell.remove_path(STORE)?;
    Ok(serve(bench))
}

/// Each round has a build and a journal of its own, so that none profits from the one before.
fn round_trip(bench: &Bench, (runs, set): (&str, &str), target: Option<f64>) -> Result<()> {
    let name = &format!("service: upload and download {runs}");
    if !bench.wants(name) {
        return Ok(());
    }
    programs::prepare(bench.shell, set)?;
    bench.shell.remove_path("journal")?;
    let server = serve_anew(bench)?;
    let (profmill, url) = (bench.profmill.display(), &server.url);
    let script = format!(
        "export PROFMILL_URL={url}
         '{profmill}' upload --journal journal/$$ --build round$$ {set}
         exec '{profmill}' download round$$ --llvm 22 -o ours.out"
    );
    bench.shell.write_file("round-trip.sh", script)?;
    let (ours, peers) = ("sh -e round-trip.sh".into(), vec![llvm_merge(set)]);
    bench.race(&Case { name, target, ours, peers, inputs: &[set] }, same_profile)
}

fn load(bench: &Bench, name: &str) -> Result<()> {
    let (shell, profmill) = (bench.shell, &bench.profmill);
    programs::prepare(shell, LUA)?;
    let runs = shell.read_dir(LUA)?;
    let server = serve_anew(bench)?;
    let (url, next) = (&server.url, AtomicUsize::new(0));
    let client = || -> Result<Vec<Duration>> {
        let agent = http();
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let upload = |number: usize| {
            let (body, start) = (fs::read(&runs[number % runs.len()])?, Instant::now());
            let request = agent.post(format!("{url}/v1/uploads?label=case=load"));
            let mut response = request.header("Idempotency-Key", number).send(&body)?;
            let answer = response.body_mut().read_to_string()?;
            ensure!(response.status() == 200, "{answer}");
            Ok(start.elapsed())
        };
        numbers.take_while(|&number| number < UPLOADS).map(upload).collect()
    };
    let start = Instant::now();
    let latencies: Result<Vec<_>> = thread::scope(|scope| {
        let clients = Vec::from_iter((0..CLIENTS).map(|_| scope.spawn(client)));
        clients.into_iter().map(|client| client.join().expect("no panic")).collect()
    });
    let rate = UPLOADS as f64 / start.elapsed().as_secs_f64();
    let mut latencies = latencies?.concat();
    latencies.sort();

    let (weight, expected) = ((UPLOADS / runs.len()).to_string(), UPLOADS.to_string());
    cmd!(shell, "{profmill} merge -q --weighted-input {weight},{LUA} -o peer.out").read()?;
    let download = cmd!(shell, "{profmill} download -q --url {url} --label case=load -o ours.out");
    download.args(["--wait", "0", "--expect-uploads", &expected]).read()?;
    let result = same_profile(shell)?;
    let rate = Figure::new(rate, "a second").with_peak(peak_bytes(server.id())?);
    bench.add(Row::alone(name, rate).note(result))?;
    [("the median wait", 50), ("the 99th percentile", 99)].into_iter().try_for_each(
        |(wait, percent)| {
            bench.add(Row::alone(&format!("{name}, {wait}"), latencies[UPLOADS * percent / 100]))
        },
    )
}

/// Leaves a store in which each of `builds` has `runs` as uploads, and nothing is added up yet.
fn fill_store(bench: &Bench, builds: &[String], runs: &[&PathBuf]) -> Result<()> {
    let (server, agent) = (serve_anew(bench)?, http());
    for build in builds {
        for (number, run) in runs.iter().enumerate() {
            let request = agent.post(format!("{}/v1/uploads?build={build}", server.url));
            let response = request.header("Idempotency-Key", number).send(&fs::read(run)?)?;
            ensure!(response.status() == 200, "an upload got {}", response.status());
        }
    }
    drop(server);
    Ok(bench.shell.remove_path(format!("{STORE}/cache"))?)
}

/// The time of a first download, from a server that has done nothing ahead of it.
fn add_in_folder(bench: &Bench, name: &str) -> Result<()> {
    programs::prepare(bench.shell, COVERAGE)?;
    let runs = bench.shell.read_dir(COVERAGE)?;
    let fill =
        |files| fill_store(bench, &["batch".into()], &Vec::from_iter(runs.iter().take(files)));
    let download = || -> Result<(Duration, u64)> {
        bench.shell.remove_path(format!("{STORE}/cache"))?;
        let (server, start) = (serve(bench), Instant::now());
        let profile = http().get(format!("{}/v1/builds/batch/profile", server.url)).call()?;
        let mut file = fs::File::create(bench.shell.current_dir().join("ours.out"))?;
        std::io::copy(&mut profile.into_body().into_reader(), &mut file)?;
        Ok((start.elapsed(), peak_bytes(server.id())?))
    };
    let (_, fewer) = fill(20).and_then(|()| download())?;
    let (time, memory) = fill(runs.len()).and_then(|()| best(download))?;
    let row = beside_llvm(bench, name, Figure::from(time).with_peak(memory), COVERAGE)?;
    bench.add(row.target(10.0).note(format!("{} MB for 20 files", fewer / 1_000_000)))
}

/// Likewise from the API function under AWS's emulator. MinIO shares the cores, as S3 would not.
fn add_on_minio(bench: &Bench, name: &str, set: &str, target: f64) -> Result<()> {
    programs::prepare(bench.shell, set)?;
    let builds = Vec::from_iter((0..ROUNDS).map(|round| format!("batch{round}")));
    fill_store(bench, &builds, &Vec::from_iter(&bench.shell.read_dir(set)?))?;
    let (minio, folder) = (Server::minio(), bench.shell.current_dir().join(STORE));
    for key in
        cmd!(bench.shell, "find {folder} -type f -not -name lock -printf %P\\n").read()?.lines()
    {
        servers::put_object(&minio, key, &folder.join(key));
    }
    let (api, bearer) =
        (Server::lambda(&bootstrap(bench)?, &variables(&minio.url)), format!("Bearer {TOKEN}"));
    let get = |path: &str| {
        let headers =
            [("authorization", &*bearer), ("host", "localhost"), ("accept-encoding", "gzip")];
        let answer = invoke(&api, &function_url_event("GET", path, headers.into_iter(), ""))?;
        ensure!(answer["statusCode"] == 200 || answer["statusCode"] == 307, "{answer}");
        Ok(())
    };
    get("/v1/service")?;
    let mut rounds = builds.iter();
    let (time, minio_cpu) = best(|| {
        let (cpu_before, start) = (cpu_time(minio.id())?, Instant::now());
        get(&format!("/v1/builds/{}/profile", rounds.next().context("too few builds")?))?;
        Ok((start.elapsed(), cpu_time(minio.id())? - cpu_before))
    })?;
    let ours = Figure::from(time).with_peak(peak_bytes(only_child(api.id())?)?);

    // This gets what the function has left in the cache.
    let mut serve = Command::new(&bench.profmill);
    serve.args(["serve", "--store", servers::STORE]).env_clear();
    let server = Server::profmill(serve.envs(aws_variables(&minio.url)));
    let (profmill, url) = (&bench.profmill, &server.url);
    cmd!(bench.shell, "{profmill} download -q --url {url} batch0 -o ours.out").read()?;
    let note = format!("MinIO took {} of CPU", Figure::from(minio_cpu));
    bench.add(beside_llvm(bench, name, ours, set)?.target(target).note(note))
}

/// Times llvm-profdata's merge of `set`, and compares it with `ours.out`.
fn beside_llvm(bench: &Bench, name: &str, ours: Figure, set: &str) -> Result<Row> {
    let peer = best(|| Ok(bench.measure(&llvm_merge(set))?.time))?;
    same_profile(bench.shell)?;
    Ok(Row::beside(name, peer, ours))
}

/// Lambda takes a function as ready when it asks for its first event.
fn start(bench: &Bench, name: &str) -> Result<()> {
    let (bootstrap, minio) = (bootstrap(bench)?, Server::minio());
    let variables = variables(&minio.url);
    let ready = best(|| {
        let lambda = TcpListener::bind("127.0.0.1:0")?;
        let mut command = Command::new(&bootstrap);
        command.env_clear().envs(variables.clone()).stderr(Stdio::null());
        command.env("AWS_LAMBDA_RUNTIME_API", lambda.local_addr()?.to_string());
        for setting in ["NAME", "VERSION", "MEMORY_SIZE"] {
            command.env(format!("AWS_LAMBDA_FUNCTION_{setting}"), "1024");
        }
        let (start, mut function) = (Instant::now(), command.spawn()?);
        let time = lambda.accept().map(|_| start.elapsed());
        function.kill()?;
        function.wait()?;
        Ok(time?)
    })?;
    let first_answer = best(|| {
        let (api, bearer) = (Server::lambda(&bootstrap, &variables), format!("Bearer {TOKEN}"));
        let headers = [("authorization", &*bearer), ("host", "localhost")].into_iter();
        let start = Instant::now();
        let answer = invoke(&api, &function_url_event("GET", "/v1/builds", headers, ""))?;
        ensure!(answer["statusCode"] == 200, "{answer}");
        Ok(start.elapsed())
    })?;
    bench.add(Row::alone(name, ready).target(100.0))?;
    bench.add(Row::alone(&format!("{name}, to its first answer from the store"), first_answer))
}

fn bootstrap(bench: &Bench) -> Result<PathBuf> {
    crate::service::prepare(bench.shell)?;
    cmd!(bench.shell, "cargo build --release --locked --package profmill-lambda").run()?;
    Ok(bench.profmill.with_file_name("bootstrap"))
}

fn variables(endpoint: &str) -> Vec<(&str, &str)> {
    let own = [
        ("PROFMILL_ROLE", "api"),
        ("PROFMILL_STORE", servers::STORE),
        ("PROFMILL_READ_TOKEN", TOKEN),
    ];
    aws_variables(endpoint).into_iter().chain(own).collect()
}

fn invoke(function: &Server, event: &Value) -> Result<Value> {
    let mut response = http().post(&function.url).send(event.to_string())?;
    Ok(serde_json::from_str(&response.body_mut().read_to_string()?)?)
}

fn best<T: Ord>(round: impl FnMut() -> Result<T>) -> Result<T> {
    let costs: Result<Vec<T>> = std::iter::repeat_with(round).take(ROUNDS).collect();
    costs?.into_iter().min().context("nothing ran")
}

fn cpu_time(process: u32) -> Result<Duration> {
    let running = |line: String| Ok(line.split(' ').next().unwrap_or_default().parse::<u64>()?);
    Ok(Duration::from_nanos(of_each_thread(process, "schedstat")?.map(running).sum::<Result<_>>()?))
}

fn only_child(process: u32) -> Result<u32> {
    Ok(of_each_thread(process, "children")?.collect::<String>().trim().parse()?)
}

fn of_each_thread(process: u32, file: &str) -> Result<impl Iterator<Item = String>> {
    let threads = fs::read_dir(format!("/proc/{process}/task"))?;
    Ok(threads.flatten().flat_map(move |thread| fs::read_to_string(thread.path().join(file))))
}
