//! Waiting for the owner while R's event loop keeps running, so that later, httpuv and graphics windows stay alive.
//!
//! `unsafe`: R's list of input handlers, and `fd_set`.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use nix::libc::{self, fd_set, timeval};

#[cfg(target_os = "linux")]
use super::prefault;
use crate::libr::sys::{R_InputHandlers, R_runHandlers, R_wait_usec};

/// How long R looks for the next request before it sleeps, since waking a process takes longer than a small request does.
const AWAKE: Duration = Duration::from_micros(100);
/// How long R waits before it starts on work of its own, so that the owner has a core for passing the reply on.
const QUIET: Duration = Duration::from_millis(3);

thread_local! {
    /// The last request came within `AWAKE`, as in a loop of calls. For any other owner, R sleeps at once.
    static IS_OWNER_QUICK: Cell<bool> = const { Cell::new(false) };
    static SKIPS_CALLBACKS: Cell<bool> = const { Cell::new(false) };
}

/// Has R wait for the next request without running callbacks. A copy that only writes an image must not repeat the original's.
#[cfg(target_os = "linux")]
pub fn skip_next_callbacks() {
    SKIPS_CALLBACKS.set(true);
}

/// Returns once the pipe can be read. Whenever the wait is broken for another reason, `on_wake` gets a function that
/// runs R's callbacks. The wait is also broken after whatever time `longest_wait` returns. May jump.
pub fn wait_for_owner(pipe: &File, longest_wait: fn() -> Option<Duration>, on_wake: fn(&dyn Fn())) {
    if SKIPS_CALLBACKS.take() {
        return;
    }
    let owner = pipe.as_raw_fd();
    let began = Instant::now();
    let mut last_wake = began;
    loop {
        // A package that has to be polled, as tcltk does, says how often.
        // SAFETY: this is R's thread.
        let polling =
            u64::try_from(unsafe { R_wait_usec }).ok().filter(|period| *period > 0).map(Duration::from_micros);
        let wait = polling.into_iter().chain(longest_wait()).min();
        let stays_awake = IS_OWNER_QUICK.get() && began.elapsed() < AWAKE && wait.is_none_or(|wait| wait > AWAKE);
        let until_work = prefault::has_work().then(|| QUIET.saturating_sub(began.elapsed()));
        let until_callbacks = wait.map(|wait| wait.saturating_sub(last_wake.elapsed()));
        let wait = if stays_awake { Some(Duration::ZERO) } else { until_callbacks.into_iter().chain(until_work).min() };
        // SAFETY: this is R's thread, so the list is stable while it is read. R's handlers are all below FD_SETSIZE,
        // as R itself selects on them, and a zeroed `fd_set` is empty.
        unsafe {
            let mut readable: fd_set = mem::zeroed();
            libc::FD_SET(owner, &mut readable);
            let mut highest = owner;
            let mut next = R_InputHandlers;
            while let Some(input) = next.as_mut() {
                if input.handler.is_none() {
                    // This entry stands for stdin. R fills it in only when it waits itself, yet tests it regardless.
                    // See `R_runHandlers()` in R's `src/unix/sys-std.c`.
                    input.descriptor = libc::STDIN_FILENO;
                } else {
                    libc::FD_SET(input.descriptor, &mut readable);
                    highest = highest.max(input.descriptor);
                }
                next = input.next;
            }

            let mut period =
                wait.map(|wait| timeval { tv_sec: wait.as_secs() as _, tv_usec: wait.subsec_micros() as _ });
            let limit = period.as_mut().map_or(ptr::null_mut(), ptr::from_mut);
            let count = libc::select(highest + 1, &mut readable, ptr::null_mut(), ptr::null_mut(), limit);

            // A handler whose descriptor was closed fails every `select`, and would make this loop spin.
            let broken = count < 0 && nix::errno::Errno::last() != nix::errno::Errno::EINTR;
            if broken || count > 0 && libc::FD_ISSET(owner, &readable) {
                IS_OWNER_QUICK.set(began.elapsed() < AWAKE);
                return;
            }
            if stays_awake && count == 0 {
                thread::yield_now();
                continue;
            }
            if count == 0 && wait != until_callbacks {
                prefault::work();
                continue;
            }
            let ready = if count > 0 { &raw mut readable } else { ptr::null_mut() };
            on_wake(&|| R_runHandlers(R_InputHandlers, ready));
            last_wake = Instant::now();
        }
    }
}

/// Only Linux makes checkpoints by forking.
#[cfg(not(target_os = "linux"))]
mod prefault {
    pub fn has_work() -> bool {
        false
    }

    pub fn work() {}
}
