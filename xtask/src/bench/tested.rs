//! The real projects that `profmill test` is timed and checked on.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use profmill_tests::tools_dir;
use walkdir::WalkDir;
use xshell::{Shell, cmd};

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Crate,
    /// Debian's source package, of a CMake project.
    Debian,
}

pub struct Project {
    pub name: &'static str,
    version: &'static str,
    pub origin: Origin,
    /// For `profmill test`. cargo-llvm-cov runs no doc tests on stable Rust, so neither side does.
    pub options: &'static str,
    /// How the paths of the files that are edited start.
    edited: &'static str,
}

pub const SEMVER: Project = of_crate("semver", "1.0.28");
pub const GLOBSET: Project = of_crate("globset", "0.4.16");
pub const PULLDOWN_CMARK: Project = of_crate("pulldown-cmark", "0.13.0");
pub const GLAM: Project = of_crate("glam", "0.30.9");

pub const DOUBLE_CONVERSION: Project = Project {
    name: "double-conversion",
    version: "3.2.1",
    origin: Origin::Debian,
    options: "-DBUILD_TESTING=ON",
    edited: "double-conversion/",
};

pub const CJSON: Project = Project {
    name: "cjson",
    version: "1.7.15",
    origin: Origin::Debian,
    options: "-DENABLE_CJSON_UTILS=ON -DENABLE_CUSTOM_COMPILER_FLAGS=OFF",
    edited: "cJSON",
};

const fn of_crate(name: &'static str, version: &'static str) -> Project {
    Project { name, version, origin: Origin::Crate, options: "--tests", edited: "src/" }
}

/// The sections of a manifest that only benchmarks need. They would be most of each build.
const BENCHMARK_SECTIONS: [&str; 4] = [
    "[[bench]]",
    "dev-dependencies.criterion]",
    "dev-dependencies.iai-callgrind]",
    "dev-dependencies.wasm-bindgen-test]",
];

impl Project {
    /// A repository with the project as it was published.
    pub fn checkout(&self, shell: &Shell) -> Result<PathBuf> {
        let folder = shell.current_dir().join("tested").join(self.name);
        if folder.join(".git").exists() {
            cmd!(shell, "git -C {folder} checkout --quiet .").quiet().run()?;
            return Ok(folder);
        }
        shell.remove_path(&folder)?;
        shell.create_dir(&folder)?;
        match self.origin {
            Origin::Crate => self.get_crate(shell, &folder)?,
            Origin::Debian => self.get_debian(shell, &folder)?,
        }
        let _inside = shell.push_dir(&folder);
        shell.write_file(".gitignore", "/target\n")?;
        cmd!(shell, "git init --quiet").run()?;
        cmd!(shell, "git add .").run()?;
        cmd!(shell, "git -c user.name=bench -c user.email= commit --quiet --message published")
            .run()?;
        Ok(folder)
    }

    fn get_crate(&self, shell: &Shell, folder: &Path) -> Result<()> {
        let source = super::programs::source_among(shell, &[(self.name, self.version)], self.name)?;
        cmd!(shell, "cp -R {source}/. {folder}").run()?;
        let manifest = shell.read_file(folder.join("Cargo.toml"))?;
        let is_kept = |section: &&str| {
            !BENCHMARK_SECTIONS
                .iter()
                .any(|it| section.lines().next().is_some_and(|line| line.ends_with(it)))
        };
        let sections: Vec<&str> =
            manifest.split("\n\n").filter(is_kept).chain(["[workspace]\n"]).collect();
        shell.write_file(folder.join("Cargo.toml"), sections.join("\n\n"))?;
        shell.remove_path(folder.join("benches"))?;
        let _inside = shell.push_dir(folder);
        Ok(cmd!(shell, "cargo fetch --quiet").run()?)
    }

    /// With lists of its own, so that the system's stay as they are.
    fn get_debian(&self, shell: &Shell, folder: &Path) -> Result<()> {
        let Self { name, version, .. } = self;
        let apt = shell.create_dir("apt")?;
        let _inside = shell.push_dir(&apt);
        shell.create_dir("lists/partial")?;
        let mirrors = cmd!(
            shell,
            "apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm'"
        )
        .read()?;
        let mirror = mirrors.lines().next().context("apt has no source for Debian 12")?;
        shell.write_file("sources.list", format!("deb-src {mirror} bookworm main\n"))?;
        let settings = [
            ("Etc::SourceList", "sources.list"),
            ("Etc::SourceParts", "none"),
            ("State::Lists", "lists"),
            ("Cache", "cache"),
        ];
        let settings = &settings
            .map(|(setting, file)| format!("-oDir::{setting}={}", apt.join(file).display()));
        cmd!(shell, "apt-get -qq {settings...} update").run()?;
        cmd!(shell, "apt-get -qq {settings...} source --download-only {name}").run()?;
        Ok(cmd!(shell, "tar xf {name}_{version}.orig.tar.gz --strip-components=1 -C {folder}")
            .run()?)
    }

    pub fn records(&self) -> &'static str {
        if self.origin == Origin::Crate {
            "target/profmill/records"
        } else {
            "build-profmill/records"
        }
    }

    pub fn sources(&self, folder: &Path) -> Vec<PathBuf> {
        let is_edited = |path: &PathBuf| {
            let is_source = path
                .extension()
                .is_some_and(|it| ["rs", "c", "cc", "h"].iter().any(|own| it == *own));
            is_source
                && path
                    .strip_prefix(folder)
                    .is_ok_and(|it| it.to_string_lossy().starts_with(self.edited))
        };
        WalkDir::new(folder)
            .sort_by_file_name()
            .into_iter()
            .flatten()
            .map(|it| it.into_path())
            .filter(is_edited)
            .collect()
    }
}

/// The command that runs `script` in `folder`, with `profmill` and its peers on the `PATH`.
pub fn script(profmill: &Path, folder: &Path, script: &str) -> Command {
    let first =
        [profmill.with_file_name(""), tools_dir().join("bin"), "/usr/lib/llvm-22/bin".into()];
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths(first.into_iter().chain(std::env::split_paths(&inherited)));
    let mut command = Command::new("bash");
    command.args(["-c", script]).current_dir(folder).env("PATH", path.expect("a valid PATH"));
    command
        .env("LLVM_COV", "llvm-cov-22")
        .env("LLVM_PROFDATA", "llvm-profdata-22")
        .env_remove("CARGO_TARGET_DIR");
    command
}
