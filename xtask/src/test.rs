//! The test suites, and the tools that each needs.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use xshell::{Cmd, Shell, cmd};

use crate::{coverage, demo, lint, ports, runtime, service, tools, viewer};

#[derive(clap::Args)]
pub struct Args {
    /// The one suite to run
    suite: Option<Suite>,

    /// Run only the tests with this in their name
    filter: Option<String>,

    /// For `windows` and `aarch64`: test this archive of `cargo xtask dist`, not a debug build
    #[arg(long, value_name = "FILE")]
    archive: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Suite {
    /// The tests inside the crates
    Unit,
    /// The examples in the crates' documentation
    Doc,
    /// The analyzer and the command, with nothing but Rust
    Standalone,
    /// The service, on a folder, on MinIO and under AWS's emulator of Lambda
    Service,
    /// The command, judged by real compilers and LLVM's tools
    WithTools,
    /// The runtime, on Linux and under Wine
    Runtime,
    /// The links and the examples in the README and the docs
    Manual,
    /// The unpacked package, and WebAssembly programs
    Package,
    /// The page in Chromium, and the npm package in Node
    Viewer,
    /// Only by name: the command for Windows, under Wine
    Windows,
    /// Only by name: the command and the runtime for 64-bit Arm, under qemu
    Aarch64,
    /// Only by name: that the command compiles for macOS
    Macos,
}

pub fn run(shell: &Shell, args: &Args) -> Result<()> {
    ensure!(
        args.archive.is_none() || matches!(args.suite, Some(Suite::Windows | Suite::Aarch64)),
        "--archive is for the suites `windows` and `aarch64`"
    );
    if let Some(suite) = args.suite {
        suite.prepare(shell)?;
        return suite.run(shell, args);
    }
    lint::run(shell)?;
    // All first, because the command holds the page, and would otherwise be built twice.
    Suite::value_variants().iter().try_for_each(|suite| suite.prepare(shell))?;
    cargo_test(shell).run()?;
    viewer::test(shell, None)?;
    demo::run(shell)
}

impl Suite {
    /// Installs and builds what the suite needs and cannot build itself.
    fn prepare(self, shell: &Shell) -> Result<()> {
        match self {
            Self::Unit | Self::Doc | Self::Standalone => Ok(()),
            // These get their tools when they run, so that a run of all suites does not.
            Self::Windows | Self::Aarch64 | Self::Macos => Ok(()),
            Self::Service => {
                tools::debian(shell, &tools::llvm_packages(22))?;
                service::prepare_tests(shell)
            }
            Self::WithTools => {
                if shell.var_os("PROFMILL_PUBLIC_PROFILES").is_none() {
                    println!(
                        "Without PROFMILL_PUBLIC_PROFILES, LLVM's own profiles are not tried."
                    );
                }
                every_compiler(shell)?;
                crate::testing::prepare_tests(shell)?;
                coverage::prepare_tests(shell)
            }
            Self::Runtime => {
                every_compiler(shell)?;
                runtime::prepare_tests(shell)
            }
            Self::Manual => {
                tools::debian(shell, &tools::llvm_packages(22))?;
                crate::testing::prepare_tests(shell)?;
                coverage::prepare_tests(shell)
            }
            Self::Package => {
                tools::debian(shell, &tools::llvm_packages(22))?;
                tools::conda(shell, "glibc-2.17", &["sysroot_linux-64=2.17"])?;
                tools::debian(shell, &["musl-dev", "python3-pip", "curl"])?;
                tools::debian(shell, &runtime::WASI_PACKAGES)
            }
            Self::Viewer => {
                tools::debian(shell, &tools::llvm_packages(22))?;
                viewer::build(shell)
            }
        }
    }

    fn run(self, shell: &Shell, args: &Args) -> Result<()> {
        let (filter, archive) = (args.filter.as_deref(), args.archive.as_deref());
        let name = self.to_possible_value().expect("no suite is hidden");
        let targets: &[&str] = match self {
            Self::Viewer => return viewer::test(shell, filter),
            Self::Windows => return ports::test_windows(shell, archive, filter),
            Self::Aarch64 => {
                every_compiler(shell)?;
                return ports::test_aarch64(shell, archive, filter);
            }
            Self::Macos => return ports::check_macos(shell),
            Self::Unit => &["--lib", "--bins"],
            Self::Doc => &["--doc"],
            _ => &["--test", name.get_name()],
        };
        Ok(cargo_test(shell).args(targets).arg("--").args(filter).run()?)
    }
}

/// Every suite has the same features, so that no library is compiled twice. They leave out
/// wasmtime, which is built once, for the tests of the package.
pub fn cargo_test(shell: &Shell) -> Cmd<'_> {
    let features = "profmill-tests/tools,profmill-rt/hip,profmill-rt/timers";
    cmd!(shell, "cargo test --no-fail-fast --locked --workspace --features {features}")
}

fn every_compiler(shell: &Shell) -> Result<()> {
    let mut packages = [14, 16, 19, 22].map(tools::llvm_packages).concat();
    packages.extend(["lld-22", "libomp-22-dev", "g++-multilib"].map(String::from));
    tools::debian(shell, &packages)?;
    tools::clang_18(shell)?;
    tools::clang_23(shell)
}
