//! The analyzer as the page has it, for a host with WASI and no JavaScript. Merges each piece of
//! its input by itself, and writes the result, or nothing for a piece that is refused. A piece is
//! a 32-bit length and that many bytes.

#![cfg_attr(target_arch = "wasm32", no_main)]

#[cfg(not(target_arch = "wasm32"))]
fn main() {}

#[cfg(target_feature = "simd128")]
#[path = "../src/memcmp.rs"]
mod memcmp;

#[cfg(target_arch = "wasm32")]
mod wasi {
    use profmill_analyzer::Result;
    use profmill_analyzer::explore::Loader;

    /// A start and a length.
    type Span = [usize; 2];

    #[link(wasm_import_module = "wasi_snapshot_preview1")]
    unsafe extern "C" {
        fn fd_read(file: u32, spans: &Span, count: usize, done: &mut usize) -> u32;
        fn fd_write(file: u32, spans: &Span, count: usize, done: &mut usize) -> u32;
    }

    #[unsafe(no_mangle)]
    extern "C" fn _start() {
        let input = read();
        let mut rest = &input[..];
        while let Some((length, more)) = rest.split_first_chunk() {
            let piece;
            (piece, rest) = more.split_at(usize::from_le_bytes(*length));
            let merged = merge(piece).unwrap_or_default();
            write(&merged.len().to_le_bytes());
            write(&merged);
        }
    }

    fn merge(piece: &[u8]) -> Result<Vec<u8>> {
        let mut loader = Loader::default();
        loader.add_bytes("piece", piece);
        loader.finish()?.download.write(Default::default())
    }

    fn read() -> Vec<u8> {
        let (mut all, mut buffer, mut done) = (Vec::new(), vec![0; 1 << 16], 1);
        while done != 0 {
            let span = [buffer.as_mut_ptr() as usize, buffer.len()];
            // SAFETY: the span is the buffer's.
            assert_eq!(unsafe { fd_read(0, &span, 1, &mut done) }, 0);
            all.extend(&buffer[..done]);
        }
        all
    }

    fn write(mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (span, mut done) = ([bytes.as_ptr() as usize, bytes.len()], 0);
            // SAFETY: the span is the slice's.
            assert_eq!(unsafe { fd_write(1, &span, 1, &mut done) }, 0);
            bytes = &bytes[done..];
        }
    }
}
