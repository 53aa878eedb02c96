//! Ending the child: SIGTERM, a grace period, SIGKILL, and then a check that nothing is left.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use arf_process::protocol::{Launch, Receipt, Scope, Status};
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::child::{self, Child, Reaped};
use super::relatives;
use super::signals::Signals;

/// How often to check whether the group is gone. Only a direct child's exit sends the guard a signal.
const LOOK_AGAIN: Duration = Duration::from_millis(5);

/// Ends a child and its group. `others` are the children that live on. With `is_last`, every stray ends too, and
/// otherwise only those that bear the child's mark.
pub fn run(
    child: Child,
    others: &[Child],
    is_last: bool,
    launch: &Launch,
    signals: &mut Signals,
) -> (Option<Status>, Receipt, Vec<Reaped>) {
    let (leader, group, mark) = (child.pid(), child.group(), child.mark.clone());
    let spared: Vec<Pid> = others.iter().map(Child::pid).collect();
    let is_stray = |pid: Pid| match &mark {
        _ if pid == leader || spared.contains(&pid) => Some(false),
        Some(mark) if !is_last => relatives::has_variable(pid, mark),
        _ => Some(is_last),
    };
    let (status, reaped) = end(Some(child), &spared, is_last, is_stray, launch, signals);
    (status, Receipt { child_reaped: status.is_some(), group_absent: group.map(is_absent) }, reaped)
}

/// Ends what is left when the guard has no child that it was told of.
pub fn sweep(launch: &Launch, signals: &mut Signals) {
    end(None, &[], true, |_| Some(true), launch, signals);
}

/// `is_stray` returns nothing for a process that it can't judge yet, which is then waited for but not signalled.
fn end(
    mut child: Option<Child>,
    spared: &[Pid],
    is_last: bool,
    is_stray: impl Fn(Pid) -> Option<bool>,
    launch: &Launch,
    signals: &mut Signals,
) -> (Option<Status>, Vec<Reaped>) {
    let start = Instant::now();
    let after = |ms: u32| start + Duration::from_millis(ms.into());
    let deadline = after(launch.budget_ms);
    let group = child.as_ref().and_then(Child::group);
    // Adopted orphans are the guard's own unreaped children, so their pids are as safe to signal as the child's.
    let find_strays = || {
        let orphans = if launch.scope == Scope::Descendants { relatives::live_children() } else { Vec::new() };
        let verdicts: Vec<_> = orphans.into_iter().map(|pid| (pid, is_stray(pid))).collect();
        let strays: Vec<_> = verdicts.iter().filter_map(|(pid, verdict)| (*verdict)?.then_some(*pid)).collect();
        (strays, verdicts.iter().all(|(_, verdict)| *verdict == Some(false)))
    };
    let signal = |child: &Option<Child>, signal| child.iter().for_each(|child| child.signal(signal));
    let has_exited = |child: &mut Option<Child>| child.as_mut().is_none_or(|child| child.observe().is_some());

    signal(&child, Signal::SIGTERM);
    // A stopped process can't act on TERM.
    signal(&child, Signal::SIGCONT);
    let mut asked = HashSet::new();
    wait_until(signals, after(launch.grace_ms.min(launch.budget_ms / 2)), || {
        let has_exited = has_exited(&mut child);
        let (strays, is_none_left) = find_strays();
        for stray in strays.iter().filter(|stray| asked.insert(**stray)) {
            let _ = kill(*stray, Signal::SIGTERM);
        }
        has_exited && is_none_left && !group.is_some_and(relatives::group_has_live_member)
    });

    signal(&child, Signal::SIGKILL);
    wait_until(signals, deadline, || has_exited(&mut child));
    let mut reaped = Vec::new();
    let status = child.and_then(|child| child.reap(&mut reaped));

    wait_until(signals, deadline, || {
        // When a process dies the guard adopts its children, so this has to be repeated until none is left.
        let (strays, is_none_left) = find_strays();
        for stray in &strays {
            let _ = kill(*stray, Signal::SIGKILL);
        }
        let is_childless = child::reap_orphans(spared, &mut reaped);
        let are_strays_gone = if is_last && launch.scope == Scope::Descendants { is_childless } else { is_none_left };
        are_strays_gone && group.is_none_or(is_absent)
    });
    (status, reaped)
}

fn wait_until(signals: &mut Signals, deadline: Instant, mut done: impl FnMut() -> bool) {
    while !done() && Instant::now() < deadline {
        signals.wait(None, Some(LOOK_AGAIN));
    }
}

/// Sends nothing. The id may have been reused by now, which can only turn "absent" into "unconfirmed".
fn is_absent(group: Pid) -> bool {
    killpg(group, None) == Err(Errno::ESRCH)
}
