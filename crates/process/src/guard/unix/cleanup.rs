//! TERM, a grace period, KILL, and the proof that it worked.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use arf_process::protocol::{Launch, Receipt, Scope, Status};
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use super::child::Child;
use super::relatives;
use super::signals::Signals;

/// Only a direct child's exit raises a signal, so the rest of a group has to be looked for.
const LOOK_AGAIN: Duration = Duration::from_millis(5);

pub fn run(mut child: Child, launch: &Launch, signals: &mut Signals) -> (Option<Status>, Receipt) {
    let start = Instant::now();
    let after = |ms: u32| start + Duration::from_millis(ms.into());
    let deadline = after(launch.budget_ms);
    let (leader, group) = (child.pid(), child.group());
    // Adopted orphans are the guard's own unreaped children, so their pids are as safe to signal as the child's.
    let strays = || match launch.scope {
        Scope::Descendants => relatives::live_children(),
        Scope::Group => Vec::new(),
    };

    child.signal(Signal::SIGTERM);
    // A stopped process can't act on TERM.
    child.signal(Signal::SIGCONT);
    let mut asked = HashSet::from([leader]);
    wait_until(signals, after(launch.grace_ms.min(launch.budget_ms / 2)), || {
        let exited = child.observe().is_some();
        let strays = strays();
        for stray in strays.iter().filter(|stray| asked.insert(**stray)) {
            let _ = kill(*stray, Signal::SIGTERM);
        }
        exited && strays.is_empty() && !group.is_some_and(relatives::group_has_live_member)
    });

    child.signal(Signal::SIGKILL);
    wait_until(signals, deadline, || child.observe().is_some());
    let status = child.reap();

    wait_until(signals, deadline, || {
        // Each death hands the guard that process's children.
        for stray in strays() {
            let _ = kill(stray, Signal::SIGKILL);
        }
        let childless = reap_orphans();
        (childless || launch.scope == Scope::Group) && group.is_none_or(is_absent)
    });
    (status, Receipt { child_reaped: status.is_some(), group_absent: group.map(is_absent) })
}

fn wait_until(signals: &mut Signals, deadline: Instant, mut done: impl FnMut() -> bool) {
    while !done() && Instant::now() < deadline {
        signals.wait(None, Some(LOOK_AGAIN));
    }
}

/// Returns whether the guard has no child left.
fn reap_orphans() -> bool {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::StillAlive) => return false,
            Err(Errno::ECHILD) => return true,
            _ => {}
        }
    }
}

/// Sends nothing. The id may have been reused by now, which can only turn "absent" into "unconfirmed".
fn is_absent(group: Pid) -> bool {
    killpg(group, None) == Err(Errno::ESRCH)
}
