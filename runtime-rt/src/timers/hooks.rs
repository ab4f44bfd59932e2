//! This module's copy of the hooks, which passes each call on to the owner.

use core::ffi::{c_int, c_void};
use core::ops::ControlFlow;
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr};

use super::binaries::{self, each_loaded};
use super::{escapes, output, threads};
use crate::bytes::u32_at;

core::arch::global_asm!(
    include_str!("hooks.s"),
    enter = sym ENTER,
    exit = sym EXIT,
    interface = sym INTERFACE,
    note_type = const INTERFACE_VERSION,
);

unsafe extern "C" {
    fn __cxa_atexit(run: extern "C" fn(*mut c_void), with: *mut c_void, by: *mut c_void) -> c_int;
}

/// Takes a function, the address that it returns to, and the stack pointer.
type Hook = unsafe extern "C" fn(usize, usize, usize);

/// What other copies call in the owner. Copies of different versions keep apart.
#[repr(C)]
pub struct Interface {
    start: extern "C" fn(),
    enter: Hook,
    exit: Hook,
    pub catch: unsafe extern "C" fn(usize),
    pub jump: extern "C" fn(usize, usize),
    loaded: extern "C" fn(usize),
    unloading: extern "C" fn(usize),
}

const INTERFACE_VERSION: usize = 1;

static INTERFACE: Interface = Interface {
    start,
    enter: threads::enter,
    exit: threads::exit,
    catch: threads::catch,
    jump: threads::jump,
    loaded: binaries::loaded,
    unloading: binaries::unloading,
};

static OWNER: AtomicPtr<Interface> = AtomicPtr::new(ptr::null_mut());
static ENTER: AtomicPtr<()> = AtomicPtr::new(first_enter as _);
static EXIT: AtomicPtr<()> = AtomicPtr::new(ignore as _);

/// These run before all of the module's other constructors, and after all its other destructors.
#[used]
#[unsafe(link_section = ".init_array.00000")]
static CONSTRUCTOR: extern "C" fn() = construct;
#[used]
#[unsafe(link_section = ".fini_array.00000")]
static DESTRUCTOR: extern "C" fn() = destruct;

extern "C" fn ignore(_: usize, _: usize, _: usize) {}

/// Another module's constructor may call into this one before its own have run.
unsafe extern "C" fn first_enter(function: usize, site: usize, sp: usize) {
    // SAFETY: the arguments are a hook's.
    unsafe { (owner().enter)(function, site, sp) }
}

/// The first copy that the loader lists. That is the program's, if it has one.
pub fn owner() -> &'static Interface {
    // SAFETY: the owner is never unloaded.
    if let Some(owner) = unsafe { OWNER.load(Acquire).as_ref() } {
        return owner;
    }
    // The program may have its own, timed, `strlen` or `mmap`.
    ENTER.store(ignore as _, Relaxed);
    let mut owner = &INTERFACE;
    each_loaded(&mut |module| {
        let Some(note) = module.note(b"profmill\0", INTERFACE_VERSION) else {
            return ControlFlow::Continue(());
        };
        let address = (note.as_ptr() as usize).wrapping_add(u32_at(note, 0) as i32 as usize);
        // SAFETY: `hooks.s` has the linker put the distance to `INTERFACE` there.
        owner = unsafe { &*(address as *const Interface) };
        ControlFlow::Break(())
    });
    (owner.start)();
    OWNER.store(ptr::from_ref(owner).cast_mut(), Release);
    EXIT.store(owner.exit as _, Release);
    ENTER.store(owner.enter as _, Release);
    owner
}

extern "C" fn start() {
    static STARTED: AtomicBool = AtomicBool::new(false);
    if !STARTED.swap(true, Relaxed) {
        binaries::start();
        output::start_clock();
        threads::start();
    }
}

extern "C" fn construct() {
    let here = construct as *const () as usize;
    (owner().loaded)(here);
    let is_owner = ptr::eq(owner(), &INTERFACE);
    binaries::loaded_at(here).inspect(|module| escapes::redirect_imports(module, is_owner));
    if is_owner {
        crate::sys::note_binary();
        crate::sys::keep_loaded();
        // The name of a JIT's file depends on its program, which has yet to come.
        if !cfg!(feature = "jit") {
            output::read_settings();
        }
    }
}

extern "C" fn destruct() {
    extern "C" fn write(_: *mut c_void) {
        threads::stop();
        crate::sys::despite_parent_death(output::write_at_exit);
    }
    if !ptr::eq(owner(), &INTERFACE) {
        return (owner().unloading)(destruct as *const () as usize);
    }
    // The process is exiting. A handler that is added now runs after every library's destructors.
    // SAFETY: `write` ignores its argument, and belongs to no module that could be unloaded.
    if unsafe { __cxa_atexit(write, ptr::null_mut(), ptr::null_mut()) } != 0 {
        write(ptr::null_mut());
    }
}
