//! Whether any of some pipes can be read. R asks that before each piece of text that it prints, and the answer is nearly always no.

use std::io::{self, PipeReader};
use std::os::fd::{AsFd, AsRawFd, RawFd};

use nix::poll::PollTimeout;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};

use super::doorbell::Doorbell;

/// This many system calls take about as long as a doorbell adds to R's exit, so an R that prints little never has one.
const CALLS_BEFORE_DOORBELL: u64 = 100_000;

pub struct Readiness {
    /// It says that the pipes are empty in a third of the time that `poll` takes.
    epoll: Epoll,
    calls: u64,
    doorbell: Option<Doorbell>,
    /// The pipes were empty just after the doorbell was set. A write that comes while it is being set may ring it late.
    trusts_doorbell: bool,
}

impl Readiness {
    pub fn new(pipes: [&PipeReader; 2]) -> io::Result<Self> {
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        pipes.iter().try_for_each(|pipe| epoll.add(pipe, EpollEvent::new(EpollFlags::EPOLLIN, 0)))?;
        Ok(Self { epoll, calls: 0, doorbell: None, trusts_doorbell: false })
    }

    pub fn descriptor(&self) -> RawFd {
        self.epoll.0.as_raw_fd()
    }

    /// The pipes must be read only after this has returned false.
    #[inline]
    pub fn is_empty(&mut self) -> bool {
        self.trusts_doorbell && self.doorbell.as_ref().is_some_and(|doorbell| !doorbell.has_rung()) || self.ask_kernel()
    }

    fn ask_kernel(&mut self) -> bool {
        self.calls += 1;
        if self.calls == CALLS_BEFORE_DOORBELL {
            self.doorbell = Doorbell::new();
        }
        let has_just_set = self.doorbell.as_mut().is_some_and(|doorbell| doorbell.set(self.epoll.0.as_fd()));
        let is_empty = self.epoll.wait(&mut [EpollEvent::empty()], PollTimeout::ZERO) == Ok(0);
        self.trusts_doorbell = has_just_set && is_empty;
        is_empty
    }
}
