//! Runs the shell functions of `programs/hip/rig.sh`, and reads the device profiles that result.

use std::collections::BTreeMap;
use std::fs;

use profmill_analyzer::Profile;
use profmill_tests::{Outcome, Sandbox};

use crate::program::source;
use crate::tools;

pub const GFX90A: &str = "gfx90a:sramecc+:xnack-";

/// A function's counters and uniform counters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counted {
    pub hash: u64,
    pub counters: Vec<u64>,
    pub uniform: Vec<u64>,
}

/// By the function's name, without its file's.
pub type Functions = BTreeMap<String, Counted>;

/// Has two gfx90a devices and a gfx1100. Programs write `out/p`.
pub struct Rig(pub Sandbox);

impl Rig {
    pub fn new(build: &str) -> Self {
        let rig = Self(Sandbox::default());
        // Builds the runtime.
        tools::flags(&["hip"]);
        rig.sh(build);
        rig
    }

    /// Runs `script`, which must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Outcome {
        let functions = source("hip/rig.sh");
        self.0.run(&format!(
            ". {functions:?}\nexport GPUS={GFX90A},{GFX90A},gfx1100 LLVM_PROFILE_FILE=out/p\n{script}"
        ))
    }

    /// Empties `out` and runs `script`, which must print nothing on stderr. Returns its stdout.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let outcome = self.sh(&format!("rm -rf out\n{script}"));
        assert_eq!(outcome.stderr, "", "{script}");
        outcome.stdout
    }

    /// The names in `out`, in order.
    pub fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path("out")).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn profile(&self, name: &str) -> Profile {
        let file = self.0.profile(&format!("out/{name}"));
        assert_eq!(file.version, 11);
        file.profile
    }

    /// The sum of the files in `out` whose names start with `prefix`.
    pub fn functions(&self, prefix: &str) -> Functions {
        let mut sums = Functions::new();
        let files = self.files().into_iter().filter(|name| name.starts_with(prefix));
        for function in files.flat_map(|name| self.profile(&name).functions) {
            let name = function.name.to_text().rsplit(';').next().unwrap().to_owned();
            let sum = sums.entry(name).or_default();
            sum.hash = function.hash;
            add(&mut sum.counters, function.counters);
            let uniform = function.extras.unwrap_or_default().uniform;
            add(&mut sum.uniform, uniform.iter().map(|it| it.whole_wave).collect());
        }
        sums
    }

    /// How many blocks the device files say that `function` ran in, or `None` if they lack it.
    pub fn blocks(&self, function: &str) -> Option<u64> {
        self.functions("gfx").get(function).map(|counted| counted.counters[0])
    }

    /// Runs `script` with `$P` as LLVM's program and then as ours, and looks at what each left.
    #[track_caller]
    pub fn both<T>(&self, script: &str, look: impl Fn(&Self) -> T) -> [T; 2] {
        // LLVM's copies a loaded module's whole sections, which HIP's source refuses.
        self.sh(&format!("rm -rf out; P='env LAX=1 ./llvm'\n{script}"));
        let llvm = look(self);
        self.run(&format!("P=./ours\n{script}"));
        [llvm, look(self)]
    }
}

fn add(sum: &mut Vec<u64>, more: Vec<u64>) {
    sum.resize(more.len(), 0);
    sum.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}
