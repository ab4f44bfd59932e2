//! Functions of libraries that are found at run time.

use core::ffi::{CStr, c_void};
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicPtr, Ordering};

use crate::error::Error;
use crate::sys::library::Library;

/// A pointer that is looked for once. Threads that race each find the same.
struct Found(AtomicPtr<c_void>);

impl Found {
    const NOWHERE: *mut c_void = ptr::without_provenance_mut(1);

    const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    fn get(&self, find: &dyn Fn() -> Option<NonNull<c_void>>) -> Option<NonNull<c_void>> {
        let mut pointer = self.0.load(Ordering::Acquire);
        if pointer.is_null() {
            pointer = find().map_or(Self::NOWHERE, NonNull::as_ptr);
            self.0.store(pointer, Ordering::Release);
        }
        NonNull::new(pointer).filter(|_| pointer != Self::NOWHERE)
    }
}

pub struct Function {
    library: fn() -> Option<Library>,
    /// Ends in a zero.
    name: &'static str,
    address: Found,
}

impl Function {
    pub const fn new(library: fn() -> Option<Library>, name: &'static str) -> Self {
        Self { library, name, address: Found::new() }
    }

    pub fn address(&self) -> Option<NonNull<c_void>> {
        self.address.get(&|| {
            (self.library)()?.symbol(CStr::from_bytes_until_nul(self.name.as_bytes()).ok()?)
        })
    }
}

pub fn hip() -> Option<Library> {
    static HIP: Found = Found::new();
    let find = || {
        let library = Library::hip().ok_or(Error::NO_HIP);
        Some(library.inspect_err(|error| error.report("cannot load", b"HIP")).ok()?.0)
    };
    HIP.get(&find).map(Library)
}

/// HIP's own function of this name, never a wrapper.
macro_rules! hip_function {
    ($name:literal) => {
        crate::hip::function::Function::new(crate::hip::function::hip, concat!($name, "\0"))
    };
}

/// Calls a [`Function`], whose header must declare these types. Fails if it was not found.
macro_rules! call {
    ($function:expr, ($($argument:expr => $type:ty),*) -> $result:ty) => {{
        type Address = core::ptr::NonNull<core::ffi::c_void>;
        type Typed = unsafe extern "C" fn($($type),*) -> $result;
        let address = $function.address().ok_or(crate::error::Error::NO_HIP);
        address.map(|address| core::mem::transmute::<Address, Typed>(address)($($argument),*))
    }};
}

pub(super) use {call, hip_function};
