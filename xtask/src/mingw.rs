//! Builds for Rust's MSVC target with MinGW's headers, start-up code and import libraries, so that
//! nothing of Microsoft's is needed. The programs use the UCRT, which is part of Windows 10.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use anyhow::Result;
use profmill_tests::tools_dir;
use xshell::{Cmd, Shell, cmd};

use crate::tools;

const LIBRARIES: &str = "/usr/x86_64-w64-mingw32/lib";

/// For every link, since some dependencies are built as DLLs too.
const LINKER_OPTIONS: [&str; 12] = [
    "-lldmingw",
    "/nodefaultlib:msvcrt",
    "/nodefaultlib:legacy_stdio_definitions",
    "/defaultlib:mingw32",
    "/defaultlib:mingwex",
    "/defaultlib:ucrtbase",
    "/defaultlib:gcc",
    // MinGW has these under other names.
    "/alternatename:__chkstk=___chkstk_ms",
    "/alternatename:__image_base__=__ImageBase",
    "/alternatename:DllMainCRTStartup=DllMain",
    // rustc refers to these, but nothing reads them.
    "/alternatename:_fltused=__ImageBase",
    "/alternatename:??_7type_info@@6B@=__ImageBase",
];

/// For a program: its start-up code, and as much stack as on Linux.
pub const PROGRAM_FLAGS: [&str; 2] = ["-Clink-arg=crt2.o", "-Clink-arg=/stack:8388608"];

/// Installs the tools, and gives each of MinGW's libraries the name by which rustc asks for it.
pub fn install(shell: &Shell) -> Result<()> {
    tools::debian(shell, &["clang-22", "llvm-22", "lld-22", "gcc-mingw-w64-x86-64-win32"])?;
    shell.remove_path(folder())?;
    let folder = shell.create_dir(folder())?;
    let gcc = cmd!(shell, "x86_64-w64-mingw32-gcc -print-libgcc-file-name").read()?;
    for file in shell.read_dir(LIBRARIES)?.into_iter().chain([gcc.into()]) {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.strip_prefix("lib").and_then(|rest| rest.strip_suffix(".a"));
        symlink(&file, folder.join(stem.map_or(name.to_string(), |stem| format!("{stem}.lib"))))?;
    }
    Ok(())
}

pub fn configure(cargo: Cmd) -> Cmd {
    cargo
        .env("CC_x86_64_pc_windows_msvc", "clang-22")
        .env("CFLAGS_x86_64_pc_windows_msvc", "--target=x86_64-w64-mingw32 -D_UCRT")
        .env("AR_x86_64_pc_windows_msvc", "llvm-lib-22")
        .env("CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_LINKER", "lld-link-22")
        .env("LINK", format!("\"/libpath:{}\" {}", folder().display(), LINKER_OPTIONS.join(" ")))
}

fn folder() -> PathBuf {
    tools_dir().join("windows-libraries")
}
