//! Keeping each worker and its programs under a cap, by the memory that they use and not what they reserve.
//!
//! A cgroup would be exact, but few processes may make one. So the guard polls `/proc`, and the nearer a worker is to the
//! cap, the sooner the guard checks again.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::branches::Branches;
use super::census::{Census, measure_memory};
use super::child::Child;

/// About as fast as a process can fill memory.
const BYTES_PER_SECOND: f64 = 4e9;
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);

pub struct MemoryCap {
    pub branches: Branches,
    bytes: u64,
    next_check: Instant,
}

/// A worker's programs are to be killed, and the worker too if it is over the cap by itself.
pub struct Excess {
    pub worker: Pid,
    pub is_worker_killed: bool,
}

impl MemoryCap {
    pub fn new(bytes: u64) -> Self {
        Self { branches: Branches::default(), bytes, next_check: Instant::now() }
    }

    pub fn time_to_next_check(&self) -> Duration {
        self.next_check.saturating_duration_since(Instant::now())
    }

    /// Does nothing until the next check is due. An excess is reported before anything is killed. Otherwise R could see its
    /// program end, and reply before the owner knew why.
    pub fn enforce(&mut self, workers: &[Child], spared: &HashSet<Pid>, report: impl Fn(Excess)) {
        let began = Instant::now();
        if began < self.next_check {
            return;
        }
        let census = Census::take(workers, spared);
        let kill_all = |worker: &Child, programs: Vec<Pid>, is_worker_killed: bool| {
            report(Excess { worker: worker.pid(), is_worker_killed });
            for pid in programs.into_iter().chain(is_worker_killed.then_some(worker.pid())) {
                let _ = kill(pid, Signal::SIGKILL);
            }
        };
        let mut most = 0;
        for worker in census.workers {
            let programs = census.programs_of(worker);
            let (own, total) = measure_memory(worker.pid(), &programs, self.bytes);
            most = most.max(total);
            if total > self.bytes {
                let is_worker_killed = own > self.bytes || programs.is_empty();
                kill_all(worker, programs, is_worker_killed);
            }
        }
        // What has just been killed would still count in its group's total.
        if most <= self.bytes {
            for group in self.branches.measure(&census) {
                most = most.max(group.total);
                if group.total > self.bytes {
                    kill_all(group.fastest_growing, census.programs_of(group.fastest_growing), true);
                }
            }
        }

        let until_full = Duration::from_secs_f64(self.bytes.saturating_sub(most) as f64 / BYTES_PER_SECOND);
        // Counting the shared pages of large processes is slow, and should take only a share of the time.
        self.next_check =
            Instant::now() + until_full.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL).max(began.elapsed() * 4);
    }
}
