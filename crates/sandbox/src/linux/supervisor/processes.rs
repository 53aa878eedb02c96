//! Reaching other processes, which must be the parent's descendants, and in the caller's compartment.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgid, getpid};

use super::super::compartment::compartment_of;
use super::Supervisor;
use super::call::{Answer, Call};
use crate::{CompartmentId, RefusalKind};

impl Supervisor {
    /// Each of these calls has its target as a number in the first argument, where the caller can't change it.
    pub(super) fn signal(&self, call: &Call) -> nix::Result<Answer> {
        let target = call.int(0);
        let is_inside = match target {
            -1 => false,
            // A group lies within one session, and a session is either wholly inside or wholly outside.
            ..-1 => self.is_inside(member_of(target.wrapping_neg()).ok_or(Errno::ESRCH)?)?,
            _ => self.is_inside(target)?,
        };
        if is_inside {
            return Ok(Answer::LeaveToKernel);
        }
        // Signal 0 only asks whether the process exists, and this error says that it does.
        if call.number == libc::SYS_kill && call.int(1) != 0 {
            self.report(call, RefusalKind::Signal, target.to_string());
        }
        Err(Errno::EPERM)
    }

    /// The first argument says whether the second is a process, a group or a user.
    pub(super) fn change_priority(&self, call: &Call) -> nix::Result<Answer> {
        // `ioprio_set` numbers the three from 1.
        let kind = call.int(0).wrapping_sub(i32::from(call.number == libc::SYS_ioprio_set));
        match (kind as _, call.int(1)) {
            (libc::PRIO_PROCESS | libc::PRIO_PGRP, 0) => Ok(Answer::LeaveToKernel),
            (libc::PRIO_PROCESS, pid) => self.allow_if_inside(pid),
            (libc::PRIO_PGRP, group) => self.allow_if_inside(member_of(group).ok_or(Errno::ESRCH)?),
            _ => Err(Errno::EPERM),
        }
    }

    pub(super) fn allow_if_inside(&self, pid: i32) -> nix::Result<Answer> {
        if self.is_inside(pid)? { Ok(Answer::LeaveToKernel) } else { Err(Errno::EPERM) }
    }

    pub(super) fn is_inside(&self, pid: i32) -> nix::Result<bool> {
        let has_compartments = self.policy.is_template || self.compartment.is_some();
        if has_compartments {
            match compartment_of(Pid::from_raw(pid)) {
                Ok(compartment) if compartment == self.compartment => {}
                Err(Errno::ESRCH) => return Err(Errno::ESRCH),
                _ => return Ok(false),
            }
        }
        is_descendant(pid)
    }

    /// Landlock refuses these files by itself, and says nothing.
    pub(super) fn note_inspection(&self, call: &Call, path: &Path) {
        let in_proc = path.to_str().and_then(|path| path.strip_prefix("/proc/")?.split_once('/'));
        if let Some((pid, "environ" | "mem")) = in_proc
            && pid.parse().is_ok_and(|pid| self.is_inside(pid) == Ok(false))
        {
            self.report(call, RefusalKind::Inspect, pid.to_owned());
        }
    }
}

/// Kills a compartment's processes, however they have hidden their origin. It returns once a search finds no new one.
pub fn kill_all_in(compartment: CompartmentId) {
    let mut killed = HashSet::new();
    loop {
        let is_member =
            |pid: &i32| compartment_of(Pid::from_raw(*pid)) == Ok(Some(compartment)) && is_descendant(*pid) == Ok(true);
        let before = killed.len();
        // A process that has been sent this signal can't fork any more.
        for pid in all_processes().filter(is_member).filter(|pid| killed.insert(*pid)) {
            let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
        }
        if killed.len() == before {
            return;
        }
    }
}

fn all_processes() -> impl Iterator<Item = i32> {
    fs::read_dir("/proc").into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

fn is_descendant(pid: i32) -> nix::Result<bool> {
    let mut ancestor = parent_of(pid).ok_or(Errno::ESRCH)?;
    while ancestor != getpid().as_raw() {
        if ancestor == 0 {
            return Ok(false);
        }
        // If an ancestor has just ended, the process has a new parent by now.
        ancestor = parent_of(ancestor).or_else(|| parent_of(pid).filter(|parent| *parent != ancestor)).unwrap_or(0);
    }
    Ok(true)
}

fn parent_of(pid: i32) -> Option<i32> {
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    String::from_utf8_lossy(&status).lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
}

fn member_of(group: i32) -> Option<i32> {
    [group]
        .into_iter()
        .chain(all_processes())
        .find(|pid| getpgid(Some(Pid::from_raw(*pid))) == Ok(Pid::from_raw(group)))
}
