//! Hears of catches and jumps, which skip exit hooks, by pointing timed modules' imports of the
//! functions behind them at stubs. Defining those functions would do the same, but then the linker
//! would take the timers out of the archive for every program that calls one.

use core::arch::{asm, naked_asm};
use core::ffi::{CStr, c_char, c_void};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use libc::{Elf64_Sym, PROT_READ, PROT_WRITE, PT_DYNAMIC, PT_GNU_RELRO};

use super::binaries::{self, Loaded};
use super::hooks::owner;
use crate::sys;

const IMPORTS: [(&CStr, unsafe extern "C" fn()); 5] = [
    (c"__cxa_begin_catch", stub::<0>),
    (c"longjmp", stub::<1>),
    (c"_longjmp", stub::<2>),
    (c"siglongjmp", stub::<3>),
    (c"__longjmp_chk", stub::<4>),
];

static ORIGINALS: [AtomicUsize; IMPORTS.len()] = [const { AtomicUsize::new(0) }; _];

const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const R_X86_64_GLOB_DAT: u32 = 6;
const R_X86_64_JUMP_SLOT: u32 = 7;

#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: usize,
}

unsafe extern "C" {
    /// Weak, so that neither a static program nor an old C library needs libdl.
    #[link_name = "__profmill_dlsym"]
    safe static DLSYM: Option<unsafe extern "C" fn(*mut c_void, *const c_char) -> usize>;
}

/// Calls `announce`, and goes on to the original with the arguments and the stack as they were.
#[unsafe(naked)]
pub unsafe extern "C" fn stub<const INDEX: usize>() {
    naked_asm!(
        "mov rdx, rsp",
        "push rdi",
        "push rsi",
        "push rax",
        "mov esi, {index}",
        "call {announce}",
        "pop rax",
        "pop rsi",
        "pop rdi",
        "jmp qword ptr [rip + {originals} + 8 * {index}]",
        index = const INDEX,
        announce = sym announce,
        originals = sym ORIGINALS,
    )
}

unsafe extern "C" fn announce(jump_buffer: *const usize, import: usize, sp: usize) {
    // SAFETY: `sp` is as a hook's. glibc keeps the stack pointer in the seventh word of a
    // `jmp_buf`, mixed with a secret from the thread's control block.
    unsafe {
        if import == 0 {
            return (owner().catch)(sp);
        }
        let secret: usize;
        asm!("mov {}, fs:0x30", out(reg) secret, options(nostack, readonly, pure));
        let target = jump_buffer.add(6).read().rotate_right(17) ^ secret;
        // A hook's stack pointer is one return address below its caller's.
        (owner().jump)(sp, target.wrapping_sub(8));
    }
}

/// Covers the module that has this copy. The owner also covers those that are here by now and call
/// its hooks for want of their own, which a program does if a library comes first in its link.
pub fn redirect_imports(own: &Loaded, is_owner: bool) {
    const ENTER: &CStr = c"__cyg_profile_func_enter";
    let redirect_all = |module: &Loaded| {
        // SAFETY: that is what `imports` gives.
        imports(module).for_each(|(name, slot)| _ = unsafe { redirect(module, name, slot) });
    };
    redirect_all(own);
    if is_owner && own.addresses().contains(&look_up(ENTER)) {
        let borrows = |module: &Loaded| imports(module).any(|(name, _)| name == ENTER);
        binaries::all_loaded().filter(borrows).for_each(|module| redirect_all(&module));
    }
}

/// For code that calls the stubs itself.
#[cfg(feature = "jit")]
pub fn find_originals() {
    for ((name, _), original) in IMPORTS.iter().zip(&ORIGINALS) {
        original.store(look_up(name), Relaxed);
    }
}

/// Where the loader finds `name` for this module, or zero.
fn look_up(name: &CStr) -> usize {
    // SAFETY: the name is a C string.
    DLSYM.map_or(0, |dlsym| unsafe { dlsym(libc::RTLD_DEFAULT, name.as_ptr()) })
}

/// The name of each function that `module` takes from another, and where it keeps its address.
fn imports(module: &Loaded) -> impl Iterator<Item = (&CStr, usize)> {
    let dynamic = module.segments(PT_DYNAMIC).next().map_or(&[][..], |it| module.bytes(it));
    let entries = dynamic.as_chunks::<8>().0.as_chunks::<2>().0;
    let value = move |tag: usize| {
        entries
            .iter()
            .find(|[it, _]| *it == tag.to_ne_bytes())
            .map(|it| usize::from_ne_bytes(it[1]))
    };
    // The loader adds the bias to these only if the section is writable.
    let bias = module.bias();
    let address = move |tag| value(tag).map(|at| if at < bias { at + bias } else { at });
    let tables = [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)].into_iter();
    let relocations = tables.filter_map(move |(start, size)| {
        let (start, count) = (address(start)?, value(size)? / size_of::<Relocation>());
        // SAFETY: the loader has used these tables, here and below.
        (count != 0)
            .then(|| unsafe { core::slice::from_raw_parts(start as *const Relocation, count) })
    });
    let symbols_and_names = address(DT_SYMTAB).zip(address(DT_STRTAB));
    let slots = relocations.flatten();
    slots.filter(|it| matches!(it.kind, R_X86_64_GLOB_DAT | R_X86_64_JUMP_SLOT)).filter_map(
        move |it| {
            let (symbols, names) = symbols_and_names?;
            // SAFETY: as above.
            let symbol = unsafe { &*(symbols as *const Elf64_Sym).add(it.symbol as usize) };
            // SAFETY: as above.
            let name =
                || unsafe { CStr::from_ptr((names + symbol.st_name as usize) as *const c_char) };
            // With a value, it is defined here, or a search would find this very slot's thunk.
            (symbol.st_value == 0).then(|| (name(), bias + it.offset))
        },
    )
}

/// # Safety
/// `slot` is where `module` keeps the address of the function `name`.
unsafe fn redirect(module: &Loaded, name: &CStr, slot: usize) -> Option<()> {
    let ((_, stub), original) = IMPORTS.iter().zip(&ORIGINALS).find(|((it, _), _)| *it == name)?;
    let page_of = |address: usize| address & sys::page_size().wrapping_neg();
    let is_read_only = module.segments(PT_GNU_RELRO).any(|segment| {
        let start = module.bias() + segment.p_vaddr as usize;
        (page_of(start)..page_of(start + segment.p_memsz as usize)).contains(&slot)
    });
    // SAFETY: the slot's page is left as the loader had it.
    unsafe {
        let protect = |how| !is_read_only || libc::mprotect(page_of(slot) as _, 1, how) == 0;
        original.store(look_up(name), Relaxed);
        if original.load(Relaxed) != 0 && protect(PROT_READ | PROT_WRITE) {
            (slot as *mut usize).write_volatile(*stub as usize);
            protect(PROT_READ);
        }
    }
    Some(())
}
