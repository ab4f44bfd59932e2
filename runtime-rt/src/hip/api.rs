//! The calls that the collector makes to HIP.

use core::ffi::{CStr, c_char, c_int};

use super::function::{Function, call, hip_function};
use crate::arena;
use crate::bytes::{after, until_zero};
use crate::error::{Error, Result};
use crate::text::Text;

/// A pointer that only HIP follows: a handle, a stream, a kernel or a device address.
pub type Opaque = usize;

const DEVICE_TO_HOST: c_int = 2;

static GET_DEVICE: Function = hip_function!("hipGetDevice");
static SET_DEVICE: Function = hip_function!("hipSetDevice");
static SYNCHRONIZE: Function = hip_function!("hipDeviceSynchronize");
static PROPERTIES: Function = hip_function!("hipGetDevicePropertiesR0600");
static PROPERTIES_5: Function = hip_function!("hipGetDeviceProperties");
static GET_GLOBAL: Function = hip_function!("hipModuleGetGlobal");
static REGISTER: Function = hip_function!("__hipRegisterVar");
static GET_ADDRESS: Function = hip_function!("hipGetSymbolAddress");
static COPY: Function = hip_function!("hipMemcpy");

/// Looks up all that is called under the collector's lock. A look-up takes the loader's lock, which
/// a library's constructor holds while it waits for ours.
pub fn prepare() {
    let devices = [&GET_DEVICE, &SET_DEVICE, &SYNCHRONIZE, &PROPERTIES, &PROPERTIES_5];
    for function in devices.into_iter().chain([&GET_GLOBAL, &REGISTER, &GET_ADDRESS, &COPY]) {
        _ = function.address();
    }
}

fn check(status: Result<c_int>) -> Result {
    match status? {
        0 => Ok(()),
        code => Err(Error::hip(code as u16)),
    }
}

pub fn current_device() -> Result<c_int> {
    let mut device = 0;
    // SAFETY: the pointer is to an `int`.
    check(unsafe { call!(GET_DEVICE, (&mut device => &mut c_int) -> c_int) })?;
    Ok(device)
}

/// Negative if HIP does not know the stream.
pub fn device_of(stream: Opaque) -> c_int {
    // The null stream, `hipStreamLegacy` and `hipStreamPerThread`. The function below would follow
    // the second as a pointer, and knows no current device before a thread's first call.
    if stream <= 2 {
        return current_device().unwrap_or(-1);
    }
    static DEVICE_OF: Function = hip_function!("hipGetStreamDeviceId");
    // SAFETY: HIP looks a stream up before it follows it.
    unsafe { call!(DEVICE_OF, (stream => Opaque) -> c_int) }.unwrap_or(-1)
}

/// Runs `action` with `device` current and idle.
pub fn when_idle(device: c_int, action: &mut dyn FnMut() -> Result) -> Result {
    // SAFETY: takes no pointer.
    let select = |device| check(unsafe { call!(SET_DEVICE, (device => c_int) -> c_int) });
    let before = current_device()?;
    if before != device {
        select(device)?;
    }
    // After a kernel has failed, so does this, but what was counted may still be there to read.
    // SAFETY: takes nothing.
    _ = unsafe { call!(SYNCHRONIZE, () -> c_int) };
    let result = action();
    if before != device {
        select(before)?;
    }
    result
}

/// Appends the device's architecture with its features, such as `gfx90a:sramecc+:xnack-`.
pub fn architecture(device: c_int, out: &mut Text) -> Result {
    /// Over twice the size of any release's `hipDeviceProp_t`.
    #[repr(align(8))]
    struct Properties([u8; 4096]);
    let mut properties = Properties([0; _]);
    let room = &raw mut properties;
    // HIP 6 moved `gcnArchName`, and renamed the function.
    // SAFETY: either function fills less than the room that it gets.
    let (status, offset) = unsafe {
        match call!(PROPERTIES, (room => *mut Properties, device => c_int) -> c_int) {
            Ok(status) => (Ok(status), 1160),
            _ => (call!(PROPERTIES_5, (room => *mut Properties, device => c_int) -> c_int), 396),
        }
    };
    check(status)?;
    out.push(until_zero(after(&properties.0, offset)));
    Ok(())
}

/// Where code came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// A fat binary that is linked into this module.
    Linked(Opaque),
    /// A `hipModule_t`.
    Loaded(Opaque),
}

/// Device memory that HIP has resolved by its symbol, and so can copy.
#[derive(Clone, Copy)]
pub struct Resolved(pub Opaque);

impl Origin {
    /// Finds a variable on the current device. HIP ends the program if a linked code object lacks
    /// the name, or if a loaded one belongs to another device.
    pub fn resolve(self, name: &CStr, size: usize) -> Result<Resolved> {
        let (mut address, name) = (0, name.as_ptr());
        match self {
            // SAFETY: the module is loaded, the name is a C string, and the results have room.
            Self::Loaded(module) => check(unsafe {
                call!(GET_GLOBAL, (&mut address => &mut Opaque, &mut 0 => &mut usize,
                    module => Opaque, name => *const c_char) -> c_int)
            })?,
            Self::Linked(binary) => {
                // HIP knows a variable by the address of a placeholder on the host.
                let key = arena::allocate(1).ok_or(Error::OUT_OF_MEMORY)?.as_ptr() as Opaque;
                // SAFETY: the binary is registered, and HIP copies the name.
                check(unsafe {
                    call!(REGISTER, (binary => Opaque, key => Opaque,
                        name => *const c_char, name => *const c_char,
                        0 => c_int, size => usize, 0 => c_int, 0 => c_int) -> ())?;
                    call!(GET_ADDRESS, (&mut address => &mut Opaque, key => Opaque) -> c_int)
                })?;
            }
        }
        Ok(Resolved(address))
    }
}

impl Resolved {
    pub fn copy_to(self, out: &mut [u8]) -> Result {
        // SAFETY: the pointer and the length are a slice's, and HIP checks them against the symbol.
        check(unsafe {
            call!(COPY, (out.as_mut_ptr() => *mut u8, self.0 => Opaque, out.len() => usize,
                DEVICE_TO_HOST => c_int) -> c_int)
        })
    }
}
