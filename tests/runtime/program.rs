//! Builds and runs the programs in `programs/`.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use profmill_tests::{Sandbox, root};

use crate::counts::Counts;
use crate::tools;

pub const FRONT_END: &str = "-fprofile-instr-generate";
pub const IR: &str = "-fprofile-generate";

const MINGW: &str = "x86_64-w64-mingw32";

pub fn source(name: &str) -> PathBuf {
    root().join("tests/runtime/programs").join(name)
}

/// Runs a command that must succeed and print nothing on stderr, and returns its stdout.
pub fn succeed(command: &mut Command) -> String {
    let (stdout, stderr) = succeed_with_messages(command);
    assert_eq!(stderr, "", "{command:?}");
    stdout
}

fn succeed_with_messages(command: &mut Command) -> (String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|text| String::from_utf8_lossy(&text).into_owned());
    assert!(status.success(), "{command:?}: {status}\n{stderr}");
    (stdout, stderr)
}

/// Runs a command that must succeed in spite of one line from the runtime, and returns that line.
pub fn complaint(command: &mut Command) -> String {
    let (_, stderr) = succeed_with_messages(command);
    assert!(stderr.starts_with("profmill: ") && stderr.lines().count() == 1, "{stderr:?}");
    stderr
}

/// Starts the driver, and waits until it reaches `pause`.
pub fn paused(command: &mut Command) -> Child {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    child
}

pub fn wait_until(holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A folder to build and run in, with one compiler. Profiles go in its `out`.
pub struct Project {
    folder: Sandbox,
    pub llvm: u32,
    /// Passed to every compilation and link.
    flags: Vec<String>,
    pub windows: bool,
}

impl Project {
    pub fn new(llvm: u32, flags: &[&str]) -> Self {
        let folder = Sandbox::default();
        let flags = flags.iter().map(|flag| flag.to_string()).collect();
        Self { folder, llvm, flags, windows: false }
    }

    pub fn for_windows(flags: &[&str]) -> Self {
        let flags = [flags, &["-target", MINGW]].concat();
        Self { windows: true, ..Self::new(22, &flags) }
    }

    /// Builds `driver.c` as `driver`.
    pub fn with_driver(self) -> Self {
        self.link("driver", &[self.compile("driver.c")]);
        self
    }

    /// The same, with `faults.c`.
    pub fn with_faulty_driver(self) -> Self {
        let plain = Self::new(self.llvm, &[]);
        self.link("driver", &[self.compile("driver.c"), plain.compile("faults.c")]);
        self
    }

    /// Builds `library.c` as the shared library `library`.
    pub fn with_library(self) -> Self {
        self.link("library", &[self.compile("library.c"), "-shared".into()]);
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path(name)
    }

    pub fn clang(&self) -> Command {
        let mut clang = tools::clang(self.llvm);
        clang.args(&self.flags).args(["-w", "-Qunused-arguments"]);
        clang.current_dir(self.path("."));
        clang
    }

    pub fn compile(&self, name: &str) -> PathBuf {
        let object = self.path(name).with_extension("o");
        let mut clang = self.clang();
        clang
            .args((!self.windows).then_some("-fPIC"))
            .arg("-I")
            .arg(root().join("runtime-rt/include"));
        succeed(clang.arg("-c").arg(source(name)).arg("-o").arg(&object));
        object
    }

    /// What `profmill flags clang` prints.
    pub fn runtime_flags(&self) -> Vec<String> {
        tools::flags(if self.windows { &["clang", "--target", MINGW] } else { &["clang"] })
    }

    pub fn link(&self, name: &str, inputs: &[impl AsRef<OsStr>]) {
        succeed(
            self.clang().args(inputs).args(self.runtime_flags()).arg("-o").arg(self.binary(name)),
        );
    }

    pub fn binary(&self, name: &str) -> PathBuf {
        match (self.windows, name) {
            (false, _) => self.path(name),
            (true, "library") => self.path("library.dll"),
            (true, _) => self.path(name).with_extension("exe"),
        }
    }

    /// Runs a program of this project with `LLVM_PROFILE_FILE=out/PATTERN`.
    pub fn command(&self, name: &str, pattern: &str) -> Command {
        let mut command =
            if self.windows { tools::wine() } else { Command::new(self.binary(name)) };
        command.args(self.windows.then(|| self.binary(name))).current_dir(self.path("."));
        command.env("LLVM_PROFILE_FILE", format!("out/{pattern}"));
        command.env_remove("__LLVM_PROFILE_RT_INIT_ONCE");
        command
    }

    pub fn driver(&self, pattern: &str, words: &str) -> Command {
        let mut command = self.command("driver", pattern);
        command.args(words.split_whitespace());
        command
    }

    pub fn run(&self, pattern: &str, words: &str) -> String {
        succeed(&mut self.driver(pattern, words))
    }

    /// The sum of all in `out`.
    pub fn counts(&self) -> Counts {
        self.counts_in("out")
    }

    pub fn counts_in(&self, name: &str) -> Counts {
        Counts::read(self.llvm, &self.path(name))
    }

    /// The same, leaving `out` empty.
    pub fn take_counts(&self) -> Counts {
        let counts = self.counts();
        self.clear();
        counts
    }

    pub fn clear(&self) {
        fs::remove_dir_all(self.path("out")).unwrap();
    }

    /// The names in `out`, in order.
    pub fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path("out")).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn only_file(&self) -> PathBuf {
        let [name] = &self.files()[..] else { panic!("not one file: {:?}", self.files()) };
        self.path("out").join(name)
    }

    pub fn size(&self) -> u64 {
        fs::metadata(self.only_file()).unwrap().len()
    }
}
