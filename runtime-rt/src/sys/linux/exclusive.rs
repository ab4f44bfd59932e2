//! The runtime's one lock, which also shields the program from the runtime.

use core::mem::MaybeUninit;
use core::ptr;
use core::sync::atomic::{AtomicU32, Ordering};

use libc::{c_int, sigset_t};

use super::errno;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, previous: *mut c_int) -> c_int;

    /// Turn off and on MemorySanitizer's checks of C library calls, if the program has them. It
    /// does not see the runtime's stores, and would take its buffers for uninitialized.
    #[link_name = "__profmill_msan"]
    safe static SANITIZER_CHECKS: [Option<extern "C" fn()>; 2];
}
const PTHREAD_CANCEL_DISABLE: c_int = 1;

/// The process that holds the lock, or zero. A child finds its parent here if another thread
/// held the lock during the fork, and takes it over.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// While this lives, no other thread has one, and this one runs no signal handler and cannot be
/// cancelled. So the lock is never wanted twice by one thread, and is always given back.
pub struct Exclusive {
    pub process: u32,
    signals: MaybeUninit<sigset_t>,
    cancel_state: c_int,
    errno: c_int,
}

impl Exclusive {
    pub fn enter() -> Self {
        SANITIZER_CHECKS[0].inspect(|turn_off| turn_off());
        // SAFETY: each pointer is to a local of the type asked for, and a set is filled before use.
        let this = unsafe {
            let (mut signals, mut cancel_state) = (MaybeUninit::uninit(), 0);
            let errno = errno().replace(0);
            let mut all = MaybeUninit::uninit();
            libc::sigfillset(all.as_mut_ptr());
            // A sandbox may answer system calls in its handler for this one.
            libc::sigdelset(all.as_mut_ptr(), libc::SIGSYS);
            libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), signals.as_mut_ptr());
            pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut cancel_state);
            Self { process: libc::getpid() as u32, signals, cancel_state, errno }
        };
        while OWNER.swap(this.process, Ordering::Acquire) == this.process {
            super::triggers::sleep(1);
        }
        this
    }

    /// A failed write raises one of these, which would end the program.
    fn discard_signals_of_failure(&self) {
        // SAFETY: each pointer is null where that is allowed, or to a value of the type asked for.
        unsafe {
            let mut raised = MaybeUninit::uninit();
            libc::sigemptyset(raised.as_mut_ptr());
            for signal in [libc::SIGXFSZ, libc::SIGPIPE] {
                if libc::sigismember(self.signals.as_ptr(), signal) == 0 {
                    libc::sigaddset(raised.as_mut_ptr(), signal);
                }
            }
            let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
            while libc::sigtimedwait(raised.as_ptr(), ptr::null_mut(), &at_once) > 0 {}
        }
    }
}

impl Drop for Exclusive {
    fn drop(&mut self) {
        OWNER.store(0, Ordering::Release);
        // SAFETY: each pointer is null where that is allowed, or to a value of the type asked for.
        unsafe {
            // `enter` cleared it, so this spares most writes a system call.
            if *errno() != 0 {
                self.discard_signals_of_failure();
            }
            pthread_setcancelstate(self.cancel_state, &mut 0);
            libc::pthread_sigmask(libc::SIG_SETMASK, self.signals.as_ptr(), ptr::null_mut());
            *errno() = self.errno;
        }
        SANITIZER_CHECKS[1].inspect(|turn_on| turn_on());
    }
}
