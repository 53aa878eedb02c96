//! Pseudo-terminals that confined processes make.
//!
//! A terminal's number goes to another terminal once it is closed. So the supervisor holds the file of each one that it
//! has made, and opens only that file, which the kernel removes with the terminal.
//!
//! `unsafe`: the `ioctl` that gives a terminal's file.
#![allow(unsafe_code)]

use std::fs;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::libc::{self, dev_t, makedev};
use nix::sys::stat::Mode;

use super::call::Call;
use super::paths::Found;

/// `/dev/tty` and `/dev/ptmx`.
const CONTROLLING: dev_t = makedev(5, 0);
const MULTIPLEXER: dev_t = makedev(5, 2);
/// Each costs the supervisor a descriptor, and the machine has only a few thousand.
const MOST_TERMINALS: usize = 256;

#[derive(Default)]
pub struct Terminals {
    made: Vec<Found>,
}

impl Terminals {
    /// Opens a character device if it makes a new terminal, or is one that was made here.
    pub fn open(&mut self, call: &Call, device: &Found, flags: OFlag) -> Option<nix::Result<OwnedFd>> {
        let flags = (flags - OFlag::O_NOFOLLOW) | OFlag::O_NOCTTY;
        self.made.retain(|terminal| terminal.status().is_ok_and(|status| status.st_nlink > 0));
        let status = device.status().ok()?;
        // A container's terminals have the same numbers as the machine's, on a file system of their own.
        let (number, file_system) = match status.st_rdev {
            MULTIPLEXER => return Some(self.make(device, flags)),
            CONTROLLING => match controlling_terminal(call)? {
                // Every shell tries this. With no terminal it fails outside the sandbox too, and so is no refusal.
                0 => return Some(Err(Errno::ENXIO)),
                number => (number, None),
            },
            number => (number, Some(status.st_dev)),
        };
        let is_it = |terminal: &&Found| {
            terminal.status().is_ok_and(|own| own.st_rdev == number && file_system.is_none_or(|id| id == own.st_dev))
        };
        self.made.iter().find(is_it).map(|terminal| open(&terminal.link(), flags, Mode::empty()))
    }

    fn make(&mut self, multiplexer: &Found, flags: OFlag) -> nix::Result<OwnedFd> {
        if self.made.len() >= MOST_TERMINALS {
            return Err(Errno::ENOSPC);
        }
        let master = open(&multiplexer.link(), flags, Mode::empty())?;
        // SAFETY: the argument is a number, and the result is a new descriptor.
        let terminal = unsafe {
            let number = libc::ioctl(master.as_raw_fd(), libc::TIOCGPTPEER, libc::O_PATH | libc::O_CLOEXEC);
            OwnedFd::from_raw_fd(Errno::result(number)?)
        };
        self.made.push(Found::new(terminal)?);
        Ok(master)
    }
}

/// It is the fifth field after the program's name, which is in parentheses.
fn controlling_terminal(call: &Call) -> Option<dev_t> {
    let status = fs::read(format!("/proc/{}/stat", call.thread)).ok()?;
    call.confirm().ok()?;
    String::from_utf8_lossy(&status).rsplit_once(')')?.1.split_whitespace().nth(4)?.parse().ok()
}
