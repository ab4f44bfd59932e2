//! The modules that a JIT has registered with the shared build.
//!
//! The rest of the runtime knows of one module. So the session visits these in turn, and each is
//! *current* during its visit. Between visits the latest is.

use core::cell::UnsafeCell;
use core::mem::swap;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering};

use crate::arena;
use crate::counts::Written;
use crate::error::{Error, Result};
use crate::module::Module;
use crate::session::Session;
use crate::sys::Sections;

/// Never freed, since value profiling reads the current one without the lock.
pub struct Code {
    pub sections: Sections,
    pub version_word: u64,
    pub pattern: &'static [u8],
    pub module: Module,
    /// The session's fields for this module. Only reached through a `&mut Session`.
    progress: UnsafeCell<(Written, usize)>,
    earlier: CodeLink,
}

struct CodeLink(AtomicPtr<Code>);

impl CodeLink {
    const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    fn get(&self) -> Option<&'static Code> {
        // SAFETY: a link is null or points into the arena.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }

    fn set(&self, code: Option<&Code>) {
        self.0.store(code.map_or(ptr::null(), ptr::from_ref).cast_mut(), Ordering::Release);
    }
}

static LATEST: CodeLink = CodeLink::new();
static CURRENT: CodeLink = CodeLink::new();

pub fn current() -> Option<&'static Code> {
    CURRENT.get()
}

pub fn register(
    _: &mut Session,
    sections: Sections,
    version_word: u64,
    pattern: &'static [u8],
) -> Result {
    let module = Module::describe(&sections, version_word)?;
    // Value profiling settles on one layout for good.
    static FIRST: CodeLink = CodeLink::new();
    if FIRST.get().is_some_and(|first| first.module.shape.record != module.shape.record) {
        return Err(Error::MIXED_LAYOUTS);
    }
    let (progress, earlier) = (UnsafeCell::new((Written::nothing(), 0)), CodeLink::new());
    earlier.set(LATEST.get());
    let code = arena::keep(Code { sections, version_word, pattern, module, progress, earlier });
    let code = Some(code.ok_or(Error::OUT_OF_MEMORY)?);
    FIRST.set(FIRST.get().or(code));
    LATEST.set(code);
    CURRENT.set(code);
    Ok(())
}

pub fn unregister(session: &mut Session, sections: &Sections) -> Result {
    let mut link = &LATEST;
    while let Some(code) = link.get() {
        if code.sections.counters.start == sections.counters.start {
            let mut result = Ok(());
            link.set(code.earlier.get());
            visit(session, code, &mut |session| {
                if !session.dumped {
                    result = session.write_module(true);
                }
                session.written = Written::nothing();
            });
            return result;
        }
        link = &code.earlier;
    }
    Err(Error::INCOMPATIBLE)
}

pub fn each(session: &mut Session, action: &mut dyn FnMut(&mut Session)) {
    for code in core::iter::successors(LATEST.get(), |code| code.earlier.get()) {
        visit(session, code, action);
    }
}

fn visit(session: &mut Session, code: &Code, action: &mut dyn FnMut(&mut Session)) {
    let exchange = |session: &mut Session| {
        // SAFETY: there is one session, and this has it to itself.
        let (written, own_profile) = unsafe { &mut *code.progress.get() };
        swap(written, &mut session.written);
        swap(own_profile, &mut session.own_profile);
    };
    CURRENT.set(Some(code));
    exchange(session);
    action(session);
    exchange(session);
    CURRENT.set(LATEST.get());
}
