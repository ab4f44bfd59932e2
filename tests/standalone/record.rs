//! A test record that is cut short or damaged gets an error, and never a panic.

use profmill_tests::stored_record::{STORED, plain_chunks, question, with_chunks};

#[test]
fn a_record_cut_anywhere_is_refused() {
    assert_eq!(question(STORED).unwrap(), 2);
    for length in 0..STORED.len() {
        assert!(question(&STORED[..length]).is_err(), "{length} bytes were taken");
    }
}

#[test]
fn a_wrong_byte_gives_an_answer_or_an_error() {
    let chunks = plain_chunks();
    assert_eq!(question(&with_chunks(&chunks)).unwrap(), 2);
    let mut refused = 0;
    // The first chunk is JSON, which a library parses.
    for (index, chunk) in chunks.iter().enumerate().skip(1) {
        for (offset, wrong) in (0..chunk.len()).flat_map(|at| [0, 3, 0x7f, 0xff].map(|b| (at, b))) {
            let mut damaged = chunks.clone();
            damaged[index][offset] = wrong;
            match question(&with_chunks(&damaged)) {
                Ok(tests) => assert!(tests <= 3),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 0);
}
