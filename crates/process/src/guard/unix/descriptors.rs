//! The descriptors that the guard starts with: the child's first, then the control socket.
//!
//! `unsafe`: inherited descriptors are known only by number.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::libc;

pub struct Inherited {
    pub control: UnixStream,
}

impl Inherited {
    /// Must run before the guard opens anything.
    pub fn from_arguments() -> io::Result<Self> {
        let number = std::env::args().nth(1).and_then(|argument| argument.parse::<RawFd>().ok());
        // SAFETY: F_GETFD only asks whether the number is open.
        let number = number.filter(|number| *number > 2 && unsafe { libc::fcntl(*number, libc::F_GETFD) } >= 0);
        let number = number.ok_or_else(|| io::Error::other("this program is started by arf, not by hand"))?;

        // Whatever else leaked from the owner must neither reach the child nor stay open here.
        let open: Vec<RawFd> =
            fs::read_dir("/dev/fd")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
        for leaked in open.into_iter().filter(|open| *open > number) {
            // SAFETY: nothing in this process owns a descriptor yet.
            unsafe { libc::close(leaked) };
        }

        // Node makes its own streams non-blocking, and few programs expect that of the ones they inherit.
        for standard in [io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()] {
            let flags = OFlag::from_bits_retain(fcntl(standard, FcntlArg::F_GETFL)?);
            fcntl(standard, FcntlArg::F_SETFL(flags - OFlag::O_NONBLOCK))?;
        }

        // SAFETY: the number is open, and this is its only owner.
        let control = unsafe { UnixStream::from_raw_fd(number) };
        fcntl(&control, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        Ok(Self { control })
    }

    pub fn child_count(&self) -> RawFd {
        self.control.as_raw_fd()
    }

    /// Lets go of the child's descriptors, so that its pipes end when it closes them.
    pub fn release(self) -> io::Result<UnixStream> {
        let null = File::options().read(true).write(true).open("/dev/null")?;
        for number in 0..self.child_count() {
            // SAFETY: no object in this process owns these numbers, and they stay open.
            unsafe { libc::dup2(null.as_raw_fd(), number) };
        }
        Ok(self.control)
    }
}
