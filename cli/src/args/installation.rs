//! Finds the runtime's libraries, which lie beside the command.

use std::path::{self, Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::xxh3_64;

#[derive(clap::Args)]
pub struct Installation {
    /// The folder that has the runtime's `lib` and `include` [default: the one above profmill's]
    #[arg(long, env = "PROFMILL_PREFIX", value_name = "FOLDER")]
    prefix: Option<PathBuf>,
}

impl Installation {
    /// The folder that has `lib/PLATFORM/NAME`.
    pub fn prefix_with(&self, platform: &str, name: &str) -> Result<PathBuf> {
        let prefix = match &self.prefix {
            Some(prefix) => path::absolute(prefix)?,
            None => {
                env::current_exe()?.ancestors().nth(2).context("profmill is in no folder")?.into()
            }
        };
        let library = prefix.join("lib").join(platform).join(name);
        let option = match platform.split_once('-') {
            Some(("wasm32", _)) => " --wasm",
            Some((_, "windows")) => " --windows",
            Some(("aarch64", _)) if env::consts::ARCH != "aarch64" => " --aarch64",
            _ => "",
        };
        ensure!(
            library.is_file(),
            "{}: there is no runtime here; run `cargo xtask runtime{option}` in a checkout, \
             and set --prefix or PROFMILL_PREFIX to its `target`",
            library.display()
        );
        Ok(prefix)
    }
}

/// A name for `folder` that survives `$(...)`, `RUSTFLAGS` and a makefile. No quoting does, so if
/// its own would not, it gets a link in the user's cache.
pub fn plain_name(folder: &Path) -> Result<String> {
    if let Some(name) = as_plain(folder) {
        return Ok(name);
    }
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    let hash = xxh3_64(folder.as_os_str().as_encoded_bytes());
    let name = cache.and_then(|cache| as_plain(&cache.join(format!("profmill/{hash:016x}"))));
    let name = name.with_context(|| {
        format!(
            "{}: a shell would split this path, and that of your cache too; \
             set XDG_CACHE_HOME to a folder with a plain name, to hold a link",
            folder.display()
        )
    })?;
    link(folder, Path::new(&name))
        .with_context(|| format!("cannot link {name} to {}", folder.display()))?;
    Ok(name)
}

fn as_plain(path: &Path) -> Option<String> {
    let is_plain = |letter: char| {
        letter.is_alphanumeric() || path::is_separator(letter) || "._-+@:=~".contains(letter)
    };
    path.to_str().filter(|text| text.chars().all(is_plain)).map(String::from)
}

fn link(folder: &Path, link: &Path) -> io::Result<()> {
    #[cfg(unix)]
    use std::os::unix::fs::symlink;
    #[cfg(windows)]
    use std::os::windows::fs::symlink_dir as symlink;

    fs::create_dir_all(link.parent().unwrap_or(link))?;
    symlink(folder, link).or_else(|error| match fs::read_link(link) {
        Ok(target) if target == folder => Ok(()),
        _ => Err(error),
    })
}
