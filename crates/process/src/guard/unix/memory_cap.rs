//! Keeping each worker and its programs under a cap, by the memory that they use and not what they reserve.
//!
//! A cgroup would be exact, but few processes may make one. So the guard polls `/proc`, and the nearer a worker is to the
//! cap, the sooner the guard checks again.

use std::collections::HashSet;
use std::fs;
use std::time::{Duration, Instant};

use arf_process::memory_use::{private_bytes, proportional_bytes, resident_bytes};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid, getsid};

use super::child::Child;
use super::relatives;

/// About as fast as a process can fill memory.
const BYTES_PER_SECOND: f64 = 4e9;
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);

pub struct MemoryCap {
    bytes: u64,
    /// The checkpoints. They don't count against the cap, because the owner limits their memory.
    pub spared: HashSet<Pid>,
    next_check: Instant,
}

/// A worker's programs are to be killed, and the worker too if it is over the cap by itself.
pub struct Excess {
    pub worker: Pid,
    pub is_worker_killed: bool,
}

impl MemoryCap {
    pub fn new(bytes: u64) -> Self {
        Self { bytes, spared: HashSet::new(), next_check: Instant::now() }
    }

    pub fn time_to_next_check(&self) -> Duration {
        self.next_check.saturating_duration_since(Instant::now())
    }

    /// Does nothing until the next check is due. An excess is reported before anything is killed. Otherwise R could see its
    /// program end, and reply before the owner knew why.
    pub fn enforce(&mut self, workers: &[Child], report: impl Fn(Excess)) {
        let began = Instant::now();
        if began < self.next_check {
            return;
        }
        self.spared.retain(|pid| kill(*pid, None).is_ok());
        let mut orphans = children_of(getpid());
        orphans.retain(|pid| workers.iter().all(|worker| worker.pid() != *pid));

        let mut most = 0;
        for worker in workers {
            // An orphan that can't be traced to any worker counts against each of them.
            let is_ours = |pid: &&Pid| owns(worker, **pid) || !workers.iter().any(|other| owns(other, **pid));
            let programs = self.with_descendants(
                [children_of(worker.pid()), orphans.iter().filter(is_ours).copied().collect()].concat(),
            );
            let (own, total) = self.measure(worker.pid(), &programs);
            most = most.max(total);
            if total > self.bytes {
                let is_worker_killed = own > self.bytes || programs.is_empty();
                report(Excess { worker: worker.pid(), is_worker_killed });
                for pid in programs.into_iter().chain(is_worker_killed.then_some(worker.pid())) {
                    let _ = kill(pid, Signal::SIGKILL);
                }
            }
        }

        let until_full = Duration::from_secs_f64(self.bytes.saturating_sub(most) as f64 / BYTES_PER_SECOND);
        // Counting the shared pages of large processes is slow, and should take only a share of the time.
        self.next_check =
            Instant::now() + until_full.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL).max(began.elapsed() * 4);
    }

    /// Returns the worker's own memory, and the total with its programs.
    fn measure(&self, worker: Pid, programs: &[Pid]) -> (u64, u64) {
        let sum = |pids: &[Pid], measure: fn(i32) -> u64| pids.iter().map(|pid| measure(pid.as_raw())).sum::<u64>();
        let own = resident_bytes(worker.as_raw());
        let at_most = own + sum(programs, resident_bytes);
        if at_most <= self.bytes || programs.is_empty() {
            return (own, at_most);
        }
        // The first count misses pages that programs share among themselves. The second is too low if the worker shares
        // pages with a checkpoint.
        let with_private = own + sum(programs, private_bytes);
        let proportional = proportional_bytes(worker.as_raw()) + sum(programs, proportional_bytes);
        (own, with_private.max(proportional))
    }

    fn with_descendants(&self, mut pending: Vec<Pid>) -> Vec<Pid> {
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

fn owns(worker: &Child, pid: Pid) -> bool {
    getsid(Some(pid)) == Ok(worker.pid())
        || worker.mark.as_ref().is_some_and(|mark| relatives::has_variable(pid, mark) == Some(true))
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
