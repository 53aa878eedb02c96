//! The programs that R has started, which a copy is not the parent of.

use std::fs;

use nix::unistd::{Pid, getpgid, getpgrp, getpid, getppid};

use crate::platform::{is_checkpoint, name_of};

/// The name and pid of each program that R has running.
pub fn describe() -> Vec<String> {
    programs().filter_map(|pid| Some(format!("{} (pid {pid})", name_of(pid)?))).collect()
}

/// One that was put in the background is the guard's child by now, as each checkpoint is.
fn programs() -> impl Iterator<Item = i32> {
    let is_in_group = |pid: &i32| *pid != getpid().as_raw() && getpgid(Some(Pid::from_raw(*pid))) == Ok(getpgrp());
    let programs = children_of(getpid()).into_iter().chain(children_of(getppid()).into_iter().filter(is_in_group));
    // A process that has ended has no command line, though it is listed until it is reaped.
    programs.filter(|pid| {
        !is_checkpoint(*pid) && fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| !line.is_empty())
    })
}

/// R starts its programs from its main thread, whose id is the process's.
fn children_of(parent: Pid) -> Vec<i32> {
    let listed = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).unwrap_or_default();
    listed.split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
}
