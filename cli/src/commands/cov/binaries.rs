//! Reads the mappings of binaries.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;
use profmill_analyzer::coverage::{Mapping, Mappings};
use profmill_analyzer::{BuildId, Cause, Error};
use rayon::prelude::*;

use crate::io::binary_search::build_ids;
use crate::io::messages;
use crate::io::own_name::is_llvm_cov;
use crate::io::project::ProjectFile;

/// Each binary that is being read holds its sections in memory.
const BINARIES_AT_ONCE: usize = 8;

/// Adds binaries to `mappings`, and returns the labels of those that have a mapping. A folder holds
/// all sorts, so of those that were `found`, only one that `ran` must be readable.
pub fn read(
    mappings: &mut Mappings,
    named: &[ProjectFile],
    found: &[&ProjectFile],
    ran: &HashSet<&BuildId>,
) -> Result<Vec<String>> {
    let (mut mapped, mut unmapped) = (Vec::new(), Vec::new());
    let all: Vec<(usize, &ProjectFile)> =
        named.iter().chain(found.iter().copied()).enumerate().collect();
    for batch in all.chunks(rayon::current_num_threads().min(BINARIES_AT_ONCE)) {
        let read = |(_, binary): &(usize, &ProjectFile)| read_mapping(mappings, &binary.path);
        let results: Vec<_> = batch.par_iter().map(read).collect();
        for (&(index, ProjectFile { label, path, .. }), result) in batch.iter().zip(results) {
            let is_named = index < named.len();
            let add = if is_named { Mappings::add } else { Mappings::add_found };
            let error = match result {
                Ok(mapping) => {
                    add(mappings, label.clone(), mapping);
                    mapped.push(label.clone());
                    continue;
                }
                Err(error) => error,
            };
            let ids = build_ids(path);
            let matters = is_named || ids.iter().any(|id| ran.contains(id));
            match error.cause() {
                Cause::NoMapping if is_named && !is_llvm_cov() => bail!(
                    "{label}: {error}. If it has no code of its own, like a test that is \
                     configured out, leave it out or name its folder"
                ),
                Cause::NoMapping if matters => {
                    add(mappings, label.clone(), Mapping::none(ids));
                    unmapped.push((is_named, format!("{label}: {error}")));
                }
                Cause::NeedsBinary if matters => {
                    bail!("{label}: {error}, or choose it with --arch")
                }
                _ if matters => bail!("{label}: {error}"),
                Cause::NoMapping | Cause::Unsupported => {}
                _ => messages::warning(format_args!("{label} is left out: {error}")),
            }
        }
    }
    let last = mappings.is_empty().then(|| unmapped.pop()).flatten();
    unmapped
        .iter()
        .filter(|(is_named, _)| *is_named)
        .for_each(|(_, problem)| messages::warning(problem));
    last.map_or(Ok(mapped), |(_, problem)| bail!(problem))
}

/// `path`, unless its mapping is missing or was stripped.
pub fn with_mapping(path: &Path) -> Result<PathBuf> {
    read_mapping(&Mappings::default(), path).with_context(|| path.display().to_string())?;
    Ok(path.to_owned())
}

fn read_mapping(mappings: &Mappings, path: &Path) -> Result<Mapping, Error> {
    let file = File::open(path).map_err(|cause| Error::unreadable(&cause))?;
    // A thin archive's members are files of their own, with paths that start from its folder.
    mappings
        .read_with(file, |member| File::open(path.with_file_name("").join(member.to_path_lossy())))
}
