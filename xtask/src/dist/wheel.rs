//! Packs the command and the runtime as a Python wheel, by the "Binary distribution format" of the
//! Python Packaging User Guide. It has no Python in it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::VERSION;
use super::zip_file::{Member, ZipFile};
use crate::platform::Platform;

/// Writes into `folder` the wheel of the package that is in `dist`.
pub fn write(platform: Platform, dist: &Path, folder: &Path, level: u8) -> Result<PathBuf> {
    let systems = match platform {
        Platform::Linux(arch) => ["manylinux2014", "manylinux_2_17", "musllinux_1_1"]
            .map(|it| format!("{it}_{arch}"))
            .into(),
        Platform::Windows => vec!["win_amd64".to_owned()],
    };
    // Python spells 1.0.0-rc1 without the hyphen, which parts the fields of a wheel's name.
    let version = VERSION.replace('-', "");
    let stem = format!("profmill-{version}");
    let path = folder.join(format!("{stem}-py3-none-{}.whl", systems.join(".")));

    let mut zip = ZipFile::create(&path, level)?;
    zip.add_folder(&format!("{stem}.data/scripts"), &dist.join("bin"))?;
    // These land beside the folder of scripts, which is where the command looks for them.
    for name in ["lib", "include"] {
        zip.add_folder(&format!("{stem}.data/data/{name}"), &dist.join(name))?;
    }

    let about = format!(
        "Metadata-Version: 2.4\nName: profmill\nVersion: {version}\n\
         Summary: Code coverage and PGO profiles for clang and rustc\n\
         License-Expression: {}\nLicense-File: LICENSE\n\
         Description-Content-Type: text/markdown\n\n{}",
        env!("CARGO_PKG_LICENSE"),
        fs::read_to_string(dist.join("README.md"))?
    );
    let tags = String::from_iter(systems.iter().map(|it| format!("Tag: py3-none-{it}\n")));
    let format = format!("Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\n{tags}");
    let info = |name: &str| format!("{stem}.dist-info/{name}");
    zip.add(info("licenses/LICENSE"), &fs::read(dist.join("LICENSE"))?)?;
    zip.add(info("METADATA"), about.as_bytes())?;
    zip.add(info("WHEEL"), format.as_bytes())?;

    let row = |Member { name, sha256, size }: &Member| {
        format!("{name},sha256={},{size}\n", BASE64_URL_SAFE_NO_PAD.encode(sha256))
    };
    let record = String::from_iter(zip.members.iter().map(row)) + &info("RECORD,,\n");
    zip.add(info("RECORD"), record.as_bytes())?;
    zip.finish().map(|()| path)
}
