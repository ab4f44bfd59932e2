use super::profile::ProfileFile;
use super::raw::correlate::Correlators;
use super::{indexed, raw, text};
use crate::account::format::Format;
use crate::error::Result;
use crate::support::inflation::Inflation;

/// Reads one profile, of one of this family's formats.
pub(crate) fn read(
    format: Format,
    bytes: &[u8],
    correlators: Correlators,
    inflation: &mut Inflation,
) -> Result<ProfileFile> {
    let (profile, version) = match format {
        Format::Raw => {
            let context = raw::Context { correlators, ..raw::Context::default() };
            raw::read(bytes, &context, inflation)?
        }
        Format::Indexed => {
            let file = indexed::File::parse(bytes, inflation, |_| {})?;
            let version = file.version;
            (file.into_profile(), version)
        }
        _ => (text::read(bytes, inflation)?, 0),
    };
    Ok(ProfileFile { format, version, profile })
}
