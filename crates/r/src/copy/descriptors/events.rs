//! The kernel's objects behind an event loop: counters, timers and epoll sets. A copy makes each anew in the same state.
//!
//! `unsafe`: nix has no way to ask about a timer that it didn't make, nor to watch a bare number.
#![allow(unsafe_code)]

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::{io, mem, ptr};

use nix::errno::Errno;
use nix::libc;
use nix::sys::eventfd::{EfdFlags, EventFd};

use super::Descriptor;
use crate::copy::procfs::{field, hexadecimal};

pub enum EventSource {
    Counter { count: u64, is_semaphore: bool },
    Timer { clock: libc::clockid_t, setting: libc::itimerspec },
    Epoll(Vec<Watch>),
}

/// One entry of an epoll set.
#[derive(Clone, Copy)]
pub struct Watch {
    pub target: RawFd,
    events: u32,
    data: u64,
}

impl EventSource {
    /// Returns `None` for any other kind of descriptor.
    pub fn of(descriptor: &Descriptor, name: &str) -> io::Result<Option<Self>> {
        Ok(match name {
            "anon_inode:[eventfd]" => Self::counter(descriptor, &descriptor.info()?),
            "anon_inode:[timerfd]" => Self::timer(descriptor),
            "anon_inode:[eventpoll]" => {
                Some(Self::Epoll(descriptor.info()?.lines().filter_map(Watch::parse).collect()))
            }
            _ => None,
        })
    }

    fn counter(descriptor: &Descriptor, info: &str) -> Option<Self> {
        let count = hexadecimal(field(info, "eventfd-count:")?)?;
        let is_semaphore = match field(info, "eventfd-semaphore:") {
            Some(flag) => flag == "1",
            None => acts_as_semaphore(descriptor, count)?,
        };
        Some(Self::Counter { count, is_semaphore })
    }

    fn timer(descriptor: &Descriptor) -> Option<Self> {
        // SAFETY: the kernel fills in plain data.
        let mut setting: libc::itimerspec = unsafe {
            let mut setting = mem::zeroed();
            Errno::result(libc::timerfd_gettime(descriptor.number, &mut setting)).ok()?;
            setting
        };
        // A timer that is due reads as one that is off. Its ticks, which are read afterwards, or its interval tell them apart.
        let info = &descriptor.info().ok()?;
        let is_zero = |time: libc::timespec| (time.tv_sec, time.tv_nsec) == (0, 0);
        if field(info, "ticks:")? != "0" || is_zero(setting.it_value) && !is_zero(setting.it_interval) {
            setting.it_value = libc::timespec { tv_sec: 0, tv_nsec: 1 };
        }
        Some(Self::Timer { clock: field(info, "clockid:")?.parse().ok()?, setting })
    }

    pub fn watches(&self) -> &[Watch] {
        if let Self::Epoll(watches) = self { watches } else { &[] }
    }

    /// An epoll set comes back empty, since what it watches may not be in place yet.
    pub fn make(&self) -> io::Result<OwnedFd> {
        // SAFETY: the number has just been made.
        let own = |number| Errno::result(number).map(|number| unsafe { OwnedFd::from_raw_fd(number) });
        match self {
            Self::Counter { count, is_semaphore } => {
                let counter =
                    EventFd::from_flags(if *is_semaphore { EfdFlags::EFD_SEMAPHORE } else { EfdFlags::empty() })?;
                counter.write(*count)?;
                Ok(counter.into())
            }
            // SAFETY: the kernel only reads the setting.
            Self::Timer { clock, setting } => unsafe {
                let timer = own(libc::timerfd_create(*clock, 0))?;
                Errno::result(libc::timerfd_settime(timer.as_raw_fd(), 0, setting, ptr::null_mut()))?;
                Ok(timer)
            },
            // SAFETY: this takes no pointer.
            Self::Epoll(_) => Ok(own(unsafe { libc::epoll_create1(0) })?),
        }
    }
}

/// Linux says so only from 6.5. Before, this adds 2 to the counter, sees how much a read takes, and puts the count back.
fn acts_as_semaphore(counter: &Descriptor, count: u64) -> Option<bool> {
    let add = |amount: u64| nix::unistd::write(counter, &amount.to_ne_bytes()).ok();
    let take = || {
        let mut taken = [0; 8];
        nix::unistd::read(counter, &mut taken).ok().map(|_| u64::from_ne_bytes(taken))
    };
    add(2)?;
    let taken = take()?;
    if taken == 1 { take().map(|_| true) } else { add(count).map(|_| false) }
}

impl Watch {
    fn parse(line: &str) -> Option<Self> {
        let target = field(line, "tfd:")?.parse().ok()?;
        Some(Self {
            target,
            events: hexadecimal(field(line, "events:")?)? as u32,
            data: hexadecimal(field(line, "data:")?)?,
        })
    }

    /// The target may be a number that was closed while a duplicate kept the entry alive, so a failure is no fault.
    pub fn add_to(&self, epoll: RawFd) {
        let mut event = libc::epoll_event { events: self.events, u64: self.data };
        // SAFETY: the kernel only reads the event.
        unsafe { libc::epoll_ctl(epoll, libc::EPOLL_CTL_ADD, self.target, &mut event) };
    }
}
