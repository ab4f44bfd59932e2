//! Finds the files that a binary was compiled from among files that have moved since.
//!
//! Two paths are paired if each has more of its end in common with the other than with any third.
//! So a dependency's `src/lib.rs` does not get the text of the project's. Such pairs show which
//! folder moved where, and that alone settles a tie.

use bstr::ByteSlice;
use foldhash::HashMap;
use itertools::Itertools;

use crate::coverage::without_dots;
use crate::words::some_of;

/// An end of this many steps, such as `src/error.rs`, may be shared by chance.
const COMMON_STEPS: usize = 2;

/// How many pairs prove that a folder moved.
const PROOF: usize = 2;

/// For each compiled path, the index of its file among `present`, or why it has none.
pub fn match_sources(compiled: &[&[u8]], present: &[String]) -> Vec<Result<usize, String>> {
    let compiled = compiled.iter().map(|path| plain(path)).collect_vec();
    let here = present.iter().map(|path| plain(path.as_bytes())).collect_vec();
    let (old, new) = (by_longest_end(&compiled, &here), by_longest_end(&here, &compiled));
    let groups = || old.iter().filter_map(|(&end, old)| Some((end, old, new.get(end)?)));

    // For each folder here, the compiled folders that it may be, with how many pairs say so.
    let mut moves: HashMap<&[u8], HashMap<&[u8], usize>> = HashMap::default();
    for (end, old, new) in groups() {
        if let ([(from, _)], [(to, _)]) = (&old[..], &new[..]) {
            let [from, to] = [from, to].map(|path| &path[..path.len() - end.len()]);
            *moves.entry(to).or_default().entry(from).or_default() += 1;
        }
    }
    let is_in_proven_folder = |path: &[u8]| {
        let mut folders = ends(path).filter_map(|end| moves.get(&path[..path.len() - end.len()]));
        folders.any(|from| from.values().any(|&pairs| pairs >= PROOF))
    };

    let missing = "it is not among the source files that were given";
    let mut found = vec![Err(missing.to_owned()); compiled.len()];
    for (end, old, new) in groups() {
        let folder = |path: &[u8]| path.len() - end.len();
        let pairs = |from: &[u8], to: &[u8]| {
            moves.get(&to[..folder(to)]).and_then(|all| all.get(&from[..folder(from)])).copied()
        };
        if let ([(from, files)], [(to, copies)]) = (&old[..], &new[..]) {
            let is_chance = ends(end).count() <= COMMON_STEPS
                && pairs(from, to) < Some(PROOF)
                && is_in_proven_folder(to);
            files.iter().filter(|_| !is_chance).for_each(|&file| found[file] = Ok(copies[0]));
            continue;
        }
        // Each file here, under each compiled folder that its own folder is known to be.
        let known = new.iter().flat_map(|(to, copies)| {
            let from = moves.get(&to[..folder(to)]).into_iter().flat_map(HashMap::keys);
            from.map(|&from| (from, copies[0]))
        });
        let known = known.into_group_map();
        let claims = |from: &[u8]| known.get(&from[..folder(from)]).map_or(&[][..], Vec::as_slice);
        let claimed = old.iter().flat_map(|(from, _)| claims(from)).counts();
        let names = new.iter().map(|(_, copies)| &present[copies[0]]).collect_vec();
        let tie = match &names[..] {
            [one] => format!("{one} fits other compiled files as well; give a folder above it"),
            _ => format!("{} fit it equally well; give a folder above them", some_of(&names)),
        };
        for (from, files) in old {
            let result = match claims(from) {
                [one] if claimed[one] == 1 => Ok(*one),
                [] if claimed.len() == new.len() => continue,
                _ => Err(tie.clone()),
            };
            files.iter().for_each(|&file| found[file] = result.clone());
        }
    }
    found
}

/// `/` before each step, whatever system the path is from.
fn plain(path: &[u8]) -> Vec<u8> {
    without_dots(&[b"/", &path.replace("\\", "/")[..]].concat())
}

/// The whole path, then each shorter end of it.
fn ends(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    memchr::memchr_iter(b'/', path).map(|at| &path[at..])
}

/// A path, with every index that it is at.
type Spelled<'a> = (&'a [u8], Vec<usize>);

/// `paths` in order, by the longest end that each shares with any of `others`.
fn by_longest_end<'a>(
    paths: &'a [Vec<u8>],
    others: &[Vec<u8>],
) -> HashMap<&'a [u8], Vec<Spelled<'a>>> {
    let shared: foldhash::HashSet<&[u8]> = others.iter().flat_map(|path| ends(path)).collect();
    let mut groups: HashMap<&[u8], Vec<Spelled>> = HashMap::default();
    let distinct = paths.iter().map(Vec::as_slice).zip(0..).into_group_map();
    for (path, indices) in distinct {
        if let Some(end) = ends(path).find(|end| shared.contains(end)) {
            groups.entry(end).or_default().push((path, indices));
        }
    }
    groups.values_mut().for_each(|group| group.sort_unstable());
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each compiled path, its file or the start of the reason.
    #[track_caller]
    fn check(present: &[&str], expected: &[(&str, &str)]) {
        let present = present.iter().map(|&path| path.to_owned()).collect_vec();
        let compiled = expected.iter().map(|(path, _)| path.as_bytes()).collect_vec();
        for (found, (path, expected)) in match_sources(&compiled, &present).iter().zip(expected) {
            let found = found.as_ref().map_or_else(|reason| reason, |&index| &present[index]);
            assert!(found.starts_with(expected), "{path}: {found}");
        }
    }

    const MISSING: &str = "it is not among";

    #[test]
    fn the_longest_end_wins_on_both_sides() {
        check(
            &["app/src/lib.rs", "app/cli/src/lib.rs", "app/gen.h"],
            &[
                ("/ci/app/src/lib.rs", "app/src/lib.rs"),
                (r"C:\ci\app\cli\src\lib.rs", "app/cli/src/lib.rs"),
                ("/registry/serde/src/lib.rs", MISSING),
                ("/ci/app/build/../gen.h", "app/gen.h"),
                ("/ci/app/gen.h", "app/gen.h"),
                ("/ci/app/regen.h", MISSING),
            ],
        );
    }

    #[test]
    fn a_tie_is_not_guessed() {
        check(&["a/util.c", "b/util.c"], &[("/ci/util.c", "a/util.c, b/util.c fit it equally")]);
        let tie = "src/lib.rs fits other";
        check(&["src/lib.rs"], &[("/ci/src/lib.rs", tie), ("/serde/src/lib.rs", tie)]);
    }

    #[test]
    fn the_neighbours_of_a_file_tell_where_it_is_from() {
        check(
            &["copy/src/lib.rs", "copy/src/own.rs", "copy/src/too.rs", "copy/tests/de.rs"],
            &[
                ("/ci/src/lib.rs", "copy/src/lib.rs"),
                ("/ci/src/own.rs", "copy/src/own.rs"),
                ("/ci/src/too.rs", "copy/src/too.rs"),
                ("/serde/src/lib.rs", MISSING),
                ("/serde/src/de.rs", MISSING),
            ],
        );
    }

    #[test]
    fn no_file_gets_the_text_of_another() {
        let mut seed = 1_usize;
        let mut below = |limit: usize| {
            seed = seed.wrapping_mul(48_271) % 2_147_483_647;
            seed % limit
        };
        let mut paired = 0;
        for _ in 0..500 {
            let mut tree = || {
                let count = 1 + below(12);
                let path = |_| (0..=below(4)).map(|_| ["/a", "/b", "/c"][below(3)]).join("");
                (0..count).map(path).unique().collect_vec()
            };
            let (own, foreign) = (tree(), tree());
            let under = |root, paths: &[String]| {
                paths.iter().map(|path| format!("{root}{path}")).collect_vec()
            };
            let compiled = [under("/ci", &own), under("/dependency", &foreign)].concat();
            let bytes = compiled.iter().map(String::as_bytes).collect_vec();
            for (index, found) in match_sources(&bytes, &under("copy", &own)).iter().enumerate() {
                match found {
                    Ok(found) => assert_eq!(*found, index, "{compiled:?}"),
                    Err(reason) => {
                        assert!(index >= own.len() || reason.contains(" fit"), "{compiled:?}")
                    }
                }
                paired += usize::from(found.is_ok());
            }
        }
        assert!(paired > 2000, "{paired}");
    }
}
