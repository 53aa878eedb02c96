//! Finding the child's relatives on Linux, where orphans come to the guard instead of to init.

use std::{fs, io};

use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::unistd::{Pid, getpid};

/// Also keeps a container's init, which may never reap, from leaving zombies in the group.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(prctl::set_child_subreaper(true)?)
}

pub fn die_with_parent() -> io::Result<()> {
    Ok(prctl::set_pdeathsig(Signal::SIGKILL)?)
}

pub fn live_children() -> Vec<Pid> {
    let guard = getpid();
    live_processes().filter(|process| process.parent == guard).map(|process| process.pid).collect()
}

pub fn group_has_live_member(group: Pid) -> bool {
    live_processes().any(|process| process.group == group)
}

struct Process {
    pid: Pid,
    parent: Pid,
    group: Pid,
}

fn live_processes() -> impl Iterator<Item = Process> {
    fs::read_dir("/proc").into_iter().flatten().filter_map(|entry| {
        let pid = entry.ok()?.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The fields follow the command's name, which can hold any bytes.
        let fields = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        let mut fields = fields.split_ascii_whitespace();
        fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
        let mut next_pid = || Some(Pid::from_raw(fields.next()?.parse().ok()?));
        Some(Process { pid: Pid::from_raw(pid), parent: next_pid()?, group: next_pid()? })
    })
}
