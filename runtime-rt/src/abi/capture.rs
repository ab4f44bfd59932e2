//! How the host of a WebAssembly module takes its profile. `docs/wasm.md` has the other side.
//!
//! The export is data, because a linker may wrap each exported function in the program's
//! constructors and exit handlers.

use core::ffi::c_int;
use core::ptr;

use super::status;
use crate::buffer::Buffer;
use crate::counts::Counts;
use crate::error::Result;
use crate::module::Module;
use crate::run::Run;
use crate::session::{self, Session};
use crate::values::live;

#[repr(C)]
struct Capture {
    function: extern "C" fn() -> c_int,
    /// For the host to put in `__stack_pointer`, which a trap may have left anywhere.
    stack_top: *const Stack,
    /// What `function` leaves: the profile if it returned zero, and else the reason.
    bytes: *const u8,
    len: usize,
}

#[repr(align(16))]
struct Stack([u8; 16 << 10]);

static mut STACK: Stack = Stack([0; _]);

#[unsafe(export_name = "__profmill_capture")]
static mut CAPTURE: Capture = Capture {
    function: capture,
    stack_top: (&raw const STACK).wrapping_add(1),
    bytes: ptr::null(),
    len: 0,
};

/// Instrumented objects refer to it.
#[unsafe(export_name = "__llvm_profile_runtime")]
static RUNTIME: c_int = 0;

extern "C" fn capture() -> c_int {
    session::with(|session| {
        let result = fill(session);
        let bytes = result.map_or_else(|error| error.reason().as_bytes(), |()| &session.captured);
        // SAFETY: there is one thread, and nothing refers to the fields.
        unsafe { (CAPTURE.bytes, CAPTURE.len) = (bytes.as_ptr(), bytes.len()) };
        status(result)
    })
}

fn fill(Session { captured, scratch }: &mut Session) -> Result {
    *captured = Buffer::new();
    let module = Module::own()?;
    if module.shape.counters_size == 0 {
        return Ok(());
    }
    let run = Run { module, counts: Counts::live(module), values: &live::unwritten(module)? };
    run.stream(None, scratch, &mut |_, bytes| captured.extend(bytes))
}

define! {
    /// clang 19 and older call these two, though the linker gives the sections' bounds.
    fn register_function(_record: *const u8) {}

    fn register_names_function(_names: *const u8, _size: u64) {}
}
