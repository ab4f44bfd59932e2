//! The cases for the runtime: the same objects, linked against ours and against compiler-rt 22.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::programs::{self, UNTUNED};
use super::race::{Bench, median};
use super::table::Row;

const FUNCTIONS: usize = 100_000;
const TIME_PER_CASE: Duration = Duration::from_secs(4);
const FRONT_END: &str = "-fprofile-instr-generate";

/// Each case's name, its program and that program's arguments, its file name, and its target.
const EXITS: [(&str, &str, &str, &str, Option<f64>); 12] = [
    ("`%m` exit, 100,000 functions, 20 run", "large", "", "%m", Some(2.0)),
    ("`%m` exit, 100,000 functions, all run", "large", "all", "%m", None),
    ("plain exit, 100,000 functions", "large", "", "plain", Some(1.0)),
    ("`%m` exit, 100,000 IR functions with value sites, 20 run", "large-ir", "", "%m", Some(2.0)),
    (
        "`%m` exit, 100,000 IR functions with value sites, all run",
        "large-ir",
        "all",
        "%m",
        Some(1.5),
    ),
    ("plain exit, 100,000 IR functions with value sites", "large-ir", "", "plain", Some(1.0)),
    // In these the kernel takes most of the time, so they have no target.
    ("`%m` exit, small program", "small", "", "%m", None),
    ("plain exit, small program", "small", "", "plain", None),
    ("`%m` exit, SQLite", "../build/sqlite", "", "%m", None),
    ("plain exit, SQLite", "../build/sqlite", "", "plain", None),
    ("`%m` exit, bzip2", "../build/bzip2", "", "%m", None),
    ("plain exit, bzip2", "../build/bzip2", "", "plain", None),
];

pub fn run(bench: &Bench) -> Result<()> {
    if !bench.wants("runtime") {
        return Ok(());
    }
    let (shell, profmill) = (bench.shell, &bench.profmill);
    let root = shell.push_dir(profmill_tests::root());
    crate::tools::debian(shell, &["lld-22"])?;
    crate::runtime::build_for_linux(shell)?;
    drop(root);
    UNTUNED.into_iter().try_for_each(|(_, set)| programs::prepare(shell, set))?;
    let _inside = shell.push_dir(shell.create_dir("runtime")?);
    let linker = Linker { shell, ours: cmd!(shell, "{profmill} flags clang").read()? };
    compile(shell)?;

    for (name, program, arguments, file, target) in EXITS {
        let [bare, peer, ours, floor] =
            time_exits(shell, &linker.link(program, &[])?, arguments, file)?;
        let mut note = format!("whole process: {peer:.0} and {ours:.0} µs, {:.1}x", peer / ours);
        if file == "%m" {
            write!(note, "; floor: {:.0} µs", floor - bare)?;
        }
        let row = Row::of_unit(&format!("runtime: {name}"), [peer - bare, ours - bare], "µs");
        bench.add(row.target(target).note(note))?;
    }
    let [_, peer, ours, _] = linker.link("values", &[])?;
    for values in ["1", "4", "16", "64"] {
        let mut samples = [const { Vec::new() }; 2];
        for _ in 0..51 {
            for (program, samples) in [&peer, &ours].into_iter().zip(&mut samples) {
                let time = cmd!(shell, "{program} {values}")
                    .env("LLVM_PROFILE_FILE", "/dev/null")
                    .read()?;
                samples.push(time.parse()?);
            }
        }
        let name = format!("runtime: profiled indirect call, targets: {values}");
        bench.add(Row::of_unit(&name, samples.map(median), "ns").target(1.0))?;
    }
    for (name, flag) in [("GNU ld", "-fuse-ld=bfd"), ("lld", "-fuse-ld=lld-22")] {
        let size =
            |program: PathBuf| program.metadata().map_or(0.0, |file| file.len() as f64 / 1e3);
        let [bare, peer, ours, _] = linker.link("small", &[flag, "-s"])?.map(size);
        let name = format!("runtime: added size, stripped, {name}");
        bench.add(Row::of_unit(&name, [peer - bare, ours - bare], "kB").target(1.0))?;
    }
    Ok(())
}

fn compile(shell: &Shell) -> Result<()> {
    let sources = profmill_tests::root().join("xtask/bench");
    cmd!(shell, "clang-22 -c {FRONT_END} {sources}/small.c").run()?;
    cmd!(shell, "clang-22 -c -O2 -fprofile-generate {sources}/values.c").run()?;
    cmd!(shell, "clang-22 -c -O2 {sources}/no_runtime.c {sources}/floor.c").run()?;
    if !shell.path_exists("large-ir.o") {
        let define = |n| format!("void f{n}(int x) {{ if (x > 1) sum++; if (x < 3) COPY(x); }}\n");
        let calls =
            |step| (0..FUNCTIONS).step_by(step).map(|n| format!("f{n}(x);\n")).collect::<String>();
        let (functions, few, all): (String, _, _) =
            ((0..FUNCTIONS).map(define).collect(), calls(5000), calls(1));
        let main =
            format!("int main(int x, char **words) {{ if (x == 1) {{ {few} }} else {{ {all} }} }}");
        let start = "int sum, to, from;\n#define COPY(size) __builtin_memcpy(&to, &from, size)\n";
        shell.write_file("large.c", format!("{start}{functions}{main}\n"))?;
        cmd!(shell, "clang-22 -c {FRONT_END} large.c").run()?;
        cmd!(shell, "clang-22 -c -fprofile-generate large.c -o large-ir.o").run()?;
    }
    Ok(())
}

struct Linker<'a> {
    shell: &'a Shell,
    ours: String,
}

impl Linker<'_> {
    /// Links an object with no runtime, with compiler-rt, with ours and with `floor.c`.
    fn link(&self, name: &str, flags: &[&str]) -> Result<[PathBuf; 4]> {
        let (bare, floor) = ("-noprofilelib no_runtime.o", "-noprofilelib no_runtime.o floor.o");
        let programs =
            ["bare", "peer", "ours", "floor"].map(|side| self.shell.current_dir().join(side));
        for (program, runtime) in programs.iter().zip([bare, "", &self.ours, floor]) {
            let runtime = runtime.split_whitespace();
            cmd!(
                self.shell,
                "clang-22 -fuse-ld=lld-22 {FRONT_END} {flags...} {name}.o {runtime...} -o {program}"
            )
            .quiet()
            .run()?;
        }
        Ok(programs)
    }
}

/// The median microseconds of each program, run in turn. Checks that both runtimes wrote the same.
fn time_exits(
    shell: &Shell,
    programs: &[PathBuf; 4],
    arguments: &str,
    file: &str,
) -> Result<[f64; 4]> {
    for program in programs {
        shell.remove_path(program.with_extension("out"))?;
        shell.create_dir(program.with_extension("out"))?;
    }
    cmd!(shell, "sync --file-system .").quiet().run()?;
    let mut samples = [const { Vec::new() }; 4];
    let start = Instant::now();
    while start.elapsed() < TIME_PER_CASE {
        for (program, samples) in programs.iter().zip(&mut samples) {
            let mut command = Command::new(program);
            command
                .args(arguments.split_whitespace())
                .env("LLVM_PROFILE_FILE", program.with_extension("out").join(file));
            // Merges into a pool take two forms by turns, so a sample has one of each.
            let start = Instant::now();
            ensure!(
                command.status()?.success() && command.status()?.success(),
                "{command:?} failed"
            );
            samples.push(start.elapsed().as_secs_f64() * 1e6 / 2.0);
        }
    }
    let [peer, ours] = ["peer.out", "ours.out"]
        .map(|out| cmd!(shell, "llvm-profdata-22 merge --text {out} -o -").read());
    ensure!(peer? == ours?, "peer.out and ours.out differ");
    Ok(samples.map(median))
}
