//! After a crash, ending the process promptly, but only once its last output has been sent.
//!
//! R's own handler prints a traceback and recovers from a C stack overflow, which is worth keeping. But it then offers
//! an interactive session a menu, which the worker answers. See `sigactionSegv()` in R's `src/main/main.c`.
//!
//! `unsafe`: signal handlers.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use nix::libc::{self, siginfo_t};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, killpg, sigaction, signal};
use nix::unistd::getpgrp;

use crate::connection;
use crate::platform::{is_forked, leads_group};

const CAUGHT_BY_R: [Signal; 3] = [Signal::SIGSEGV, Signal::SIGILL, Signal::SIGBUS];
/// How long an abort waits, so that the thread which forwards output can send the reason for it.
const ABORT_DELAY: Duration = Duration::from_millis(30);

static R_HANDLER: OnceLock<extern "C" fn(c_int, *mut siginfo_t, *mut c_void)> = OnceLock::new();
static CRASHING: AtomicBool = AtomicBool::new(false);

/// Call once R has installed its handlers.
pub fn install_handlers() {
    let note = SigAction::new(SigHandler::SigAction(note_crash), SaFlags::SA_ONSTACK, SigSet::empty());
    let linger = SigAction::new(SigHandler::Handler(linger), SaFlags::SA_RESETHAND, SigSet::empty());
    // SAFETY: the first handler stores a flag and calls R's; the second sleeps and raises. At exit, no lock is held.
    unsafe {
        for signal in CAUGHT_BY_R {
            match sigaction(signal, &note).map(|previous| (previous, previous.handler())) {
                Ok((_, SigHandler::SigAction(handler))) => drop(R_HANDLER.set(handler)),
                Ok((previous, _)) => drop(sigaction(signal, &previous)),
                Err(_) => {}
            }
        }
        let _ = sigaction(Signal::SIGABRT, &linger);
        libc::atexit(finish_exit);
    }
}

/// R has come back to its main loop, so it has recovered from any signal.
pub fn survived() {
    CRASHING.store(false, Relaxed);
}

pub fn is_menu(text: &[u8]) -> bool {
    CRASHING.load(Relaxed) && text.starts_with(b"\nPossible actions:")
}

/// If R is asking what to do about a crash, returns the answer that makes R die by the signal.
pub fn menu_choice() -> Option<&'static [u8]> {
    CRASHING.load(Relaxed).then(|| {
        flush_output();
        &b"1\n"[..]
    })
}

extern "C" fn note_crash(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    CRASHING.store(true, Relaxed);
    if let Some(handler) = R_HANDLER.get() {
        handler(signal, info, context);
    }
}

/// The heap may be corrupt, so this thread only waits while the other forwards the reason for the abort.
extern "C" fn linger(_: c_int) {
    std::thread::sleep(ABORT_DELAY);
    let _ = nix::sys::signal::raise(Signal::SIGABRT);
}

/// The last thing that the worker does when R exits.
pub extern "C" fn finish_exit() {
    flush_output();
    end_group();
}

/// The guard does this too, and more strictly, but it may be killed just as R leaves.
fn end_group() {
    // SAFETY: ignoring a signal runs no code.
    if !is_forked() && leads_group() && unsafe { signal(Signal::SIGTERM, SigHandler::SigIgn) }.is_ok() {
        let _ = killpg(getpgrp(), Signal::SIGTERM);
    }
}

fn flush_output() {
    if !is_forked() {
        connection::current().output.flush();
    }
}
