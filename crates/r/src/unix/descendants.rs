//! Finding and signalling the programs that R has started.

use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::{Pid, getpid, getsid};

const MS_PER_TICK: u128 = 10;
#[cfg(target_os = "linux")]
const BOOT_CLOCK: ClockId = ClockId::CLOCK_BOOTTIME;
#[cfg(not(target_os = "linux"))]
const BOOT_CLOCK: ClockId = ClockId::CLOCK_MONOTONIC;

/// Signals the process group that R leads, if it leads one. Where its members can be listed, R itself is left out.
pub fn signal_group(signal: Signal) {
    let r = getpid();
    if cfg!(not(target_os = "linux")) {
        let _ = killpg(r, signal);
    }
    for process in arf_process::table::live_processes() {
        if process.group == r.as_raw() && process.pid != r.as_raw() {
            let _ = kill(Pid::from_raw(process.pid), signal);
        }
    }
}

/// Signals R's newest child, if it is no older than `age`, and that child's descendants. That is the program that R is
/// waiting for, which may have a group of its own, as `pipe()` gives it on R 4.6. Other children, and those that have left
/// the session as processx's do, are background jobs.
pub fn signal_newest_child(signal: Signal, age: Duration) {
    let Ok(uptime) = clock_gettime(BOOT_CLOCK).map(Duration::from) else { return };
    let earliest = (uptime.saturating_sub(age).as_millis() / MS_PER_TICK) as u64;
    let processes = arf_process::table::live_processes();
    let (r, session) = (getpid().as_raw(), getsid(None).map(Pid::as_raw));
    let children = processes
        .iter()
        .filter(|process| process.parent == r && Ok(process.session) == session && process.start >= earliest);
    let mut family: Vec<_> = children.max_by_key(|child| (child.start, child.pid)).into_iter().collect();
    while let Some(member) = family.pop() {
        family.extend(processes.iter().filter(|process| process.parent == member.pid));
        let _ = kill(Pid::from_raw(member.pid), signal);
    }
}

/// What `ps` shows for a checkpoint.
#[cfg(target_os = "linux")]
pub const CHECKPOINT_NAME: &std::ffi::CStr = c"arf-checkpoint";

#[cfg(target_os = "linux")]
pub fn is_checkpoint(pid: i32) -> bool {
    name_of(pid).is_some_and(|name| name.as_bytes() == CHECKPOINT_NAME.to_bytes())
}

#[cfg(target_os = "linux")]
pub fn name_of(pid: i32) -> Option<String> {
    std::fs::read(format!("/proc/{pid}/comm")).ok().map(|name| String::from_utf8_lossy(&name).trim_end().to_owned())
}
