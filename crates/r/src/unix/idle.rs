//! Waiting for the owner while R's event loop keeps running, so that later, httpuv and graphics windows stay alive.
//!
//! `unsafe`: R's list of input handlers, and `fd_set`.
#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::AsRawFd;
use std::{mem, ptr};

use nix::libc::{self, fd_set, timeval};

use crate::libr::sys::{R_InputHandlers, R_runHandlers, R_wait_usec};

/// Returns once the pipe can be read. Whenever the wait is broken for another reason, `on_wake` gets a function that
/// runs R's callbacks. May jump.
pub fn wait_for_owner(pipe: &File, on_wake: fn(&dyn Fn())) {
    let owner = pipe.as_raw_fd();
    loop {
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
                    input.descriptor = libc::STDIN_FILENO;
                } else {
                    libc::FD_SET(input.descriptor, &mut readable);
                    highest = highest.max(input.descriptor);
                }
                next = input.next;
            }

            // A package that has to be polled, as tcltk does, says how often.
            let mut period =
                timeval { tv_sec: (R_wait_usec / 1_000_000).into(), tv_usec: (R_wait_usec % 1_000_000) as _ };
            let limit = if R_wait_usec > 0 { &raw mut period } else { ptr::null_mut() };
            let count = libc::select(highest + 1, &mut readable, ptr::null_mut(), ptr::null_mut(), limit);

            // A handler whose descriptor was closed fails every `select`, and would make this loop spin.
            let broken = count < 0 && nix::errno::Errno::last() != nix::errno::Errno::EINTR;
            if broken || count > 0 && libc::FD_ISSET(owner, &readable) {
                return;
            }
            let ready = if count > 0 { &raw mut readable } else { ptr::null_mut() };
            on_wake(&|| R_runHandlers(R_InputHandlers, ready));
        }
    }
}
