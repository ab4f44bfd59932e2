//! Merges the files that one round found ready.

use std::path::{Path, PathBuf};

use anyhow::Result;
use profmill_analyzer::input::{Intake, Opened, Receiver};
use profmill_analyzer::{Fate, Input, MergeOptions, Merged, Merger};

use crate::args::load::LoadArgs;
use crate::io::feed::feed;
use crate::io::sources::Source;
use crate::io::stamp::Stamp;

pub struct Reader<'a> {
    pub folder: &'a Path,
    pub load: &'a LoadArgs,
    pub deletes: bool,
}

pub struct ReadFile {
    pub stamp: Stamp,
    /// Its fate, or those of its members.
    pub inputs: Vec<Input>,
}

pub struct Batch {
    pub to_delete: Vec<(PathBuf, ReadFile)>,
    pub deleted_counts: Merged,
    pub to_stay: Vec<(PathBuf, ReadFile)>,
    pub staying_counts: Merged,
}

struct Mergers {
    deletes: bool,
    deleted: Merger,
    staying: Merger,
}

impl ReadFile {
    pub fn has_counts(&self) -> bool {
        self.inputs.iter().any(|input| matches!(input.fate, Fate::Merged(_)))
    }
}

impl Receiver for Mergers {
    fn add(&self, profile: Opened) -> Fate {
        let will_go = self.deletes && profile.path == profile.arrival.path;
        Receiver::add(if will_go { &self.deleted } else { &self.staying }, profile)
    }
}

impl Reader<'_> {
    pub fn read(
        &self,
        files: Vec<(PathBuf, Stamp)>,
        intake: &mut Intake,
        options: MergeOptions,
    ) -> Result<Batch> {
        let sources = Vec::from_iter(
            files.iter().map(|(path, stamp)| Source::found(path, stamp.size, self.folder)),
        );
        let merger = || Merger::new(options.clone());
        let start = || Ok(Mergers { deletes: self.deletes, deleted: merger(), staying: merger() });
        let (mergers, fates) = feed(&sources, intake, self.load.threads(), start)?;
        let [deleted, staying] = [mergers.deleted.finish()?, mergers.staying.finish()?];
        let [kind, other] =
            [&deleted, &staying].map(|merge| merge.results.first().and_then(Merged::kind));
        if options.kind.is_none() && kind.zip(other).is_some_and(|(kind, other)| kind != other) {
            return self.read(files, intake, MergeOptions { kind, ..options });
        }

        let (mut to_delete, mut to_stay) = (Vec::new(), Vec::new());
        for ((path, stamp), inputs) in files.into_iter().zip(fates) {
            let may_go =
                self.deletes && matches!(&inputs[..], [own] if own.path == path.to_string_lossy());
            let inputs = if may_go { &deleted } else { &staying }.settle(inputs);
            let file = ReadFile { stamp, inputs };
            if may_go && file.has_counts() { &mut to_delete } else { &mut to_stay }
                .push((path, file));
        }
        self.load.refuse_repeats(to_stay.iter().flat_map(|(_, file)| &file.inputs))?;
        Ok(Batch {
            to_delete,
            deleted_counts: deleted.into_one(),
            to_stay,
            staying_counts: staying.into_one(),
        })
    }
}
