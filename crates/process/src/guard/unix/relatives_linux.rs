//! Finding the child's relatives on Linux, where orphans come to the guard instead of to init.

use std::io;

use arf_process::table::{is_live, pids};
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{Pid, getpgid};

/// Also keeps a container's init, which may never reap, from leaving zombies in the group.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(prctl::set_child_subreaper(true)?)
}

pub fn die_with_parent() -> io::Result<()> {
    Ok(prctl::set_pdeathsig(Signal::SIGKILL)?)
}

pub fn live_children() -> Vec<Pid> {
    let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    pids().map(Pid::from_raw).filter(|pid| waitid(Id::Pid(*pid), peek) == Ok(WaitStatus::StillAlive)).collect()
}

pub fn group_has_live_member(group: Pid) -> bool {
    pids().any(|pid| getpgid(Some(Pid::from_raw(pid))) == Ok(group) && is_live(pid))
}

/// Whether the process was started with this `NAME=value` in its environment.
pub fn has_variable(pid: Pid, variable: &str) -> bool {
    let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    environment.split(|byte| *byte == 0).any(|entry| entry == variable.as_bytes())
}
