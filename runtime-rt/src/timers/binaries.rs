//! Which binary an address is in. Another may be loaded at the same address later, so a record is
//! trusted only while something will tell of its unloading. Otherwise the loader is asked each time.

use core::ffi::{CStr, c_int, c_void};
use core::ops::{ControlFlow, Range};
use core::ptr;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};

use libc::{Elf64_Phdr, PF_X, PT_LOAD, PT_NOTE, dl_phdr_info};
use profmill_layout::times::fingerprint;

use super::tree::Link;
use crate::text::{Long, Text};
use crate::{arena, sys};

/// One binary at one address. It is never freed, and serves again if the binary comes back.
pub struct TimedCode {
    pub id: &'static [u8],
    pub path: &'static [u8],
    /// Only for a JIT's code: the names of its functions, and in order of address, the address of
    /// each with where its name starts.
    pub names: &'static [u8],
    functions: &'static [[usize; 2]],
    /// What the loader added to the addresses in the file.
    bias: usize,
    addresses: Range<usize>,
    pub trusted: AtomicBool,
    /// How many modules had been unloaded when the loader last confirmed this one.
    confirmed_at: AtomicU64,
    earlier: Link<TimedCode>,
}

impl TimedCode {
    /// What a timer file calls the function at `address`.
    pub fn offset_of(&self, address: usize) -> u64 {
        if cfg!(feature = "jit") && !self.functions.is_empty() {
            let index = self.functions.binary_search_by_key(&address, |[start, _]| *start).ok();
            return index
                .and_then(|it| self.functions.get(it))
                .map_or(0, |[_, name]| *name as u64 + 1);
        }
        if self.addresses.is_empty() { 0 } else { address.wrapping_sub(self.bias) as u64 }
    }
}

/// For code of no binary, such as that of a JIT which does not describe it.
pub static NOWHERE: TimedCode = TimedCode {
    id: &[],
    path: &[],
    names: &[],
    functions: &[],
    bias: 0,
    addresses: 0..0,
    trusted: AtomicBool::new(true),
    confirmed_at: AtomicU64::new(0),
    earlier: Link::none(),
};

static LATEST: Link<TimedCode> = Link::none();
static PROGRAM: Link<TimedCode> = Link::none();

/// A module as the loader describes it.
pub struct Loaded(dl_phdr_info);

pub fn each_loaded(mut visit: &mut dyn FnMut(Loaded) -> ControlFlow<()>) {
    unsafe extern "C" fn call(info: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and the pointer from below.
        let (info, visit) =
            unsafe { (*info, &mut *visit.cast::<&mut dyn FnMut(Loaded) -> ControlFlow<()>>()) };
        visit(Loaded(info)).is_break().into()
    }
    // SAFETY: `call` takes its last argument for what it is.
    unsafe { libc::dl_iterate_phdr(Some(call), (&raw mut visit).cast()) };
}

impl Loaded {
    pub fn bias(&self) -> usize {
        self.0.dlpi_addr as usize
    }

    pub fn segments(&self, kind: u32) -> impl Iterator<Item = &Elf64_Phdr> {
        // SAFETY: the loader says where the program headers are, and how many.
        let all =
            unsafe { core::slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) };
        all.iter().filter(move |segment| segment.p_type == kind)
    }

    pub fn bytes(&self, segment: &Elf64_Phdr) -> &[u8] {
        let start = self.0.dlpi_addr.wrapping_add(segment.p_vaddr) as *const u8;
        // SAFETY: notes, code and the dynamic section are mapped, and readable.
        unsafe { core::slice::from_raw_parts(start, segment.p_filesz as usize) }
    }

    pub fn note<const N: usize>(&self, name: &[u8; N], kind: usize) -> Option<&[u8]> {
        let find = |notes: &Elf64_Phdr| {
            sys::elf::note_among(self.bytes(notes), notes.p_align.max(4) as usize, name, kind)
        };
        self.segments(PT_NOTE).find_map(find)
    }

    pub fn addresses(&self) -> Range<usize> {
        let start = self.segments(PT_LOAD).next().map_or(0, |first| first.p_vaddr);
        let end = self.segments(PT_LOAD).last().map_or(0, |last| last.p_vaddr + last.p_memsz);
        let loaded = |address| self.0.dlpi_addr.wrapping_add(address) as usize;
        loaded(start)..loaded(end)
    }

    /// Its record, which is made if there is none.
    fn record(&self) -> Option<&'static TimedCode> {
        let (addresses, unloads) = (self.addresses(), self.0.dlpi_subs);
        let here = || records().filter(|binary| binary.addresses == addresses);
        if let Some(binary) = here().find(|binary| binary.confirmed_at.load(Relaxed) == unloads) {
            return Some(binary);
        }
        let hash;
        let id = match self.note(b"GNU\0", sys::elf::NT_GNU_BUILD_ID) {
            Some(id) => id,
            None => {
                let code = self.segments(PT_LOAD).filter(|segment| segment.p_flags & PF_X != 0);
                hash = fingerprint(code.map(|segment| self.bytes(segment)));
                &hash
            }
        };
        let binary = here().find(|binary| binary.id == id).or_else(|| self.new_record(id))?;
        binary.confirmed_at.store(unloads, Relaxed);
        Some(binary)
    }

    #[inline(never)]
    fn new_record(&self, id: &[u8]) -> Option<&'static TimedCode> {
        let path: &mut Text = &mut Long::new();
        // SAFETY: the loader keeps a C string there.
        match unsafe { CStr::from_ptr(self.0.dlpi_name) }.to_bytes() {
            [] => program_path(path),
            name => {
                if !sys::is_absolute(name) && sys::working_directory(path) {
                    path.push(b"/");
                }
                path.push(name.strip_prefix(b"./").unwrap_or(name));
            }
        }
        let binary = arena::keep(TimedCode {
            id: arena::copy_of(id)?,
            path: arena::copy_of(path)?,
            names: &[],
            functions: &[],
            bias: self.bias(),
            addresses: self.addresses(),
            trusted: AtomicBool::new(false),
            confirmed_at: AtomicU64::new(self.0.dlpi_subs),
            earlier: Link::none(),
        })?;
        LATEST.push(binary, &binary.earlier);
        Some(binary)
    }
}

fn program_path(out: &mut Text) {
    // SAFETY: `readlink` stays within the room, less the byte that ends the string.
    unsafe {
        out.push_with(|room, size| {
            let len = libc::readlink(c"/proc/self/exe".as_ptr(), room.cast(), size - 1);
            usize::try_from(len).map(|len| room.add(len).write(0)).is_ok()
        });
    }
}

fn records() -> impl Iterator<Item = &'static TimedCode> {
    core::iter::successors(LATEST.get(), |binary| binary.earlier.get())
}

/// Timed code that is here before the owner starts stays for as long as the owner does.
pub fn start() {
    each_loaded(&mut |module| {
        let binary = module.record().unwrap_or(&NOWHERE);
        binary.trusted.store(true, Relaxed);
        PROGRAM.set(PROGRAM.get().or(Some(binary)));
        ControlFlow::Continue(())
    });
}

/// Makes a JIT's code the program, in place of the executable that runs it.
#[cfg(feature = "jit")]
pub fn set_program(
    id: &'static [u8],
    path: &'static [u8],
    names: &'static [u8],
    functions: &'static [[usize; 2]],
) -> crate::error::Result {
    let [first, last] =
        [functions.first(), functions.last()].map(|it| it.map_or(0, |[start, _]| *start));
    let binary = TimedCode {
        id,
        path,
        names,
        functions,
        bias: 0,
        addresses: first..last + 1,
        trusted: AtomicBool::new(true),
        confirmed_at: AtomicU64::new(0),
        earlier: Link::none(),
    };
    let binary = arena::keep(binary).ok_or(crate::error::Error::OUT_OF_MEMORY)?;
    LATEST.push(binary, &binary.earlier);
    PROGRAM.set(Some(binary));
    Ok(())
}

pub fn program() -> &'static TimedCode {
    PROGRAM.get().unwrap_or(&NOWHERE)
}

pub fn at(address: usize) -> &'static TimedCode {
    let trusted = records().find(|it| it.addresses.contains(&address) && it.trusted.load(Relaxed));
    trusted.unwrap_or_else(|| ask_loader(address))
}

/// The caller sees to it that the module stays loaded.
pub fn loaded_at(address: usize) -> Option<Loaded> {
    let mut found = None;
    each_loaded(&mut |module| {
        found = Some(module).filter(|module| module.addresses().contains(&address));
        if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found
}

/// Only for a constructor, during which nothing is unloaded. Unlike [`each_loaded`], this holds no
/// lock of the loader's between modules, so the caller may use `dlsym`.
pub fn all_loaded() -> impl Iterator<Item = Loaded> {
    records().filter_map(|binary| loaded_at(binary.addresses.start))
}

fn ask_loader(address: usize) -> &'static TimedCode {
    loaded_at(address).and_then(|module| module.record()).unwrap_or(&NOWHERE)
}

/// The module at `address` has a copy of the timers, which will call [`unloading`].
pub extern "C" fn loaded(address: usize) {
    let binary = ask_loader(address);
    let Range { start, end } = binary.addresses;
    for there in records().filter(|it| it.addresses.start < end && start < it.addresses.end) {
        there.trusted.store(ptr::eq(there, binary), Relaxed);
    }
}

pub extern "C" fn unloading(address: usize) {
    let there = records().filter(|binary| binary.addresses.contains(&address));
    there.for_each(|binary| binary.trusted.store(false, Relaxed));
}
