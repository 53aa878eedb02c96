//! Ending the child: SIGTERM, a grace period, SIGKILL, and then a check that nothing is left.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use arf_process::protocol::{Launch, Receipt, Scope, Status};
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::child::{self, Child};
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
) -> (Option<Status>, Receipt) {
    let (leader, group, mark) = (child.pid(), child.group(), child.mark.clone());
    let spared: Vec<Pid> = others.iter().map(Child::pid).collect();
    let is_stray = |pid: &Pid| {
        *pid != leader
            && !spared.contains(pid)
            && (is_last || mark.as_ref().is_some_and(|mark| relatives::has_variable(*pid, mark)))
    };
    let status = end(Some(child), &spared, is_last, is_stray, launch, signals);
    (status, Receipt { child_reaped: status.is_some(), group_absent: group.map(is_absent) })
}

/// Ends what is left when the guard has no child that it was told of.
pub fn sweep(launch: &Launch, signals: &mut Signals) {
    end(None, &[], true, |_| true, launch, signals);
}

fn end(
    mut child: Option<Child>,
    spared: &[Pid],
    is_last: bool,
    is_stray: impl Fn(&Pid) -> bool,
    launch: &Launch,
    signals: &mut Signals,
) -> Option<Status> {
    let start = Instant::now();
    let after = |ms: u32| start + Duration::from_millis(ms.into());
    let deadline = after(launch.budget_ms);
    let group = child.as_ref().and_then(Child::group);
    // Adopted orphans are the guard's own unreaped children, so their pids are as safe to signal as the child's.
    let strays = || match launch.scope {
        Scope::Descendants => relatives::live_children().into_iter().filter(&is_stray).collect(),
        Scope::Group => Vec::new(),
    };
    let signal = |child: &Option<Child>, signal| child.iter().for_each(|child| child.signal(signal));
    let has_exited = |child: &mut Option<Child>| child.as_mut().is_none_or(|child| child.observe().is_some());

    signal(&child, Signal::SIGTERM);
    // A stopped process can't act on TERM.
    signal(&child, Signal::SIGCONT);
    let mut asked = HashSet::new();
    wait_until(signals, after(launch.grace_ms.min(launch.budget_ms / 2)), || {
        let has_exited = has_exited(&mut child);
        let strays = strays();
        for stray in strays.iter().filter(|stray| asked.insert(**stray)) {
            let _ = kill(*stray, Signal::SIGTERM);
        }
        has_exited && strays.is_empty() && !group.is_some_and(relatives::group_has_live_member)
    });

    signal(&child, Signal::SIGKILL);
    wait_until(signals, deadline, || has_exited(&mut child));
    let status = child.and_then(Child::reap);

    wait_until(signals, deadline, || {
        // When a process dies the guard adopts its children, so this has to be repeated until none is left.
        let strays = strays();
        for stray in &strays {
            let _ = kill(*stray, Signal::SIGKILL);
        }
        let is_childless = child::reap_orphans(spared);
        let are_strays_gone =
            if is_last && launch.scope == Scope::Descendants { is_childless } else { strays.is_empty() };
        are_strays_gone && group.is_none_or(is_absent)
    });
    status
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
