//! One of the process's descriptors, whoever owns it.
//!
//! `unsafe`: it is known only by number.
#![allow(unsafe_code)]

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::{fs, io};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::libc;

use crate::copy::procfs;

#[derive(Clone, Copy)]
pub struct Descriptor {
    pub number: RawFd,
    pub flags: OFlag,
    closes_on_exec: bool,
}

impl Descriptor {
    /// Returns `None` if the number is not open.
    pub fn of(number: RawFd) -> Option<Self> {
        // SAFETY: these calls only ask about the number.
        let [flags, own_flags] =
            [libc::F_GETFL, libc::F_GETFD].map(|question| unsafe { libc::fcntl(number, question) });
        let closes_on_exec = FdFlag::from_bits_retain(own_flags).contains(FdFlag::FD_CLOEXEC);
        (flags >= 0).then(|| Self { number, flags: OFlag::from_bits_retain(flags), closes_on_exec })
    }

    pub fn path(&self) -> String {
        format!("/proc/self/fd/{}", self.number)
    }

    pub fn name(&self) -> String {
        fs::read_link(self.path()).unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn info(&self) -> io::Result<String> {
        procfs::read(&format!("/proc/self/fdinfo/{}", self.number))
    }

    pub fn is_written(&self) -> bool {
        self.flags & OFlag::O_ACCMODE != OFlag::O_RDONLY
    }

    /// Whether one is a `dup` of the other, in which case they share their flags. `kcmp` would say, but Docker forbids it.
    /// Use it only where `O_APPEND` has no meaning.
    pub fn is_duplicate_of(&self, other: &Self) -> bool {
        let _ = fcntl(self, FcntlArg::F_SETFL(self.flags ^ OFlag::O_APPEND));
        let has_followed = Self::of(other.number).is_some_and(|now| now.flags != other.flags);
        let _ = fcntl(self, FcntlArg::F_SETFL(self.flags));
        has_followed
    }

    pub fn replace_with(&self, other: &impl AsRawFd) -> io::Result<()> {
        let flags = if self.closes_on_exec { libc::O_CLOEXEC } else { 0 };
        // SAFETY: the number stays open, so its owner can still close it.
        Errno::result(unsafe { libc::dup3(other.as_raw_fd(), self.number, flags) })?;
        // An unusable descriptor takes no flags.
        let _ = fcntl(self, FcntlArg::F_SETFL(self.flags & (OFlag::O_NONBLOCK | OFlag::O_APPEND)));
        Ok(())
    }
}

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the number is open, and descriptors are used only while the threads that could close it are stopped.
        unsafe { BorrowedFd::borrow_raw(self.number) }
    }
}
