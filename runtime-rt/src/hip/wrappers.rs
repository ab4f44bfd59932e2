//! The functions of HIP that this module defines itself, to see code come, run and go.
//!
//! Each passes its arguments on to HIP, and returns HIP's result. A launch asks HIP nothing
//! afterwards, which would replace the error that `hipGetLastError` reports.

use core::ffi::{CStr, c_char, c_int, c_uint};

use super::api::{self, Opaque, Origin};
use super::catalog::TABLE_PREFIX;
use super::function::{Function, call, hip_function};
use super::image::Image;
use super::source::Source;
use super::{launches, lock};
use crate::buffer::Buffer;
use crate::error::{Error, Result};
use crate::sys::library::export;
use crate::sys::{self, hide};
use crate::text::{Long, Text};

/// `hipErrorSharedObjectInitFailed`, for when there is no HIP to call.
const NO_HIP: c_int = 303;

#[derive(Clone, Copy)]
#[repr(C)]
struct Dim3([c_uint; 3]);

/// `hipLaunchParams`.
#[repr(C)]
struct Launch {
    kernel: Opaque,
    sizes: [Dim3; 2],
    arguments: Opaque,
    shared_memory: usize,
    stream: Opaque,
}

/// `hipFunctionLaunchParams`.
#[repr(C)]
struct FunctionLaunch {
    function: Opaque,
    sizes: [c_uint; 7],
    stream: Opaque,
    arguments: Opaque,
}

/// How both `hipLaunchConfig_t` and `HIP_LAUNCH_CONFIG` begin.
#[repr(C)]
struct Configuration {
    sizes: [Dim3; 2],
    shared_memory: usize,
    stream: Opaque,
}

/// What the compiler passes to `__hipRegisterFatBinary`.
#[repr(C)]
struct FatBinary {
    magic: [u8; 4],
    version: c_uint,
    image: *const u8,
}

/// Defines a function under each name, in which `$forward` calls HIP's own.
macro_rules! wrap {
    ($visibility:ident [$($name:literal),+] $parameters:tt -> $result:ty, |$forward:ident| $body:expr) => {
        $(wrap!($visibility $name $parameters -> $result, |$forward| $body);)+
    };
    ($visibility:ident $name:literal ($($parameter:ident: $type:ty),*) -> $result:ty,
        |$forward:ident| $body:expr) => {
        const _: () = {
            #[unsafe(export_name = $name)]
            unsafe extern "C" fn wrapper($($parameter: $type),*) -> $result {
                static REAL: Function = hip_function!($name);
                // SAFETY: the program's own call, with the types of HIP's header.
                let $forward = || unsafe { call!(REAL, ($($parameter => $type),*) -> $result) };
                $body
            }
        };
        $visibility!($name);
    };
}

/// Wraps functions that launch `$kernel`, if they name one, in `$stream`.
macro_rules! wrap_launch {
    ($($names:tt $parameters:tt => $kernel:expr, $stream:expr;)*) => {$(
        wrap!(export $names $parameters -> c_int, |forward| {
            let device = api::device_of($stream);
            let status = forward().unwrap_or(NO_HIP);
            if status == 0 {
                launches::note($kernel, device);
            }
            status
        });
    )*};
}

wrap_launch! {
    ["hipLaunchKernel", "hipLaunchKernel_spt"]
    (kernel: Opaque, grid: Dim3, block: Dim3, arguments: Opaque, shared: usize, stream: Opaque)
        => Some(kernel), stream;
    ["hipLaunchCooperativeKernel", "hipLaunchCooperativeKernel_spt"]
    (kernel: Opaque, grid: Dim3, block: Dim3, arguments: Opaque, shared: c_uint, stream: Opaque)
        => Some(kernel), stream;
    ["hipExtLaunchKernel"]
    (kernel: Opaque, grid: Dim3, block: Dim3, arguments: Opaque, shared: usize, stream: Opaque,
        start: Opaque, stop: Opaque, flags: c_int)
        => Some(kernel), stream;
    ["hipLaunchKernelExC"] (how: Option<&Configuration>, kernel: Opaque, arguments: Opaque)
        => Some(kernel), how.map_or(0, |how| how.stream);
    ["hipDrvLaunchKernelEx"]
    (how: Option<&Configuration>, function: Opaque, arguments: Opaque, extra: Opaque)
        => None, how.map_or(0, |how| how.stream);
    ["hipLaunchByPtr"] (kernel: Opaque) => Some(kernel), 0;
    ["hipGraphLaunch", "hipGraphLaunch_spt"] (graph: Opaque, stream: Opaque) => None, stream;
    ["hipModuleLaunchKernel"]
    (function: Opaque, x: c_uint, y: c_uint, z: c_uint, block_x: c_uint, block_y: c_uint,
        block_z: c_uint, shared: c_uint, stream: Opaque, arguments: Opaque, extra: Opaque)
        => None, stream;
    ["hipModuleLaunchCooperativeKernel"]
    (function: Opaque, x: c_uint, y: c_uint, z: c_uint, block_x: c_uint, block_y: c_uint,
        block_z: c_uint, shared: c_uint, stream: Opaque, arguments: Opaque)
        => None, stream;
    // HIP 5 declares these two for C++ only.
    ["hipExtModuleLaunchKernel",
        "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j"]
    (function: Opaque, x: c_uint, y: c_uint, z: c_uint, block_x: c_uint, block_y: c_uint,
        block_z: c_uint, shared: usize, stream: Opaque, arguments: Opaque, extra: Opaque,
        start: Opaque, stop: Opaque, flags: c_uint)
        => None, stream;
    ["hipHccModuleLaunchKernel",
        "_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_"]
    (function: Opaque, x: c_uint, y: c_uint, z: c_uint, block_x: c_uint, block_y: c_uint,
        block_z: c_uint, shared: usize, stream: Opaque, arguments: Opaque, extra: Opaque,
        start: Opaque, stop: Opaque)
        => None, stream;
}

wrap!(export ["hipLaunchCooperativeKernelMultiDevice", "hipExtLaunchMultiKernelMultiDevice"]
(list: *const Launch, count: c_uint, flags: c_uint) -> c_int, |forward| {
    // SAFETY: HIP asks for null or that many launches.
    let list = unsafe { items(list, count) }.iter();
    launch_on_several(list.map(|launch| (Some(launch.kernel), launch.stream)), forward)
});

wrap!(export "hipModuleLaunchCooperativeKernelMultiDevice"
(list: *const FunctionLaunch, count: c_uint, flags: c_uint) -> c_int, |forward| {
    // SAFETY: HIP asks for null or that many launches.
    let list = unsafe { items(list, count) }.iter();
    launch_on_several(list.map(|launch| (None, launch.stream)), forward)
});

/// Takes the kernel and the stream of each launch. Some may have run even if the call fails.
fn launch_on_several(
    list: impl Iterator<Item = (Option<Opaque>, Opaque)>,
    forward: impl FnOnce() -> Result<c_int>,
) -> c_int {
    let mut planned = Buffer::new();
    for (kernel, stream) in list {
        _ = planned.push((kernel, api::device_of(stream)));
    }
    let status = forward().unwrap_or(NO_HIP);
    planned.iter().for_each(|&(kernel, device)| launches::note(kernel, device));
    status
}

/// # Safety
/// `list` is null or has `count` items. A negative `int` counts as none.
unsafe fn items<'a, T>(list: *const T, count: c_uint) -> &'a [T] {
    match usize::try_from(count as c_int) {
        // SAFETY: the caller vouches for the list.
        Ok(count) if !list.is_null() => unsafe { core::slice::from_raw_parts(list, count) },
        _ => &[],
    }
}

// These four are hidden, so that each module collects the code that is linked into it.

wrap!(hide "__hipRegisterFatBinary" (binary: &FatBinary) -> Opaque, |forward| {
    let handle = forward().unwrap_or(0);
    if handle != 0 {
        let image = match &binary.magic {
            // SAFETY: under this magic, it is an image in this module, where it stays.
            b"FPIH" => unsafe { Image::at(binary.image) },
            _ => Image::of(&[]),
        };
        api::prepare();
        image.prepare();
        _ = lock::with(|collector| collector.link(handle, image));
    }
    handle
});

wrap!(hide "__hipRegisterFunction"
(binary: Opaque, kernel: Opaque, host_name: Opaque, name: Opaque, thread_limit: c_uint,
    thread: Opaque, block: Opaque, block_size: Opaque, grid_size: Opaque, wave_size: Opaque) -> (),
|forward| {
    if forward().is_ok() {
        _ = lock::with(|collector| collector.add_kernel(binary, kernel));
    }
});

wrap!(hide "__hipRegisterVar"
(binary: Opaque, placeholder: Opaque, host_name: Opaque, name: *const c_char, external: c_int,
    size: usize, constant: c_int, global: c_int) -> (),
|forward| {
    // SAFETY: the compiler passes a C string.
    if forward().is_ok() && unsafe { CStr::from_ptr(name) }.to_bytes().starts_with(TABLE_PREFIX) {
        _ = lock::with(|collector| collector.add_table(binary));
    }
});

wrap!(hide "__hipUnregisterFatBinary" (binary: Opaque) -> (), |forward| {
    _ = lock::with(|collector| collector.remove(Origin::Linked(binary)));
    _ = forward();
});

wrap!(export "hipModuleLoad" (module: *mut Opaque, path: *const c_char) -> c_int, |forward| {
    let status = forward().unwrap_or(NO_HIP);
    if status == 0 {
        // SAFETY: HIP has read the one as a C string, and filled the other.
        let (path, module) = unsafe { (CStr::from_ptr(path), *module) };
        let name: &mut Text = &mut Long::new();
        sys::from_c_name(path, name);
        let view = name.c_str().and_then(|name| {
            let file = sys::File::open(name, sys::Access::Read)?;
            file.view(file.status()?.len)
        });
        match view {
            Ok(view) => loaded(module, Image::of(&view)),
            Err(error) => error.report("cannot look for counters in", name),
        }
    }
    status
});

wrap!(export ["hipModuleLoadData", "hipModuleLoadFatBinary"]
(module: *mut Opaque, image: *const u8) -> c_int, |forward| {
    // SAFETY: the arguments are those of a load with this status.
    unsafe { register_module(forward().unwrap_or(NO_HIP), module, image) }
});

wrap!(export "hipModuleLoadDataEx"
(module: *mut Opaque, image: *const u8, count: c_uint, options: Opaque, values: Opaque) -> c_int,
|forward| {
    // SAFETY: the arguments are those of a load with this status.
    unsafe { register_module(forward().unwrap_or(NO_HIP), module, image) }
});

wrap!(export "hipModuleUnload" (module: Opaque) -> c_int, |forward| {
    unregister_module(module);
    forward().unwrap_or(NO_HIP)
});

/// Returns `status`.
///
/// # Safety
/// If `status` is zero, HIP has just loaded `*module`, from `image` unless that is null.
pub unsafe fn register_module(status: c_int, module: *const Opaque, image: *const u8) -> c_int {
    if status == 0 && !image.is_null() {
        // SAFETY: the caller vouches for both.
        unsafe { loaded(*module, Image::at(image)) };
    }
    status
}

pub fn unregister_module(module: Opaque) {
    _ = lock::with(|collector| collector.remove(Origin::Loaded(module)));
}

fn loaded(module: Opaque, image: Image) {
    launches::note_process();
    api::prepare();
    // Copies what it needs now, since the program may free the image.
    let source =
        api::current_device().and_then(|at| Source::new(Origin::Loaded(module), at, image));
    match source.and_then(|source| lock::with(|collector| collector.load(source))?) {
        Ok(()) | Err(Error::NOT_INSTRUMENTED) => {}
        Err(error) => error.report("cannot look for counters in", b"a HIP module"),
    }
}
