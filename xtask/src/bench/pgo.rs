//! What a merged profile gains the program that it is for.

use anyhow::Result;
use xshell::cmd;

use super::programs::{self, LUA};
use super::race::{Bench, Case};

pub fn run(bench: &mut Bench) -> Result<()> {
    let name = "job: Lua with PGO, beside Lua without";
    if !bench.wants(name) {
        return Ok(());
    }
    let (shell, profmill) = (bench.shell, &bench.profmill);
    programs::prepare(shell, LUA)?;
    cmd!(shell, "{profmill} merge -q {LUA} -o lua.profdata").quiet().run()?;
    let (folder, files) = &programs::lua_sources(shell)?;
    let scripts = profmill_tests::root().join("xtask/bench");
    for (program, profile) in [("plain", None), ("tuned", Some("-fprofile-use=lua.profdata"))] {
        let clang = cmd!(shell, "clang-22 -O2 -Werror=backend-plugin {profile...} -I {folder}");
        let sources = clang.arg(scripts.join("lua_main.c")).args(files);
        sources
            .args(["-lm", "-o", &format!("build/lua-{program}")])
            .quiet()
            .ignore_stderr()
            .run()?;
    }
    // The profile is of lower seeds.
    shell.write_file(
        "unseen.lua",
        "local work = loadfile((...)) for seed = 5001, 6000 do work(seed) end",
    )?;
    let run =
        |program| format!("build/lua-{program} unseen.lua {}/workload.lua", scripts.display());
    let case =
        Case { name, target: None, ours: run("tuned"), peers: vec![run("plain")], inputs: &[] };
    bench.race(&case, |_| Ok("no function mismatched"))
}
