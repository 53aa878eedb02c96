//! Sending SIGINT to R and to its programs.
//!
//! `system(timeout = )` needs care. Its handler passes SIGINT on to the program without telling R, and ends R itself if
//! the program has not started yet. See `timeout_handler()` in R's `src/unix/sys-unix.c`. So on Linux, where the program
//! can be found without R's help, that handler never gets the signal.
//!
//! `unsafe`: `sigaction`, and real-time signals, have no safe wrapper.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::OnceLock;
use std::time::Duration;
use std::{mem, ptr};

use nix::libc::{self, SIG_DFL, SIG_IGN, SIGALRM, SIGINT, pthread_t};
use nix::sys::signal::Signal;

use super::descendants::{signal_group, signal_newest_child};

static R_THREAD: OnceLock<usize> = OnceLock::new();

pub(super) fn note_r_thread() {
    R_THREAD.get_or_init(|| nix::sys::pthread::pthread_self() as usize);
}

/// Whether R would take no notice of SIGINT, as in `system()`.
pub fn ignores_interrupts() -> bool {
    action_of(SIGINT).sa_sigaction == SIG_IGN || is_in_timed_system()
}

pub fn interrupt_r() {
    if let Some(thread) = R_THREAD.get() {
        // SAFETY: R's thread lasts as long as the process.
        unsafe { libc::pthread_kill(*thread as pthread_t, signal_for_r()) };
    }
}

/// `age` is how long the request has been running.
pub fn interrupt_children(age: Duration) {
    signal_group(Signal::SIGINT);
    signal_newest_child(Signal::SIGINT, age);
}

pub fn kill_awaited_child(age: Duration) {
    signal_newest_child(Signal::SIGKILL, age);
}

/// Only R's own thread can look at the handler and be sure that it stays the same until the signal arrives. So that thread
/// is sent another signal, which it turns into SIGINT.
#[cfg(target_os = "linux")]
fn signal_for_r() -> c_int {
    extern "C" fn relay(_: c_int) {
        if ignores_interrupts() {
            crate::libr::set_interrupt_pending(true);
        } else {
            // SAFETY: a handler may call `raise`. SIGINT is blocked here, so it arrives as this handler returns.
            unsafe { libc::raise(SIGINT) };
        }
    }
    // Runtimes take their real-time signals from either end of the range.
    let signal = libc::SIGRTMIN().midpoint(libc::SIGRTMAX());
    // SAFETY: a zeroed action is valid, and its handler only makes system calls and sets a flag.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = relay as extern "C" fn(c_int) as usize;
        // Python, for one, needs the system call that SIGINT breaks into to fail. R needs it to go on.
        action.sa_flags = action_of(SIGINT).sa_flags & libc::SA_RESTART;
        libc::sigaddset(&mut action.sa_mask, SIGINT);
        libc::sigaction(signal, &action, ptr::null_mut());
    }
    signal
}

#[cfg(not(target_os = "linux"))]
fn signal_for_r() -> c_int {
    SIGINT
}

/// `system(timeout = )` gives SIGINT and SIGALRM the same handler.
fn is_in_timed_system() -> bool {
    let handler = action_of(SIGINT).sa_sigaction;
    handler != SIG_DFL && handler != SIG_IGN && handler == action_of(SIGALRM).sa_sigaction
}

fn action_of(signal: c_int) -> libc::sigaction {
    // SAFETY: with no new action, this only reads the current one into plain data.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action
    }
}
