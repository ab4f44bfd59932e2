//! The session of a module that has no files, threads or signals.

use crate::buffer::Buffer;
use crate::file::Scratch;

pub struct Session {
    /// The latest profile that the host of a WebAssembly module asked for.
    pub captured: Buffer<u8>,
    pub scratch: Scratch,
}

pub fn with<T>(action: impl FnOnce(&mut Session) -> T) -> T {
    static mut SESSION: Session = Session { captured: Buffer::new(), scratch: [0; _] };
    let session = &raw mut SESSION;
    // SAFETY: wasm linkers refuse this build for a module with threads, the header forbids them to
    // other programs, and no action calls `with`.
    action(unsafe { &mut *session })
}
