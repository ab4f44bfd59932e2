//! Clang's offload bundles: one code object for each architecture.

use core::ops::Range;

use crate::bytes::{after, part, u64_at};

pub const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const TRIPLE: &[u8] = b"-amdgcn-amd-amdhsa-";

/// Gives the first so many bytes of an image, or all that it has.
pub type First<'a, 'b> = &'b dyn Fn(usize) -> &'a [u8];

/// Each entry's ID, and where its contents are.
fn entries<'a>(first: First<'a, '_>) -> impl Iterator<Item = (&'a [u8], Range<usize>)> {
    let mut next = MAGIC.len() + 8;
    (0..u64_at(first(next), MAGIC.len())).map_while(move |_| {
        let id = next.checked_add(24)?;
        let header = first(id).get(next..id)?;
        let [start, size, id_size] = [0, 8, 16].map(|offset| u64_at(header, offset) as usize);
        next = id.checked_add(id_size)?;
        Some((first(next).get(id..next)?, start..start.checked_add(size)?))
    })
}

pub fn size(first: First) -> usize {
    entries(first).map(|(_, contents)| contents.end).max().unwrap_or(0)
}

pub fn entry_for<'a>(bundle: &'a [u8], device: &[u8]) -> Option<&'a [u8]> {
    let first = |size: usize| part(bundle, 0..size.min(bundle.len()));
    let fitting = entries(&first).filter_map(|(id, contents)| Some((fit(id, device)?, contents)));
    bundle.get(fitting.max_by_key(|(fit, _)| *fit)?.1)
}

/// How closely an ID such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-` fits a device, if at all.
fn fit(id: &[u8], device: &[u8]) -> Option<usize> {
    let target = after(id, id.iter().position(|&byte| byte == b'-')?).strip_prefix(TRIPLE)?;
    let target = target.strip_prefix(b"unknown").unwrap_or(target);
    let mut wanted = fields(target.strip_prefix(b"-").unwrap_or(target));
    let (processor, actual) = (wanted.next()?, fields(device).next()?);
    if !wanted.all(|feature| fields(device).any(|field| field == feature)) {
        return None;
    }
    let Some(family) = processor.strip_suffix(b"-generic") else {
        return (processor == actual).then_some(usize::MAX);
    };
    // `gfx10-3-generic` runs on `gfx103x`. The gfx9 families are `gfx90x`, and all from `gfx94x` on.
    let family =
        if family == b"gfx9-4" && actual >= b"gfx94".as_slice() { b"gfx9" } else { family };
    let (mut digits, mut letters) = (family.iter().filter(|&&byte| byte != b'-'), actual.iter());
    digits.all(|digit| letters.next() == Some(digit)).then_some(processor.len())
}

fn fields(target: &[u8]) -> impl Iterator<Item = &[u8]> {
    target.split(|&byte| byte == b':')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bundle(targets: &[&str]) -> Vec<u8> {
        let mut bytes = [MAGIC, &targets.len().to_le_bytes()].concat();
        for target in targets {
            // Each entry's contents are the end of its own ID.
            let id = format!("hipv4-amdgcn-amd-amdhsa--{target}");
            let start = bytes.len() + 24 + id.len() - target.len();
            bytes.extend([start, target.len(), id.len()].map(usize::to_le_bytes).as_flattened());
            bytes.extend(id.as_bytes());
        }
        bytes
    }

    #[test]
    fn the_closest_entry_is_chosen() {
        let bundle = bundle(&[
            "gfx90a:xnack+",
            "gfx90a:xnack-",
            "gfx1100",
            "gfx11-generic",
            "gfx10-3-generic",
            "gfx9-4-generic",
            "gfx9-generic",
        ]);
        assert_eq!(size(&|size| &bundle[..size]), bundle.len());
        for (device, expected) in [
            ("gfx90a:sramecc+:xnack-", Some("gfx90a:xnack-")),
            ("gfx90a:sramecc+:xnack+", Some("gfx90a:xnack+")),
            ("gfx1100", Some("gfx1100")),
            ("gfx1151", Some("gfx11-generic")),
            ("gfx1031", Some("gfx10-3-generic")),
            ("gfx906:xnack-", Some("gfx9-generic")),
            ("gfx950", Some("gfx9-4-generic")),
            ("gfx1010", None),
        ] {
            assert_eq!(
                entry_for(&bundle, device.as_bytes()),
                expected.map(str::as_bytes),
                "{device}"
            );
        }
    }

    #[test]
    fn a_cut_bundle_has_no_last_entry() {
        let bundle = bundle(&["gfx90a", "gfx1100"]);
        assert!((0..bundle.len()).all(|end| entry_for(&bundle[..end], b"gfx1100").is_none()));
    }
}
