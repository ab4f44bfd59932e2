//! Reads a large indexed profile on several threads. Its hash table says where buckets start, so
//! each thread can take a stretch of them.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Mutex;

use super::read::most_records;
use super::stream::{Stream, read};
use crate::counters::profile::Profile;
use crate::counters::profile::ProfileFile;
use crate::error::Result;
use crate::support::inflation::Inflation;
use crate::support::parallel::lock;
use crate::support::pool::{self, prelude::*};

/// Less than this is read sooner than it is moved from one thread's list to another's.
const BYTES_PER_THREAD: u64 = 16 << 20;

/// As [`read`], but each of rayon's threads takes a stretch of a large file.
///
/// # Errors
///
/// It cannot be read, is damaged, or is past the [`limits`](crate::limits).
pub fn read_in_parallel(source: impl Read + Seek + Send, size: u64) -> Result<ProfileFile> {
    let source = Mutex::new(source);
    let from = |offset| SharedReader { source: &source, offset };
    // Reading from end to end has the last word on a file that cannot be divided, or is bad.
    let count = (size / BYTES_PER_THREAD).min(pool::current_num_threads() as u64);
    let divided = if count > 1 { read_stretches(&from, size, count) } else { None };
    divided.map_or_else(|| read(from(0), size), Ok)
}

fn read_stretches<R: Read + Send>(
    from: &(impl Fn(u64) -> R + Sync),
    size: u64,
    count: u64,
) -> Option<ProfileFile> {
    let first = Stream::new(from(0), size).ok()?;
    let header = &first.header;
    let table_word = |index: u64| {
        let mut word = [0; 8];
        from(header.table.checked_add(index.checked_mul(8)?)?).read_exact(&mut word).ok()?;
        Some(u64::from_le_bytes(word))
    };
    // The table has two counts, and then the offset of each bucket, or zero if that is empty.
    let buckets = table_word(0)?;
    let start_of = |stretch| {
        (2 + buckets / count * stretch..)
            .take(64)
            .map_while(table_word)
            .find(|&start| start != 0 && start < size)
    };
    let starts: Vec<u64> =
        [first.position()].into_iter().chain((1..count).filter_map(start_of)).collect();

    let read_stretch = |(index, &start): (usize, &u64)| {
        let inflation = Inflation::of_size(size / count);
        let mut stream = Stream::resume(from(start), start, size, header.clone(), inflation);
        let end = starts.get(index + 1).copied();
        // The first stretch's list has room for all, since the others are appended to it.
        let room = if index == 0 { size } else { size / count };
        let mut functions = Vec::with_capacity(most_records(room as usize));
        while Some(stream.position()) != end && stream.read_bucket(&mut functions).ok()? {}
        end.is_none_or(|end| end == stream.position()).then_some((functions, stream))
    };
    let stretches: Option<Vec<_>> = starts.par_iter().enumerate().map(read_stretch).collect();
    let (functions, stream) =
        stretches?.into_iter().reduce(|(mut all, earlier), (functions, mut stream)| {
            all.extend(functions);
            stream.names += earlier.names;
            (all, stream)
        })?;
    let file = stream.finish().ok()?;
    Some(ProfileFile { profile: Profile { functions, ..file.profile }, ..file })
}

/// One of several readers of a file.
struct SharedReader<'a, R> {
    source: &'a Mutex<R>,
    offset: u64,
}

impl<R: Read + Seek> Read for SharedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut source = lock(self.source);
        source.seek(SeekFrom::Start(self.offset))?;
        let count = source.read(buffer)?;
        self.offset += count as u64;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;
    use crate::counters::indexed::{IndexedVersion, write};

    #[test]
    fn stretches_add_up_to_the_file_or_to_nothing() {
        let text: String = (0..300).map(|number| format!("f{number}\n1\n1\n{number}\n")).collect();
        let profile = crate::read(text.as_bytes(), Vec::new()).unwrap().profile;
        let mut file = Vec::new();
        write(&profile, IndexedVersion::OLDEST, &mut file).unwrap();
        let size = file.len() as u64;
        let divided = |file: &[u8], count| {
            let source = Mutex::new(Cursor::new(file));
            read_stretches(&|offset| SharedReader { source: &source, offset }, size, count)
                .map(|file| file.profile)
        };
        let whole = |file: &[u8]| read(file, size).ok().map(|file| file.profile);
        for count in 1..9 {
            assert_eq!(divided(&file, count).unwrap(), whole(&file).unwrap());
        }
        // The header's offset of the table, and each offset in the table that a stretch starts from.
        let table = file.len() - 8 * 512;
        for place in (32..40).chain(table - 16..table).chain(table + 8 * 256..table + 8 * 264) {
            let mut damaged = file.clone();
            damaged[place] ^= 0x88;
            assert!(divided(&damaged, 2).is_none_or(|profile| Some(profile) == whole(&damaged)));
        }
    }
}
