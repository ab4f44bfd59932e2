//! The systems that there are packages for, and how to compile for each on Debian.

use std::env::consts::ARCH;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::Result;
use profmill_tests::{target_dir, tools_dir};
use xshell::{Cmd, Shell, cmd};

use crate::{mingw, tools};

#[derive(Clone, Copy, PartialEq)]
pub enum Platform {
    /// With its processor, as Rust names it.
    Linux(&'static str),
    Windows,
}

impl Platform {
    pub const HOST: Self = Self::Linux(ARCH);
    pub const AARCH64: Self = Self::Linux("aarch64");
    const PACKAGED: [Self; 3] = [Self::Linux("x86_64"), Self::AARCH64, Self::Windows];

    pub fn rust_target(self) -> String {
        match self {
            Self::Linux(arch) => format!("{arch}-unknown-linux-gnu"),
            Self::Windows => "x86_64-pc-windows-msvc".into(),
        }
    }

    pub fn program_file(self, name: &str) -> String {
        if self == Self::Windows { format!("{name}.exe") } else { name.into() }
    }

    /// The name of one of the binutils, for this platform's files.
    pub fn binutil(self, name: &str) -> String {
        match self {
            _ if self == Self::HOST => name.into(),
            Self::Linux(arch) => format!("{arch}-linux-gnu-{name}"),
            Self::Windows => format!("x86_64-w64-mingw32-{name}"),
        }
    }

    pub fn c_compiler(self) -> PathBuf {
        match self {
            _ if self == Self::HOST => "cc".into(),
            // clang takes its target from its name.
            Self::Linux(_) => tools_dir().join("bin").join(self.binutil("clang")),
            Self::Windows => self.binutil("gcc").into(),
        }
    }

    /// Installs the C compiler, the C library and the linker for another platform than this one.
    pub fn install_c_tools(self, shell: &Shell) -> Result<()> {
        let (gnu, debian) = match self {
            _ if self == Self::HOST => return Ok(()),
            Self::Windows => return mingw::install(shell),
            Self::AARCH64 => ("aarch64", "arm64"),
            Self::Linux(_) => ("x86-64", "amd64"),
        };
        // Debian's cross compilers would remove its gcc-multilib, which other tests need.
        let packages = [
            "clang-22".to_owned(),
            format!("binutils-{gnu}-linux-gnu"),
            format!("libgcc-12-dev-{debian}-cross"),
            format!("libc6-dev-{debian}-cross"),
        ];
        tools::debian(shell, &packages)?;
        tools::link(shell, &which::which("clang-22")?, &self.binutil("clang"))
    }

    /// A cargo command that builds into [`Self::built`].
    pub fn cargo<'a>(self, shell: &'a Shell, subcommand: &str) -> Result<Cmd<'a>> {
        if self == Self::HOST {
            return Ok(cmd!(shell, "cargo {subcommand}"));
        }
        let target = self.rust_target();
        let cargo = tools::cross_cargo(shell, &target, subcommand)?;
        // The programs are stripped anyway.
        let cargo = cargo.env("CARGO_PROFILE_DEV_DEBUG", "false");
        let target = target.replace('-', "_");
        let linker = format!("CARGO_TARGET_{}_LINKER", target.to_uppercase());
        Ok(match self {
            Self::Linux(_) => {
                cargo.envs([linker, format!("CC_{target}")].map(|it| (it, self.c_compiler())))
            }
            Self::Windows => mingw::configure(cargo),
        })
    }

    /// Where cargo leaves what it builds with `profile`.
    pub fn built(self, profile: &str) -> PathBuf {
        let folder = if profile == "dev" { "debug" } else { profile };
        match self == Self::HOST {
            true => target_dir().join(folder),
            false => target_dir().join("cross").join(self.rust_target()).join(folder),
        }
    }

    /// With these, rustc links a program that needs no library but those of every such system.
    pub fn link_flags(self) -> &'static [&'static str] {
        match self {
            // With glibc inside, it runs on musl too, and keeps glibc's fast `memcmp` and `memcpy`.
            Self::Linux(_) => &["-Ctarget-feature=+crt-static"],
            Self::Windows => &mingw::PROGRAM_FLAGS,
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Linux(arch) => write!(out, "{arch}-linux"),
            Self::Windows => out.write_str("x86_64-windows"),
        }
    }
}

impl FromStr for Platform {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::PACKAGED.into_iter().find(|platform| platform.to_string() == name);
        known.ok_or_else(|| {
            format!("expected {}", Self::PACKAGED.map(|it| it.to_string()).join(", "))
        })
    }
}
