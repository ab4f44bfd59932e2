//! Access to byte slices that cannot panic. What lies out of range reads as empty or as zero.

use core::ops::Range;

use profmill_layout::PointerWidth;

pub const WIDTH: PointerWidth =
    if usize::BITS == 32 { PointerWidth::Bits32 } else { PointerWidth::Bits64 };

#[inline(never)]
pub fn part(bytes: &[u8], range: Range<usize>) -> &[u8] {
    bytes.get(range).unwrap_or_default()
}

#[inline(always)]
pub fn after(bytes: &[u8], offset: usize) -> &[u8] {
    bytes.get(offset..).unwrap_or_default()
}

#[inline(always)]
fn array_at<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    after(bytes, offset).first_chunk().copied().unwrap_or([0; N])
}

#[cfg(feature = "hip")]
pub fn u16_at(bytes: &[u8], offset: usize) -> usize {
    u16::from_le_bytes(array_at(bytes, offset)).into()
}

#[inline(always)]
pub fn u32_at(bytes: &[u8], offset: usize) -> usize {
    u32::from_le_bytes(array_at(bytes, offset)) as usize
}

#[inline(always)]
pub fn u64_at(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(array_at(bytes, offset))
}

#[inline(always)]
pub fn pointer_at(bytes: &[u8], offset: usize) -> u64 {
    usize::from_le_bytes(array_at(bytes, offset)) as u64
}

/// Copies `source` to `offset` if all of it fits there.
pub fn put(bytes: &mut [u8], offset: usize, source: &[u8]) -> bool {
    let target = bytes.get_mut(offset..).and_then(|rest| rest.get_mut(..source.len()));
    target.map(|target| target.copy_from_slice(source)).is_some()
}

pub fn put_u64(bytes: &mut [u8], offset: usize, value: u64) {
    if let Some(word) = bytes.get_mut(offset..).and_then(<[u8]>::first_chunk_mut) {
        *word = value.to_le_bytes();
    }
}

/// The offset of the first byte from `start` on that is not zero.
pub fn first_nonzero(bytes: &[u8], start: usize) -> Option<usize> {
    // Pools end in pages of zeros.
    let words = after(bytes, start).as_chunks().0;
    let start = start + 8 * words.iter().take_while(|&&word| u64::from_ne_bytes(word) == 0).count();
    after(bytes, start).iter().position(|&byte| byte != 0).map(|skipped| start + skipped)
}

/// The C string that `bytes` starts with.
#[cfg(any(feature = "hip", target_os = "linux"))]
pub fn until_zero(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// Rounds up to a multiple of `unit`, which is a power of two.
pub const fn round_up(size: usize, unit: usize) -> usize {
    size + (size.wrapping_neg() & unit.wrapping_sub(1))
}

/// The decimal number that `text` starts with, and what follows it.
pub fn leading_number(mut text: &[u8]) -> Option<(u32, &[u8])> {
    let mut number = None;
    while let [digit @ b'0'..=b'9', rest @ ..] = text {
        number = Some(number.unwrap_or(0u32).checked_mul(10)?.checked_add((digit - b'0').into())?);
        text = rest;
    }
    Some((number?, text))
}

/// The decimal number that is all of `text`.
pub fn number(text: &[u8]) -> Option<u32> {
    leading_number(text).and_then(|(number, rest)| rest.is_empty().then_some(number))
}
