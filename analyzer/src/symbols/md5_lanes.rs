//! MD5 (RFC 1321) of many names at once. One digest is a chain of dependent steps that no
//! vector instruction can shorten, so each vector lane works on a name of its own, and takes
//! the next name when it is done. Hashing names is otherwise a third of reading a raw file.

use std::sync::LazyLock;

use multiversion::multiversion;

use crate::support::parallel::items_per_task;
use crate::support::pool::prelude::*;

const LANES: usize = 32;
const BLOCK_BYTES: usize = 64;
const START: [u32; 4] = [0x6745_2301, 0xefcd_ab89, 0x98ba_dcfe, 0x1032_5476];

/// One 32-bit word of each lane.
type Words = [u32; LANES];

static SINES: LazyLock<[u32; 64]> = LazyLock::new(|| {
    std::array::from_fn(|step| ((step as f64 + 1.0).sin().abs() * 2f64.powi(32)) as u32)
});

/// What [`md5`](crate::symbols::name::md5) gives for each of `names`.
pub(crate) fn md5_of_each(names: &[&[u8]]) -> Vec<u64> {
    let per_task = items_per_task(names.len(), names.iter().map(|name| name.len()).sum());
    if per_task < names.len() {
        names.par_chunks(per_task).flat_map_iter(in_lanes).collect()
    } else {
        in_lanes(names)
    }
}

fn in_lanes(names: &[&[u8]]) -> Vec<u64> {
    let mut digests = vec![0; names.len()];
    let mut waiting = 0..names.len();
    // Each lane's name, and the offset of its next block.
    let mut lanes: [Option<(usize, usize)>; LANES] =
        std::array::from_fn(|_| waiting.next().map(|name| (name, 0)));
    let mut state = START.map(|word| [word; LANES]);
    let mut blocks = [[0; LANES]; 16];
    while lanes.iter().any(Option::is_some) {
        for (lane, job) in lanes.iter().enumerate() {
            let Some((name, offset)) = *job else { continue };
            for (words, &bytes) in
                blocks.iter_mut().zip(padded_block(names[name], offset).as_chunks().0)
            {
                words[lane] = u32::from_le_bytes(bytes);
            }
        }
        compress(&mut state, &blocks, &SINES);
        for (lane, job) in lanes.iter_mut().enumerate() {
            let Some((name, offset)) = job else { continue };
            if is_last_block(names[*name], *offset) {
                digests[*name] = u64::from(state[0][lane]) | u64::from(state[1][lane]) << 32;
                state.iter_mut().zip(START).for_each(|(words, start)| words[lane] = start);
                *job = waiting.next().map(|name| (name, 0));
            } else {
                *offset += BLOCK_BYTES;
            }
        }
    }
    digests
}

/// The last block is the first with room for the end marker and the eight bytes of length.
fn is_last_block(name: &[u8], offset: usize) -> bool {
    name.len() + 9 <= offset + BLOCK_BYTES
}

#[inline]
fn padded_block(name: &[u8], offset: usize) -> [u8; BLOCK_BYTES] {
    let mut block = [0; BLOCK_BYTES];
    if let Some(rest) = name.get(offset..) {
        if let Some(&whole) = rest.first_chunk() {
            return whole;
        }
        block[..rest.len()].copy_from_slice(rest);
        block[rest.len()] = 0x80;
    }
    if is_last_block(name, offset) {
        block[BLOCK_BYTES - 8..].copy_from_slice(&(8 * name.len() as u64).to_le_bytes());
    }
    block
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn compress(state: &mut [Words; 4], blocks: &[Words; 16], sines: &[u32; 64]) {
    let mut work = *state;
    let input = |step: usize, word: usize| (sines[step], &blocks[word % 16]);
    round(&mut work, [7, 12, 17, 22], |b, c, d| (b & c) | (!b & d), |step| input(step, step));
    round(
        &mut work,
        [5, 9, 14, 20],
        |b, c, d| (d & b) | (!d & c),
        |step| input(16 + step, 5 * step + 1),
    );
    round(&mut work, [4, 11, 16, 23], |b, c, d| b ^ c ^ d, |step| input(32 + step, 3 * step + 5));
    round(&mut work, [6, 10, 15, 21], |b, c, d| c ^ (b | !d), |step| input(48 + step, 7 * step));
    for (sum, word) in state.as_flattened_mut().iter_mut().zip(work.as_flattened()) {
        *sum = sum.wrapping_add(*word);
    }
}

/// Inlined, so that it is compiled for each vector width and its rotations are constants.
#[inline(always)]
fn round<'a>(
    [a, b, c, d]: &mut [Words; 4],
    rotations: [u32; 4],
    mix: impl Fn(u32, u32, u32) -> u32,
    input: impl Fn(usize) -> (u32, &'a Words),
) {
    for first in [0, 4, 8, 12] {
        let inputs = [input(first), input(first + 1), input(first + 2), input(first + 3)];
        for lane in 0..LANES {
            let step = |index: usize, a: u32, b: u32, c: u32, d: u32| {
                let (sine, words) = inputs[index];
                let sum = a.wrapping_add(sine).wrapping_add(words[lane]).wrapping_add(mix(b, c, d));
                b.wrapping_add(sum.rotate_left(rotations[index]))
            };
            a[lane] = step(0, a[lane], b[lane], c[lane], d[lane]);
            d[lane] = step(1, d[lane], a[lane], b[lane], c[lane]);
            c[lane] = step(2, c[lane], d[lane], a[lane], b[lane]);
            b[lane] = step(3, b[lane], c[lane], d[lane], a[lane]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_library_at_every_length() {
        let text: Vec<u8> = (0..600u32).map(|index| (index * index % 251) as u8).collect();
        let names: Vec<&[u8]> = (0..300).map(|index| &text[index..][..index * 7 % 300]).collect();
        for count in [0, 1, LANES, names.len()] {
            let expected: Vec<u64> =
                names[..count].iter().map(|name| crate::symbols::name::md5(name)).collect();
            assert_eq!(md5_of_each(&names[..count]), expected);
        }
    }
}
