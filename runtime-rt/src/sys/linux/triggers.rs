//! The thread and the signal handler behind periodic dumps.

use core::ffi::{c_int, c_void};
use core::mem::{self, MaybeUninit};
use core::ptr;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use super::{Exclusive, around_fork, last_error, retry};
use crate::bytes;
use crate::dumps::dump;
use crate::error::{Error, Result};

static INTERVAL: AtomicU32 = AtomicU32::new(0);

pub fn sleep(milliseconds: u32) {
    let (seconds, rest) = (milliseconds / 1000, i64::from(milliseconds % 1000));
    let mut time = libc::timespec { tv_sec: seconds.into(), tv_nsec: rest * 1_000_000 };
    let time = &raw mut time;
    // SAFETY: both pointers are to a `timespec`, and may be the same.
    _ = retry(|| unsafe { libc::nanosleep(time, time) } as isize);
}

/// Called under an [`Exclusive`], so the thread inherits a mask that keeps the program's signals
/// away from it.
pub fn repeat_dump(milliseconds: u32) -> Result {
    extern "C" fn in_child() {
        let _masked = Exclusive::enter();
        if let Err(error) = spawn_timer() {
            error.report("ignoring", b"PROFMILL_DUMP_INTERVAL");
        }
    }
    INTERVAL.store(milliseconds, Relaxed);
    spawn_timer()?;
    around_fork(None, in_child);
    Ok(())
}

fn spawn_timer() -> Result {
    extern "C" fn repeat(_: *mut c_void) -> *mut c_void {
        loop {
            sleep(INTERVAL.load(Relaxed));
            dump();
        }
    }
    let mut thread = MaybeUninit::uninit();
    // SAFETY: `repeat` ignores its argument, and the module stays loaded while it runs.
    match unsafe { libc::pthread_create(thread.as_mut_ptr(), ptr::null(), repeat, ptr::null_mut()) }
    {
        0 => Ok(()),
        code => Err(Error::system(code as u16)),
    }
}

/// Signals by which a user ends a program, which should still end.
const ENDING: [(&[u8], c_int); 4] = [
    (b"HUP", libc::SIGHUP),
    (b"INT", libc::SIGINT),
    (b"QUIT", libc::SIGQUIT),
    (b"TERM", libc::SIGTERM),
];
const SPARE: [(&[u8], c_int); 2] = [(b"USR1", libc::SIGUSR1), (b"USR2", libc::SIGUSR2)];

/// The action that ours replaced: often the same handler in another module.
static PREVIOUS: AtomicUsize = AtomicUsize::new(0);
static PREVIOUS_TAKES_INFO: AtomicBool = AtomicBool::new(false);

/// Whether one of the [`ENDING`] signals is waiting to be let through, and will not be ignored.
pub(super) fn is_asked_to_end() -> bool {
    // SAFETY: zeros are a valid set and a valid `sigaction`, and these calls only fill them in.
    unsafe {
        let (mut pending, mut action): (_, libc::sigaction) = mem::zeroed();
        libc::sigpending(&mut pending);
        ENDING.iter().any(|&(_, signal)| {
            libc::sigismember(&pending, signal) == 1
                && libc::sigaction(signal, ptr::null(), &mut action) == 0
                && action.sa_sigaction != libc::SIG_IGN
        })
    }
}

fn signal_named(text: &[u8]) -> Option<c_int> {
    let (name, number) = (text.strip_prefix(b"SIG").unwrap_or(text), bytes::number(text));
    let number = number.map(|number| number as c_int);
    let named =
        ENDING.iter().chain(&SPARE).find(|known| known.0 == name || Some(known.1) == number);
    let real_time = number.filter(|number| (libc::SIGRTMIN()..=libc::SIGRTMAX()).contains(number));
    named.map(|known| known.1).or(real_time)
}

/// Called under an [`Exclusive`], so this thread runs the handler only once it is set up.
pub fn dump_on_signal(name: &[u8]) -> Result {
    let signal = signal_named(name).ok_or(Error::BAD_SIGNAL)?;
    // SAFETY: zeros are a valid `sigaction`, and the module stays loaded while the handler is set.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        PREVIOUS.store(action.sa_sigaction, Relaxed);
        PREVIOUS_TAKES_INFO.store(action.sa_flags & libc::SA_SIGINFO != 0, Relaxed);
        // A program's handler keeps its flags: it may rely on a system call being interrupted.
        if !has_handler() {
            action.sa_flags = libc::SA_RESTART;
        }
        if action.sa_sigaction == libc::SIG_DFL {
            // See `is_ours_alone`. A module that starts later copies this mask.
            libc::sigemptyset(&mut action.sa_mask);
            libc::sigaddset(&mut action.sa_mask, libc::SIGURG);
        }
        action.sa_flags |= libc::SA_SIGINFO;
        action.sa_sigaction = handle as *const () as usize;
        if libc::sigaction(signal, &action, ptr::null_mut()) != 0 {
            return Err(last_error());
        }
    }
    Ok(())
}

fn has_handler() -> bool {
    ![libc::SIG_DFL, libc::SIG_IGN].contains(&PREVIOUS.load(Relaxed))
}

/// False if the program has since installed a handler that passes the signal on, as tokio's does:
/// then it does not mean to end here. Ours is known by a mask that no program has a use for.
fn is_ours_alone(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and this only reads the current one.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        [libc::SIGURG, libc::SIGWINCH].map(|other| libc::sigismember(&action.sa_mask, other))
            == [1, 0]
    }
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    type Plain = extern "C" fn(c_int);
    type WithInfo = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    dump();
    let previous = PREVIOUS.load(Relaxed);
    let ending = ENDING.iter().any(|known| known.1 == signal);
    // SAFETY: `sigaction` gave the address and its type. The other two calls are safe in a handler.
    unsafe {
        if has_handler() && PREVIOUS_TAKES_INFO.load(Relaxed) {
            mem::transmute::<usize, WithInfo>(previous)(signal, info, context);
        } else if has_handler() {
            mem::transmute::<usize, Plain>(previous)(signal);
        } else if previous == libc::SIG_DFL && ending && is_ours_alone(signal) {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}
