//! Finds a module's profiles in a file, and clears away what a kill or an accident left there.

use core::ffi::CStr;

use super::filler::{Filler, LID};
use super::locked::{self, Locked, Opened};
use super::profile::Profile;
use crate::bytes::{after, first_nonzero};
use crate::error::{Error, Result};
use crate::module::Module;
use crate::sys::View;
use crate::text::{Long, Text};

#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// All of the file should be this module's. Whatever is not, is moved beside this path.
    /// Without a path, as for a file that the program opened, that is an error instead.
    Pool(Option<&'a CStr>),
    /// The file may be shared with other modules, whose profiles are passed over.
    Anywhere,
    /// The file may be shared with other modules. This one wrote a profile at this offset.
    From(usize),
}

pub struct Found {
    pub profile: Profile,
    /// The whole file.
    pub bytes: View,
}

/// The last of the module's profiles that is `wanted`.
pub fn survey(
    file: &mut Locked,
    module: &Module,
    scope: Scope,
    wanted: &dyn Fn(&Locked, &Profile) -> bool,
) -> Result<Option<Found>> {
    if file.len() == 0 {
        return Ok(None);
    }
    let mut bytes = file.view()?;
    let start = if let Scope::From(offset) = scope { offset } else { 0 };
    let (mut next, mut end, mut choice) = (Some(start), start, None);
    let (mut foreign, mut has_filler) = (false, false);
    while let Some(offset) = next {
        let after_this = if let Some(filler_end) = Filler::end(&bytes, offset) {
            has_filler = true;
            filler_end
        } else if let Some(profile) = Profile::parse(module, &bytes, offset) {
            end = profile.values.end;
            if wanted(file, &profile) {
                choice = Some(profile);
            }
            end
        } else if let Scope::Anywhere = scope {
            // Profiles are appended only where a filler can start.
            Filler::align(offset + 1)
        } else {
            foreign = true;
            break;
        };
        next = first_nonzero(&bytes, after_this);
    }
    let trim = match scope {
        Scope::Pool(path) if foreign => {
            file.require_idle_from(end)?;
            set_aside(after(&bytes, end), module, path)?;
            true
        }
        Scope::Pool(_) => has_filler,
        Scope::Anywhere => false,
        Scope::From(_) => !foreign && end != start,
    };
    if trim && end < file.len() {
        drop(bytes);
        file.cut(end)?;
        if choice.is_none() {
            return Ok(None);
        }
        bytes = file.view()?;
    }
    Ok(choice.map(|profile| Found { profile, bytes }))
}

/// Keeps the bytes behind a filler, so that tools which read the whole folder see no damage.
#[cold]
#[inline(never)]
fn set_aside(damaged: &[u8], module: &Module, pool: Option<&CStr>) -> Result {
    let pool = pool.ok_or(Error::INCOMPATIBLE)?;
    let path: &mut Text = &mut Long::new();
    path.push(pool.to_bytes()).push(b".damaged");
    let filler = Filler { version: module.version_to_write()?, flags: module.shape.flags };
    let Opened::File(mut file) = locked::open(path.c_str()?)? else {
        return Err(Error::NOT_A_FILE);
    };
    let old_len = file.len();
    let start = Filler::align(old_len);
    let kept = filler
        .cover(&mut file, start..Filler::align(start + LID + damaged.len()))
        .and_then(|()| file.write(start + LID, damaged));
    match kept {
        Ok(()) => Error::DAMAGED.report("set aside", path),
        Err(_) => _ = file.set_len(old_len),
    }
    kept
}
