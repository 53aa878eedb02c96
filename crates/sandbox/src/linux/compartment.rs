//! A compartment is a part of a sandbox that has a policy of its own, and is confined from the rest.
//!
//! It lets the forks of one process, the *template*, serve different users. A fork keeps the template's seccomp listener,
//! and the kernel allows no second one. So the supervisor tells whose a caller is by a *mark*: the hard limit on file
//! locks, which Linux has ignored since 2.4. Every descendant inherits the mark, and the filter lets none change it.
//!
//! A fork enters its compartment before it runs any of its user's code. The supervisor marks it, and gives it Landlock
//! rules to add to the template's. Its new Landlock domain also keeps it from tracing any process outside.
//!
//! `unsafe`: calls that have no wrapper.
#![allow(unsafe_code)]

use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::LazyLock;
use std::{io, ptr};

use nix::errno::Errno;
use nix::libc::{self, c_ulong};
use nix::unistd::Pid;

use crate::CompartmentId;

/// An option of `prctl` that only the supervisor knows. Its arguments are a compartment and the caller's lifeline.
pub const ENTER: libc::c_int = i32::from_be_bytes(*b"arfc");

/// The limit of the processes that are in no compartment, which they have inherited from the guard.
static UNMARKED: LazyLock<nix::Result<u64>> = LazyLock::new(|| exchange_limit(Pid::from_raw(0), None));

/// For a fork of a template, while it has one thread. The lifeline is replaced by one that only this compartment holds,
/// since any holder can make it seem broken to the others. After a failure the process must exit.
pub fn enter_compartment(id: CompartmentId, lifeline: BorrowedFd) -> io::Result<()> {
    // SAFETY: both calls take only numbers, and the first returns a new descriptor.
    unsafe {
        let rules = libc::prctl(ENTER, c_ulong::from(id), lifeline.as_raw_fd() as c_ulong);
        let rules = OwnedFd::from_raw_fd(Errno::result(rules)?);
        Errno::result(libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0))?;
    }
    Ok(())
}

/// The compartment of a confined process or thread, if it is in one.
pub fn compartment_of(pid: Pid) -> nix::Result<Option<CompartmentId>> {
    match exchange_limit(pid, None)? {
        limit if limit == (*UNMARKED)? => Ok(None),
        limit => limit.try_into().map(Some).map_err(|_| Errno::EPERM),
    }
}

pub fn mark(pid: Pid, id: CompartmentId) -> nix::Result<()> {
    if u64::from(id) >= (*UNMARKED)? {
        return Err(Errno::ENOLCK);
    }
    exchange_limit(pid, Some(id.into())).map(drop)
}

/// Returns the hard limit that the process had.
fn exchange_limit(pid: Pid, new: Option<u64>) -> nix::Result<u64> {
    let new = new.map(|limit| libc::rlimit { rlim_cur: limit, rlim_max: limit });
    let mut old = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the kernel reads the one limit, if there is one, and writes the other.
    let result = unsafe {
        libc::prlimit(pid.as_raw(), libc::RLIMIT_LOCKS, new.as_ref().map_or(ptr::null(), ptr::from_ref), &mut old)
    };
    Errno::result(result).map(|_| old.rlim_max)
}
