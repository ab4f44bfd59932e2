//! Test records. Each four bytes of the input are one edit to the inflated chunks of a real record.

#[path = "../../tests/src/stored_record.rs"]
mod stored_record;

use stored_record::{plain_chunks, question, with_chunks};

pub fn check(bytes: &[u8]) -> bool {
    let mut chunks = plain_chunks();
    for &[chunk, edit, offset, byte] in bytes.as_chunks().0 {
        let chunk = usize::from(chunk) % chunks.len();
        let chunk = &mut chunks[chunk];
        let offset = (usize::from(edit / 3) << 8 | usize::from(offset)) % (chunk.len() + 1);
        match (edit % 3, chunk.get_mut(offset)) {
            (0, Some(old)) => *old = byte,
            (1, Some(_)) => _ = chunk.remove(offset),
            _ => chunk.insert(offset, byte),
        }
    }
    _ = question(&with_chunks(&chunks));
    true
}
