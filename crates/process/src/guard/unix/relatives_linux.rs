//! Finding the child's relatives on Linux, where orphans come to the guard instead of to init.

use std::{fs, io};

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

pub fn compartment_of(pid: Pid) -> Option<arf_sandbox::CompartmentId> {
    arf_sandbox::compartment_of(pid).ok()?
}

pub fn live_children() -> Vec<Pid> {
    let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    pids().map(Pid::from_raw).filter(|pid| waitid(Id::Pid(*pid), peek) == Ok(WaitStatus::StillAlive)).collect()
}

pub fn group_has_live_member(group: Pid) -> bool {
    pids().any(|pid| getpgid(Some(Pid::from_raw(pid))) == Ok(group) && is_live(pid))
}

/// Whether the process was started with this `NAME=value` in its environment. In the middle of an `exec` that can't be
/// known, since the kernel then gives only part of the environment or none of it.
pub fn has_variable(pid: Pid, variable: &str) -> Option<bool> {
    let Ok(environment) = fs::read(format!("/proc/{pid}/environ")) else { return Some(false) };
    if environment.split(|byte| *byte == 0).any(|entry| entry == variable.as_bytes()) {
        return Some(true);
    }
    is_whole_environment(pid, environment.len()).unwrap_or(true).then_some(false)
}

/// Returns nothing for a process that has gone.
fn is_whole_environment(pid: Pid, length: usize) -> Option<bool> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let after_name = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
    // The numbers are those of proc_pid_stat(5), where the name is the second field.
    let field = |number: usize| after_name.split_ascii_whitespace().nth(number - 3)?.parse::<usize>().ok();
    let (memory, code_start, start, end) = (field(23)?, field(26)?, field(50)?, field(51)?);
    // `exec` notes where the code starts only once the environment is in place. A process with no memory is ending.
    Some(memory == 0 || (code_start != 0 && end.checked_sub(start) == Some(length)))
}
