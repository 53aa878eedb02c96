//! Which of the guard's descendants are which worker's programs, and how much memory they use together.

use std::collections::HashSet;
use std::fs;

use arf_process::memory_use::{private_bytes, proportional_bytes, resident_bytes};
use arf_sandbox::CompartmentId;
use nix::unistd::{Pid, getpid, getsid};

use super::child::Child;
use super::relatives;

pub struct Census<'a> {
    pub workers: &'a [Child],
    /// The checkpoints, which are no worker's programs.
    spared: &'a HashSet<Pid>,
    orphans: Vec<Pid>,
}

impl<'a> Census<'a> {
    pub fn take(workers: &'a [Child], spared: &'a HashSet<Pid>) -> Self {
        let mut orphans = children_of(getpid());
        orphans.retain(|pid| !spared.contains(pid) && workers.iter().all(|worker| worker.pid() != *pid));
        Self { workers, spared, orphans }
    }

    pub fn programs_of(&self, worker: &Child) -> Vec<Pid> {
        let is_ours = |pid: &&Pid| {
            let has_started = |worker: &Child| {
                getsid(Some(**pid)) == Ok(worker.pid())
                    || worker.mark.as_ref().is_some_and(|mark| relatives::has_variable(**pid, mark) == Some(true))
            };
            counts_for(worker, self.workers, relatives::compartment_of(**pid), has_started)
        };
        let mut pending = [children_of(worker.pid()), self.orphans.iter().filter(is_ours).copied().collect()].concat();
        let mut found = Vec::new();
        while let Some(pid) = pending.pop() {
            if !self.spared.contains(&pid) {
                pending.extend(children_of(pid));
                found.push(pid);
            }
        }
        found
    }
}

/// An orphan that can't be traced to a worker counts for each one that could have started it. That is never a worker in
/// another compartment, or one user could have another's R killed.
pub fn counts_for(
    worker: &Child,
    workers: &[Child],
    compartment: Option<CompartmentId>,
    has_started: impl Fn(&Child) -> bool,
) -> bool {
    // Where there are no compartments, a program is free to set the limit that would mark one.
    let has_compartments = workers.iter().any(|worker| worker.compartment.is_some());
    let could_have = |worker: &Child| !has_compartments || worker.compartment == compartment;
    could_have(worker) && (has_started(worker) || !workers.iter().any(|other| could_have(other) && has_started(other)))
}

/// Returns the worker's own memory, and the total with its programs. A total up to `enough` may be too high.
pub fn measure_memory(worker: Pid, programs: &[Pid], enough: u64) -> (u64, u64) {
    let sum = |pids: &[Pid], measure: fn(i32) -> u64| pids.iter().map(|pid| measure(pid.as_raw())).sum::<u64>();
    let own = resident_bytes(worker.as_raw());
    let at_most = own + sum(programs, resident_bytes);
    if at_most <= enough || programs.is_empty() {
        return (own, at_most);
    }
    // The first count misses pages that programs share among themselves. The second is too low if the worker shares
    // pages with a checkpoint.
    let with_private = own + sum(programs, private_bytes);
    let proportional = proportional_bytes(worker.as_raw()) + sum(programs, proportional_bytes);
    (own, with_private.max(proportional))
}

fn children_of(parent: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists: Vec<_> = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists
        .iter()
        .flat_map(|list| list.split_whitespace())
        .filter_map(|pid| pid.parse().ok())
        .map(Pid::from_raw)
        .collect()
}
