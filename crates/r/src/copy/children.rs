//! The programs that R has started, which a copy is not the parent of.
//!
//! `unsafe`: `pidfd_open`, which has no wrapper.
#![allow(unsafe_code)]

use std::fmt;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

use arf_process::table::is_live;
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::{Pid, getpgid, getpgrp, getpid, getppid};

use super::{cpu, procfs};
use crate::platform::{is_checkpoint, name_of};

/// How often the programs are listed, at most, in search of two lists that agree.
const MOST_LISTINGS: usize = 5;

/// The programs that were running at a checkpoint, less those that have finished since.
pub struct Children {
    original: Pid,
    programs: Vec<Program>,
}

struct Program {
    pid: i32,
    name: String,
    /// It becomes readable when the program ends.
    end: Option<OwnedFd>,
}

/// The name and pid of each program that R has running.
pub fn describe() -> Vec<String> {
    Children::list().into_descriptions()
}

impl Children {
    pub fn list() -> Self {
        // A list can miss a process while another ends, or while it moves to the guard.
        let mut pids = running_programs();
        for _ in 1..MOST_LISTINGS {
            if std::mem::replace(&mut pids, running_programs()) == pids {
                break;
            }
        }
        let programs = pids.into_iter().filter_map(|pid| Some(Program { pid, name: name_of(pid)?, end: None }));
        Self { original: getpid(), programs: programs.collect() }
    }

    /// Call in a checkpoint, before the original goes on. A program that can't be watched counts as running.
    pub fn watch(&mut self) {
        self.programs.retain_mut(|program| {
            // SAFETY: the call takes no pointer, and a descriptor that it returns has no other owner.
            unsafe {
                let number = cpu::system_call(libc::SYS_pidfd_open, [program.pid as usize]);
                program.end = (number >= 0).then(|| OwnedFd::from_raw_fd(number as RawFd));
                number != -libc::ESRCH as isize
            }
        });
    }

    /// When one of these is readable, call [`Self::forget_finished`].
    pub fn ends(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.programs.iter().filter_map(|program| Some(program.end.as_ref()?.as_fd()))
    }

    /// A program that ends while the original lives on is no loss. One that ends with the original was cut short.
    pub fn forget_finished(&mut self) {
        self.programs.retain_mut(|program| {
            let has_ended = |end: &mut OwnedFd| {
                poll(&mut [PollFd::new(end.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1)
            };
            program.end.take_if(has_ended).is_none() || !is_sure_to_live_on(self.original).unwrap_or(false)
        });
    }

    pub fn into_descriptions(self) -> Vec<String> {
        self.programs.iter().map(Program::to_string).collect()
    }
}

impl fmt::Display for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} (pid {})", self.name, self.pid)
    }
}

/// One that was put in the background is the guard's child by now, as each checkpoint is.
fn running_programs() -> Vec<i32> {
    let is_in_group = |pid: &i32| *pid != getpid().as_raw() && getpgid(Some(Pid::from_raw(*pid))) == Ok(getpgrp());
    let programs = children_of(getpid()).into_iter().chain(children_of(getppid()).into_iter().filter(is_in_group));
    programs.filter(|pid| !is_checkpoint(*pid) && is_live(*pid)).collect()
}

/// R starts its programs from its main thread, whose id is the process's.
fn children_of(parent: Pid) -> Vec<i32> {
    let listed = procfs::read(&format!("/proc/{parent}/task/{parent}/children")).unwrap_or_default();
    listed.split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
}

/// R takes longer to die than its programs do, so it is not enough that it exists. A fatal signal stays pending to the end,
/// but one that R catches leaves no trace, and R ignores `SIGTERM` when it ends its own group.
fn is_sure_to_live_on(r: Pid) -> Option<bool> {
    let status = procfs::read(&format!("/proc/{r}/status")).ok()?;
    for label in ["ShdPnd:", "SigCgt:", "SigIgn:"] {
        let signals = procfs::hexadecimal(procfs::field(&status, label)?)?;
        if [libc::SIGTERM, libc::SIGKILL].iter().any(|signal| signals >> (signal - 1) & 1 == 1) {
            return Some(false);
        }
    }
    // The kernel's flags are the seventh field after the name.
    let stat = procfs::read(&format!("/proc/{r}/stat")).ok()?;
    let flags: u32 = stat.rsplit_once(')')?.1.split_whitespace().nth(6)?.parse().ok()?;
    Some(flags & libc::PF_EXITING as u32 == 0)
}
