//! The sizes past which an input is refused.

use crate::error::{Result, bail};

/// Bytes in one input, after any decompression.
pub const MAX_INPUT_BYTES: u64 = 4 << 30;

/// How many times its size a file may become: inflated, or as names and records in memory.
pub const MAX_INFLATION: u64 = 256;

/// Deflate reaches 1,032 on counters that are all zero, so a file may grow this many times
/// until it has [`HIGH_INFLATION_BYTES`]. So may all the members of an archive, one after another.
pub const MAX_HIGH_INFLATION: u64 = 2_000;

/// The same for all the members of an archive that has zstd in it. zstd stores a run that is
/// much like the one before it in a few bytes.
pub const MAX_ZSTD_INFLATION: u64 = 40_000;

/// See [`MAX_HIGH_INFLATION`].
pub const HIGH_INFLATION_BYTES: u64 = 256 << 20;

/// What even the smallest file may become.
pub const ANY_INFLATION_BYTES: u64 = 1 << 20;

/// Bytes of function names in one profile, after decompression.
pub const MAX_NAME_BYTES: u64 = 2 << 30;

/// The largest believable raw counter: a year of counting at 2 GHz stays below it.
pub const MAX_RAW_COUNT: u64 = 1 << 56;

/// Sums stop here, because the two values above mark pseudo-count records.
pub const MAX_COUNT: u64 = u64::MAX - 2;

/// Records may share counters, as copies of a weak function do, but the copies may not
/// outgrow their profile by more than this factor (or a million counters, if that is more).
pub const MAX_COUNTER_SHARING: u64 = 16;

/// Levels of inlined calls in a sample profile.
pub const MAX_INLINE_DEPTH: usize = 256;

/// Distinct call paths in a sum of timer files.
pub const MAX_CALL_PATHS: usize = 100_000_000;

/// Functions in one line of folded stacks. Each line repeats its callers, so the output would
/// otherwise grow with the square of the depth.
pub const MAX_FOLDED_STACK_DEPTH: u32 = 1024;

/// Archives inside archives, the outermost included.
pub const MAX_ARCHIVE_DEPTH: usize = 3;

/// Members of one archive, with those of the archives in it.
pub const MAX_ARCHIVE_MEMBERS: usize = 1_000_000;

/// Bytes of source paths in one translation unit's coverage mapping.
pub const MAX_PATH_BYTES: usize = 64 << 20;

/// Lines that one region of source spans.
pub const MAX_REGION_LINES: u32 = 2_000_000;

/// Macros inside macros, in a coverage mapping.
pub const MAX_EXPANSION_DEPTH: usize = 200;

/// Conditions in one MC/DC decision.
pub const MAX_CONDITIONS: u32 = 2_000;

/// One decision's conditions times the test vectors that ran.
pub const MAX_DECISION_CELLS: usize = 500_000;

/// MC/DC decisions in one function that have conditions inside macros.
pub const MAX_OPEN_DECISIONS: usize = 10_000;

/// Refuses an input of `size` bytes if that is past the limit.
///
/// # Errors
///
/// It is over [`MAX_INPUT_BYTES`].
pub fn check_input_size(size: u64) -> Result<()> {
    if size > MAX_INPUT_BYTES {
        bail!(TooLarge, "it is over the limit of {} GiB for one input", MAX_INPUT_BYTES >> 30);
    }
    Ok(())
}
