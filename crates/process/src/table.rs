//! The system's processes, where it lists them in `/proc`. Elsewhere the list is empty.

use std::fs;

pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
    pub session: i32,
    /// Ticks since boot.
    pub start: u64,
}

/// Zombies are left out.
pub fn live_processes() -> Vec<Process> {
    pids().filter_map(read).collect()
}

/// Zombies are among them. This is far quicker than reading about each.
pub fn pids() -> impl Iterator<Item = i32> {
    fs::read_dir("/proc").into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

pub fn is_live(pid: i32) -> bool {
    read(pid).is_some()
}

fn read(pid: i32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The fields follow the command's name, which can hold any bytes.
    let mut fields = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?.split_ascii_whitespace();
    fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
    let mut next_id = || fields.next()?.parse().ok();
    let (parent, group, session) = (next_id()?, next_id()?, next_id()?);
    Some(Process { pid, parent, group, session, start: fields.nth(15)?.parse().ok()? })
}
