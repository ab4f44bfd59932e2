//! Hears of catches and jumps, which skip exit hooks, by pointing this module's imports of the
//! functions behind them at stubs. Defining those functions would do the same, but then the linker
//! would take the timers out of the archive for every program that calls one.

use core::arch::{asm, naked_asm};
use core::ffi::{CStr, c_char, c_void};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use libc::{Elf64_Sym, PROT_READ, PROT_WRITE, PT_DYNAMIC, PT_GNU_RELRO};

use super::binaries::Loaded;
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
unsafe extern "C" fn stub<const INDEX: usize>() {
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

/// `module` is this one, and none of its other constructors has run.
pub fn redirect_imports(module: &Loaded) -> Option<()> {
    let dynamic = module.bytes(module.segments(PT_DYNAMIC).next()?).as_chunks::<8>().0;
    let entries = dynamic.as_chunks::<2>().0.iter().map(|pair| pair.map(usize::from_ne_bytes));
    let value = |tag| entries.clone().find(|&[found, _]| found == tag).map(|[_, value]| value);
    // The loader adds the bias to these only if the section is writable.
    let address =
        |tag| value(tag).map(|at| if at < module.bias() { at + module.bias() } else { at });
    let (symbols, names) = (address(DT_SYMTAB)? as *const Elf64_Sym, address(DT_STRTAB)?);
    for (start, size) in [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)] {
        let Some((start, size)) = address(start).zip(value(size)) else { continue };
        let count = size / size_of::<Relocation>();
        // SAFETY: the loader has just used these tables, and the slots that they name.
        unsafe {
            for relocation in core::slice::from_raw_parts(start as *const Relocation, count) {
                if !matches!(relocation.kind, R_X86_64_GLOB_DAT | R_X86_64_JUMP_SLOT) {
                    continue;
                }
                let symbol = &*symbols.add(relocation.symbol as usize);
                // With a value, it is defined here, or a search would find this very slot's thunk.
                if symbol.st_value == 0 {
                    let name = CStr::from_ptr((names + symbol.st_name as usize) as *const c_char);
                    redirect(module, name, module.bias() + relocation.offset);
                }
            }
        }
    }
    Some(())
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
    // SAFETY: the name is a C string, and the slot's page is left as the loader had it.
    unsafe {
        let protect = |how| !is_read_only || libc::mprotect(page_of(slot) as _, 1, how) == 0;
        original.store(DLSYM?(libc::RTLD_DEFAULT, name.as_ptr()), Relaxed);
        if original.load(Relaxed) != 0 && protect(PROT_READ | PROT_WRITE) {
            (slot as *mut usize).write_volatile(*stub as usize);
            protect(PROT_READ);
        }
    }
    Some(())
}
