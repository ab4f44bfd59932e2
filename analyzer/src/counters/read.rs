use crate::counters::indexed;
use crate::counters::profile::Profile;
use crate::counters::raw;
use crate::counters::raw::correlate::Correlator;
use crate::counters::text;
use crate::error::{Result, bail};
use crate::input::format::Format;
use crate::support::inflation::Inflation;

/// One file's profile, exactly as it stands there: unsorted, and with any repeats.
#[derive(Clone, Debug)]
pub struct ProfileFile {
    /// The file's format.
    pub format: Format,
    /// The version of that format; zero for text.
    pub version: u32,
    /// What it holds.
    pub profile: Profile,
}

/// Reads a profile of any format, gzipped or not. A correlated one needs its binary.
pub fn read(bytes: &[u8], correlators: Vec<Correlator>) -> Result<ProfileFile> {
    let mut inflation = Inflation::of(bytes);
    let (bytes, Some(format)) = inflation.gunzip(bytes, Format::detect)? else {
        bail!(
            Truncated,
            "the file is empty: its program was probably killed before it wrote anything"
        );
    };
    let (profile, version) = match format {
        Format::Raw => {
            let context = raw::Context { correlators, ..raw::Context::default() };
            raw::read(&bytes, &context, &mut inflation)?
        }
        Format::Indexed => {
            let file = indexed::File::parse(&bytes, &mut inflation)?;
            let version = file.version;
            (file.into_profile(), version)
        }
        _ => (text::read(&bytes, &mut inflation)?, 0),
    };
    Ok(ProfileFile { format, version, profile })
}
