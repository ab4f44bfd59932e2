//! The ELF file that this module was loaded from.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicPtr, Ordering};

use libc::{Elf64_Ehdr, Elf64_Phdr};

use super::{File, page_size};
use crate::bytes::round_up;
use crate::sys::{Access, Section, elf, sections};

/// A program must run on any kernel for its processor, and Arm's have pages of 4, 16 or 64 KiB.
const LARGEST_PAGE: usize = if cfg!(target_arch = "aarch64") { 64 << 10 } else { 4 << 10 };

// The timers find these symbols in the profile runtime's object, which is always linked.
#[cfg(feature = "profiles")]
core::arch::global_asm!(include_str!("pages.s"), include_str!("sections.s"), page = const LARGEST_PAGE, runtime_mark = const crate::sys::RUNTIME_MARK);

/// Where the linker put the pieces of `pages.s`, and the section that follows them.
#[repr(C)]
struct Pages {
    counters_piece: usize,
    bitmap_piece: usize,
    next_page: usize,
}

unsafe extern "C" {
    #[link_name = "__ehdr_start"]
    pub(super) safe static HEADER: Elf64_Ehdr;
    #[link_name = "__profmill_pages"]
    safe static PAGES: Pages;
    #[link_name = "__profmill_dlopen"]
    safe static DLOPEN: Option<unsafe extern "C" fn(*const c_char, c_int) -> *mut c_void>;
}

pub const CAN_COVER: bool = true;
pub const CORRELATED_COUNTERS_LEAD: usize = 0;
pub const WHY_NOT_MAPPED: &str = match cfg!(feature = "jit") {
    true => "the counters are in a JIT's memory, so they are written at exit",
    false => "the counters share a page, so they are written at exit; link profmill_rt_end.o last",
};

pub fn relative_pointer(distance: usize) -> u64 {
    distance as u64
}

pub fn widen_pointer(stored: u64) -> usize {
    stored as usize
}

/// Whether a mapping over `section` would cover nothing else.
pub fn owns_its_pages(section: Section) -> bool {
    let page = page_size();
    // A kernel with smaller pages may load the module at any of them.
    let end = section.start + round_up(section.end - section.start, LARGEST_PAGE);
    // If our piece starts the section, our object set the order of the sections around it.
    let padded = [PAGES.counters_piece, PAGES.bitmap_piece].contains(&section.start)
        && [sections().bitmap.start, PAGES.next_page].contains(&end);
    let is_on_page = |address| round_up(address, page) == address;
    is_on_page(section.start) && (is_on_page(section.end) || padded && is_on_page(end))
}

fn segments() -> &'static [Elf64_Phdr] {
    elf::segments(&HEADER)
}

pub fn build_id() -> &'static [u8] {
    elf::build_id(&HEADER)
}

/// The name under which this module was loaded, if it is a library.
static LIBRARY_NAME: AtomicPtr<c_char> = AtomicPtr::new(ptr::null_mut());

/// Asks the loader now, since its lock cannot be taken in a signal handler or after `fork`.
pub fn note_binary() {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description.
        let info = unsafe { &*info };
        let own = info.dlpi_phdr == segments().as_ptr();
        if own {
            LIBRARY_NAME.store(info.dlpi_name.cast_mut(), Ordering::Relaxed);
        }
        own.into()
    }
    if is_library() {
        // SAFETY: `visit` ignores its last argument.
        unsafe { libc::dl_iterate_phdr(Some(visit), ptr::null_mut()) };
    }
}

/// `None` for the program itself.
fn library_name() -> Option<&'static CStr> {
    let name = NonNull::new(LIBRARY_NAME.load(Ordering::Relaxed))?;
    // SAFETY: the loader keeps the C string for as long as the module.
    Some(unsafe { CStr::from_ptr(name.as_ptr()) }).filter(|name| !name.is_empty())
}

pub fn is_library() -> bool {
    // SAFETY: always safe to call.
    unsafe { libc::getauxval(libc::AT_PHDR) as usize != segments().as_ptr() as usize }
}

/// The file that this module was loaded from. A name may have come to mean another since.
pub(super) fn open_binary(buffer: &mut [u8; 2048]) -> Option<File> {
    // SAFETY: the kernel leaves a C string there, or the result is null.
    let executed = || unsafe {
        NonNull::new(libc::getauxval(libc::AT_EXECFN) as *mut c_char)
            .map(|name| CStr::from_ptr(name.as_ptr()))
    };
    // The ELF header, the program headers and, with most linkers, the build ID.
    let start = &raw const HEADER as usize;
    let headers = size_of::<Elf64_Ehdr>() + size_of_val(segments());
    let id_end = (build_id().as_ptr_range().end as usize).wrapping_sub(start);
    let len = if id_end <= buffer.len() { id_end.max(headers) } else { headers };
    let loaded = Section { start, end: start + len.min(buffer.len()) }.bytes();
    // A process's first look into /proc costs more than all the rest of a small write.
    for name in [library_name().or_else(executed), Some(c"/proc/self/exe")] {
        if let Ok(file) = File::open(name.unwrap_or_default(), Access::Read)
            && file.read_at(0, buffer).starts_with(loaded)
        {
            return Some(file);
        }
    }
    None
}

/// Makes `dlclose` leave this module in place, for a thread or a handler that runs its code.
pub fn keep_loaded() {
    if let (Some(dlopen), Some(name)) = (DLOPEN, library_name()) {
        // SAFETY: the name is a C string, and `RTLD_NOLOAD` runs no code.
        unsafe { dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE) };
    }
}
