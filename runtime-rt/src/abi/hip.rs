//! What clang's HIP constructors call, and what programs call for modules that they load.

use core::ffi::{c_int, c_void};

use crate::hip;

define! {
    /// The wrapper of `__hipRegisterVar` has seen this table, and which binary it belongs to.
    fn offload_register_shadow_variable(_placeholder: *const c_void) {}

    /// These cover only kernels, so the collector registers placeholders of its own.
    fn offload_register_section_shadow_variable(_placeholder: *const c_void) {}

    fn offload_register_dynamic_module(status: c_int, module: *const usize, image: *const u8) {
        // SAFETY: the header asks for the result and the arguments of a load.
        unsafe {
            if status == 0 && !hip::knows(*module) {
                hip::register_module(status, module, image);
            }
        }
    }

    fn offload_unregister_dynamic_module(module: usize) {
        hip::unregister_module(module);
    }
}
