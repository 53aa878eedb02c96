//! The program that R is waiting for, when its process group won't reach it: on R 4.6 `pipe()` makes a group of its
//! own, and some programs ignore an interrupt.

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid, getsid};

/// Signals R's newest child and that child's descendants. Older children, and those that have left the session as
/// processx's do, are background jobs.
pub fn signal_newest_child(signal: Signal) {
    let processes = arf_process::table::live_processes();
    let (r, session) = (getpid().as_raw(), getsid(None).map(Pid::as_raw));
    let children = processes.iter().filter(|process| process.parent == r && Ok(process.session) == session);
    let mut family: Vec<_> = children.max_by_key(|child| (child.start, child.pid)).into_iter().collect();
    while let Some(member) = family.pop() {
        family.extend(processes.iter().filter(|process| process.parent == member.pid));
        let _ = kill(Pid::from_raw(member.pid), signal);
    }
}
