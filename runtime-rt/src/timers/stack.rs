//! Keeps a thread's place in its tree in step with its real stack.
//!
//! Exit hooks go missing: after a jump, and under clang after an exception. Most of those are
//! announced ([`Stack::catch`], [`Stack::jump`]), and the rest show at the next hook, since each
//! node remembers where its frame was. An inlined function shares the frame of the one around it.
//!
//! So a `catch` among inlined functions does not show which of them goes on. What follows is then
//! counted below a *marker*, until the next exit hook names the catcher. `sum` gives it the
//! marker's time and children, and later exceptions there go straight to it.

use core::cell::Cell;
use core::iter::successors;
use core::ptr;
use core::sync::atomic::Ordering::Relaxed;

use super::binaries::{self, NOWHERE, TimedCode};
use super::now;
use super::tree::{Link, Node, Supply, count};

/// Further up than this, a frame may be on a coroutine's stack that is no longer mapped.
const READABLE: usize = 4096;
/// GCC may leave a call's arguments on the stack for a while.
const LEFTOVER_ARGUMENTS: usize = 64;

/// A call of a hook.
#[derive(Clone, Copy)]
pub struct Call {
    pub function: usize,
    /// Where the function returns to.
    pub site: usize,
    /// Where the hook's own return address is.
    pub sp: usize,
}

/// Where a function that has not returned is on the stack.
#[derive(Clone, Copy)]
pub struct Frame {
    /// Where its hook was called.
    pc: usize,
    /// The same for the function that made the frame, which all other fields describe too.
    entry: usize,
    site: usize,
    /// Where the functions that it calls have their return address, unless they take many arguments.
    sp: usize,
    /// The highest address known to be in the frame. If that is not `sp`, it holds `site`.
    top: usize,
}

impl Frame {
    const OUTERMOST: Self = Self { pc: 0, entry: 0, site: 0, sp: usize::MAX, top: usize::MAX };

    /// The frame of the function that `call` enters, if that can be within this one.
    #[inline(always)]
    fn inner(self, call: Call) -> Option<Self> {
        let Call { site, sp, .. } = call;
        let pc = call.word(sp)?;
        let own = |top| Self { pc, entry: pc, site, sp, top };
        if sp < self.sp && call.word(self.sp) == Some(site) {
            return Some(own(self.sp));
        }
        let in_this_frame = sp <= self.top && self.sp <= sp + LEFTOVER_ARGUMENTS;
        if site == self.site && in_this_frame && pc != self.entry {
            return Some(Self { pc, ..self });
        }
        // Through code that is not timed, or a signal.
        let reused =
            || self.top != self.sp && call.word(self.top).is_some_and(|it| it != self.site);
        (sp < self.sp && !reused()).then(|| own(sp))
    }

    fn is_inlined(self) -> bool {
        self.pc != self.entry
    }
}

impl Call {
    #[inline(always)]
    fn word(self, address: usize) -> Option<usize> {
        // SAFETY: a hook's `sp` is on the stack, and what lies a little above it is too.
        let read = || unsafe { (address as *const usize).read_volatile() };
        (address.wrapping_sub(self.sp) <= READABLE).then(read)
    }

    /// Whether the function took down its frame, and then jumped to the exit hook.
    fn is_tail_call(self) -> bool {
        self.word(self.sp) == Some(self.site)
    }
}

/// Valid when zero, and then empty.
pub struct Stack {
    pub root: Node,
    /// Stands for a call that got no node, and all below it. It is nobody's child.
    overflow: Node,
    overflowed_by: Cell<Call>,
    current: Link<Node>,
    pub supply: Supply,
}

impl Stack {
    #[inline(always)]
    fn current(&'static self) -> &'static Node {
        self.current.get().unwrap_or(&self.root)
    }

    fn open(&'static self) -> impl Iterator<Item = &'static Node> {
        successors(Some(self.current()), |node| node.parent.get())
    }

    pub fn prepare(&self) {
        self.root.frame.set(Frame::OUTERMOST);
        self.root.binary.set(Some(&NOWHERE));
        self.overflow.binary.set(Some(&NOWHERE));
    }

    #[inline(always)]
    pub fn enter(&'static self, call: Call) {
        let caller = self.current();
        let trusted =
            |binary: Option<&TimedCode>| binary.is_some_and(|it| it.trusted.load(Relaxed));
        match (caller.frame.get().inner(call), caller.child(call.function, trusted)) {
            (Some(frame), Ok(node)) => self.push(node, frame),
            _ => self.enter_slowly(call.function, call.site, call.sp),
        }
    }

    #[inline(always)]
    fn push(&self, node: &'static Node, frame: Frame) {
        node.frame.set(frame);
        count(&node.calls);
        self.current.set(Some(node));
        node.start(now());
    }

    #[cold]
    #[inline(never)]
    fn enter_slowly(&'static self, function: usize, site: usize, sp: usize) {
        let call = Call { function, site, sp };
        let frame = self.find_caller(call);
        if !ptr::eq(self.current(), &self.overflow) {
            if let Some(node) = self.child(function, Some(binaries::at(function))) {
                return self.push(node, frame);
            }
            self.overflowed_by.set(call);
            self.overflow.parent.set(Some(self.current()));
            self.push(&self.overflow, frame);
        }
        self.overflow.parent.get().inspect(|caller| count(&caller.pathless_calls));
    }

    /// Leaves the functions that `call` shows to be over.
    fn find_caller(&'static self, call: Call) -> Frame {
        let pc = call.word(call.sp).unwrap_or(0);
        let apart = Frame { pc, entry: pc, site: call.site, sp: call.sp, top: call.sp };
        if self.current().frame.get().inner(call).is_none()
            && signal_stack_parts(call.sp, self.current().frame.get().sp)
        {
            return apart;
        }
        let found = self.open().find_map(|node| Some((node, node.frame.get().inner(call)?)));
        let (mut caller, frame) = found.unwrap_or((&self.root, apart));
        self.return_to(caller);
        // One place in the code cannot be entered twice in one frame.
        let inlined = self.open().take_while(|node| node.frame.get().is_inlined());
        if frame.is_inlined()
            && frame.sp == call.sp
            && let Some(earlier) = inlined.filter(|node| node.frame.get().pc == pc).last()
        {
            caller = earlier.parent.get().unwrap_or(caller);
            self.name_catcher(caller);
            self.return_to(caller);
        }
        frame
    }

    /// The current node's child, which is made if there is none and there is room.
    fn child(
        &'static self,
        function: usize,
        of: Option<&'static TimedCode>,
    ) -> Option<&'static Node> {
        let parent = self.current();
        let is_same =
            |binary: Option<&TimedCode>| binary.map(ptr::from_ref) == of.map(ptr::from_ref);
        parent.child(function, is_same).map_or_else(
            |link| {
                let node = self.supply.take()?;
                node.function.store(function, Relaxed);
                node.binary.set(of);
                node.parent.set(Some(parent));
                link.set(Some(node));
                Some(node)
            },
            Some,
        )
    }

    #[inline(always)]
    pub fn exit(&'static self, call: Call, now: i64) {
        let node = self.current();
        if node.function.load(Relaxed) == call.function && call.sp <= node.frame.get().top {
            node.stop(now);
            self.current.set(node.parent.get());
        } else {
            self.exit_slowly(call.function, call.site, call.sp);
        }
    }

    #[cold]
    #[inline(never)]
    fn exit_slowly(&'static self, function: usize, site: usize, sp: usize) {
        let call = Call { function, site, sp };
        if ptr::eq(self.current(), &self.overflow) {
            let first = self.overflowed_by.get();
            let is_below = sp < first.sp + usize::from(call.is_tail_call());
            if is_below || function == first.function {
                return self.leave_while(|node| !is_below && ptr::eq(node, &self.overflow));
            }
        }
        let is_it = |node: &&Node| node.function.load(Relaxed) == function;
        let is_lower = |node: &&Node| node.frame.get().top < sp;
        let lower = self.open().take_while(is_lower).filter(is_it).last();
        let mut rest = self.open().skip_while(is_lower).peekable();
        let around = rest.peek().map_or(Frame::OUTERMOST, |node| node.frame.get());
        let here = rest.take_while(|node| node.frame.get().sp == around.sp).find(is_it);
        let gone = call.is_tail_call() && around.top != sp;
        // With neither, the function was entered on another stack or before the timers started.
        if let Some(node) = if gone { lower.or(here) } else { here.or(lower) } {
            self.name_catcher(node);
            self.return_to(node.parent.get().unwrap_or(node));
        }
    }

    /// An exception is caught in the frame whose calls have their return address at `sp`.
    pub fn catch(&'static self, sp: usize) {
        self.leave_while(|node| node.frame.get().sp < sp);
        let frame = self.current().frame.get();
        if !frame.is_inlined() || sp < frame.sp || ptr::eq(self.current(), &self.overflow) {
            return;
        }
        let pc = Call { function: 0, site: 0, sp }.word(sp).unwrap_or(0);
        let Some(marker) = self.child(pc, None) else { return };
        match marker.catcher.get() {
            Some(catcher) => {
                self.name_catcher(catcher);
                self.return_to(catcher);
            }
            None => self.push(marker, Frame { pc, ..frame }),
        }
    }

    /// `catcher` is still running, so the markers below it in its frame stand for it.
    fn name_catcher(&'static self, catcher: &'static Node) {
        for node in self.open().take_while(|&node| !ptr::eq(node, catcher)) {
            if node.is_marker() && node.frame.get().sp == catcher.frame.get().sp {
                node.catcher.set(Some(catcher));
            }
        }
    }

    /// A jump goes to the frame at `to`. A function that calls `setjmp` is never inlined.
    pub fn jump(&'static self, from: usize, to: usize) {
        if to < from {
            // Out of a signal handler, whose stack lies above the thread's.
            self.leave_while(|node| node.frame.get().sp >= from);
        }
        self.leave_while(|node| {
            let frame = node.frame.get();
            frame.sp < to || (frame.sp == to && frame.is_inlined())
        });
    }

    fn return_to(&'static self, caller: &Node) {
        self.leave_while(|node| !ptr::eq(node, caller));
    }

    pub fn leave_while(&'static self, is_over: impl Fn(&Node) -> bool) {
        let mut time = None;
        while let Some(parent) = self.current().parent.get().filter(|_| is_over(self.current())) {
            self.current().stop(*time.get_or_insert_with(now));
            self.current.set(Some(parent));
        }
    }

    /// Keeps only the functions that have not returned, as if they began now without being called.
    pub fn restart(&'static self) {
        let (mut child, now) = (None, now());
        for node in self.open().filter(|&node| !ptr::eq(node, &self.overflow)) {
            node.restart(child, now);
            child = Some(node);
        }
    }
}

/// Whether a signal handler is running on a stack of its own, which has `inside` but not `outside`.
pub fn signal_stack_parts(inside: usize, outside: usize) -> bool {
    let mut stack = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: 0, ss_size: 0 };
    // SAFETY: this only fills in `stack`.
    unsafe { libc::sigaltstack(ptr::null(), &mut stack) };
    let has = |address: usize| address.wrapping_sub(stack.ss_sp as usize) < stack.ss_size;
    stack.ss_flags & libc::SS_ONSTACK != 0 && has(inside) && !has(outside)
}

impl Node {
    /// What a marker stands for. If its function never returned, that is the one that made the frame.
    pub fn catcher_or_frame(&'static self) -> &'static Self {
        let mut callers = successors(self.parent.get(), |node| node.parent.get());
        let maker = || callers.find(|node| !node.frame.get().is_inlined());
        self.catcher.get().or_else(maker).unwrap_or(self)
    }
}
