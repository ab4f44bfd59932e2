//! Picks one build out of the inputs.

use std::path::PathBuf;

use anyhow::{Result, bail};
use profmill_analyzer::{BuildId, Builds, Family, Merge, Merged};

use crate::args::correlation::read_binary;
use crate::io::messages::some_of;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Choosing a build")]
pub struct SelectionArgs {
    /// Take only the build whose ID starts with these hex digits; add -ARCH for its GPU code
    #[arg(long, value_name = "ID", env = "PROFMILL_BUILD_ID", value_parser = parse_prefix)]
    build_id: Option<String>,

    /// Take only the build of this executable or library
    #[arg(long, value_name = "FILE", env = "PROFMILL_BINARY", conflicts_with = "build_id")]
    binary: Option<PathBuf>,
}

impl SelectionArgs {
    pub fn is_given(&self) -> bool {
        self.build_id.is_some() || self.binary.is_some()
    }

    pub fn builds(&self) -> Result<Builds> {
        Ok(self.prefix()?.map_or(Builds::Together, Builds::Matching))
    }

    /// What the IDs of the wanted builds start with, if any build was asked for.
    fn prefix(&self) -> Result<Option<String>> {
        match &self.binary {
            Some(path) => Ok(Some(read_binary(path, BuildId::of_binary)?.to_string())),
            None => Ok(self.build_id.clone()),
        }
    }

    /// The one result of a merge that was given [`Self::builds`], and took `families`.
    pub fn only_result(&self, merge: Merge, families: &[Family]) -> Result<Merged> {
        let builds: Vec<&BuildId> = merge.results.iter().filter_map(Merged::build).collect();
        if self.is_given() && builds.len() != 1 {
            let prefix = self.prefix()?.unwrap_or_default();
            if builds.is_empty() {
                bail!("no input is from build {prefix}; `merge --report` lists the builds of each");
            }
            bail!("several builds start with {prefix}: {}", some_of(&builds));
        }
        Ok(merge.into_one_or_empty(families[0]))
    }
}

fn parse_prefix(text: &str) -> Result<String, &'static str> {
    let text = text.trim_start_matches("0x").to_ascii_lowercase();
    // A dash starts a GPU architecture, but Mach-O UUIDs are usually printed with dashes too.
    let (digits, device) = text.split_at(text.find("-g").unwrap_or(text.len()));
    let digits = digits.replace('-', "");
    let is_hex = !digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_hex.then(|| digits + device).ok_or("expected hex digits")
}
