//! The files of device profiles, which lie beside the host's.

use core::ffi::CStr;

use profmill_layout::HeaderField::BitmapDelta;

use crate::bytes::after;
use crate::error::Result;
use crate::file::{self, Earlier, Locked, Opened, Scope, Scratch};
use crate::pattern::{self, Pattern};
use crate::run::Run;
use crate::series;
use crate::sys::{self, FileKind};
use crate::text::Text;

/// Starts the binary ID that marks a device profile. The architecture follows.
pub const ID_PREFIX: &[u8] = b"hip:";

pub struct DeviceFile<'a> {
    pub path: &'a CStr,
    /// The host's.
    pub pattern: &'a Pattern,
    /// What to do if another run began the file.
    pub earlier: Earlier,
    /// Where an earlier write put this code's profile.
    pub own_profile: Option<usize>,
}

impl DeviceFile<'_> {
    /// Returns where the profile starts.
    pub fn store(&self, run: &Run, scratch: &mut Scratch) -> Result<usize> {
        let mut file = match file::open(self.path)? {
            Opened::File(file) => file,
            Opened::Pipe(pipe) => {
                run.stream(Some(series::fresh()), scratch, &mut |_, bytes| pipe.write(bytes))?;
                return Ok(0);
            }
        };
        if self.earlier == Earlier::Discard
            && self.own_profile.is_none()
            && is_from_another(&file, run)?
        {
            file.cut(0)?;
        }
        let pool = self.pattern.is_pool().then_some(Scope::Pool(Some(self.path)));
        run.store(&mut file, pool.or(self.own_profile.map(Scope::From)), false, scratch)
    }
}

fn is_from_another(file: &Locked, run: &Run) -> Result<bool> {
    let mark = run.module.device().map(|device| device.run.into());
    Ok(file.len() != 0
        && file::decode_header(&file.view()?).map(|(_, header)| header[BitmapDelta]) != mark)
}

/// Puts `ARCHITECTURE.` or `ARCHITECTURE.NUMBER.` before the last part of the host's path.
pub fn path(host: &mut Text, architecture: &[u8], number: Option<u32>, out: &mut Text) -> Result {
    // Nothing belongs beside `/dev/null` or a pipe.
    if sys::status_at(host.c_str()?).is_ok_and(|file| file.kind != FileKind::Regular) {
        out.push(host);
        return Ok(());
    }
    let folder = pattern::folder_of(host);
    out.push(folder);
    for &byte in architecture {
        // On Windows, a colon would name a hidden stream of another file.
        out.push(&[if cfg!(windows) && byte == b':' { b'_' } else { byte }]);
    }
    if let Some(number) = number {
        out.push(b".").push_decimal(number.into());
    }
    out.push(b".").push(after(host, folder.len()));
    Ok(())
}
