//! What each test counted in one function. A question about a line needs only that line's columns,
//! and like counters lie together, where they compress well.

/// A list of entries. Each is LEB128 numbers: the step from the last entry's test, and the size of
/// its [`Counts`], which follow.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Column {
    bytes: Vec<u8>,
    last_test: u32,
}

/// Stored as the number of counters, the counters, and then the bytes of the MC/DC bitmap.
#[derive(Clone, Default)]
pub(super) struct Counts {
    pub counters: Vec<u64>,
    pub bitmap: Vec<u8>,
}

impl Column {
    /// The column that was stored as `bytes`, if those are entries in order of tests below `tests`.
    pub fn checked(bytes: &[u8], tests: usize) -> Option<Self> {
        let (mut rest, mut last) = (bytes, None);
        while !rest.is_empty() {
            let (test, _) = take_entry(&mut rest, last.unwrap_or(0))?;
            last = Some(Some(test).filter(|&test| Some(test) > last && (test as usize) < tests)?);
        }
        Some(Self { bytes: bytes.to_vec(), last_test: last.unwrap_or(0) })
    }

    /// The entries in order of test, with those of one test added up.
    pub fn sorted<'a>(entries: impl Iterator<Item = (u32, &'a [u8])>) -> Self {
        let mut entries: Vec<(u32, &[u8])> = entries.collect();
        entries.sort_by_key(|&(test, _)| test);
        let mut column = Self::default();
        for same in entries.chunk_by(|a, b| a.0 == b.0) {
            if let [(test, only)] = same {
                column.push(*test, only);
            } else {
                let Counts { counters, bitmap } = Counts::sum(same.iter().map(|entry| entry.1));
                let mut stored = Vec::new();
                Counts::write(counters.into_iter(), &bitmap, &mut stored);
                column.push(same[0].0, &stored);
            }
        }
        column
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn push(&mut self, test: u32, counts: &[u8]) {
        put(test.wrapping_sub(self.last_test).into(), &mut self.bytes);
        put_sized(counts, &mut self.bytes);
        self.last_test = test;
    }

    /// Each test, with its counts as they are stored.
    pub fn entries(&self) -> impl Iterator<Item = (u32, &[u8])> {
        let (mut rest, mut last) = (&self.bytes[..], 0);
        std::iter::from_fn(move || take_entry(&mut rest, last).inspect(|entry| last = entry.0))
    }
}

fn take_entry<'a>(rest: &mut &'a [u8], last_test: u32) -> Option<(u32, &'a [u8])> {
    let test = last_test.wrapping_add(take(rest)? as u32);
    let size = usize::try_from(take(rest)?).ok()?;
    Some((test, rest.split_off(..size)?))
}

impl Counts {
    pub fn write(counters: impl ExactSizeIterator<Item = u64>, bitmap: &[u8], out: &mut Vec<u8>) {
        put(counters.len() as u64, out);
        counters.for_each(|count| put(count, out));
        out.extend_from_slice(bitmap);
    }

    pub fn read(stored: &[u8]) -> Self {
        Self::sum([stored].into_iter())
    }

    pub fn sum<'a>(all: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut sum = Self::default();
        for mut stored in all {
            let count = take(&mut stored).unwrap_or(0).min(stored.len() as u64) as usize;
            sum.counters.resize(sum.counters.len().max(count), 0);
            for total in &mut sum.counters[..count] {
                *total = total.saturating_add(take(&mut stored).unwrap_or(0));
            }
            sum.bitmap.resize(sum.bitmap.len().max(stored.len()), 0);
            sum.bitmap.iter_mut().zip(stored).for_each(|(total, bits)| *total |= bits);
        }
        sum
    }
}

#[inline]
pub(super) fn put(number: u64, out: &mut Vec<u8>) {
    leb128::write::unsigned(out, number).expect("a vector takes any bytes");
}

pub(super) fn put_sized(bytes: &[u8], out: &mut Vec<u8>) {
    put(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

#[inline]
fn take(rest: &mut &[u8]) -> Option<u64> {
    leb128::read::unsigned(rest).ok()
}
