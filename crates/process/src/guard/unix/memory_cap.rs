//! Keeping each worker and its programs under a cap, by the memory that they use and not what they reserve.
//!
//! A cgroup would be exact, but few processes may make one. So the guard looks at `/proc`, and the nearer the cap is, the
//! sooner it looks again.

use std::collections::HashSet;
use std::fs;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid, getsid};

use super::child::Child;
use super::relatives;

/// About as fast as a process can fill memory.
const BYTES_PER_SECOND: f64 = 4e9;
const SOONEST: Duration = Duration::from_millis(10);
const LATEST: Duration = Duration::from_secs(2);

pub struct MemoryCap {
    bytes: u64,
    /// Checkpoints, whose memory the owner limits.
    pub spared: HashSet<Pid>,
    next_look: Instant,
}

/// A worker's programs are to be killed, and the worker too if it is over the cap by itself.
pub struct Excess {
    pub worker: Pid,
    pub is_worker_killed: bool,
}

impl MemoryCap {
    pub fn new(bytes: u64) -> Self {
        Self { bytes, spared: HashSet::new(), next_look: Instant::now() }
    }

    pub fn time_to_next_look(&self) -> Duration {
        self.next_look.saturating_duration_since(Instant::now())
    }

    /// Does nothing until it is time to look. It tells of an excess before it kills, or R could see its program end and reply
    /// before the owner knew why.
    pub fn enforce(&mut self, workers: &[Child], tell: impl Fn(Excess)) {
        let began = Instant::now();
        if began < self.next_look {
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
                tell(Excess { worker: worker.pid(), is_worker_killed });
                for pid in programs.into_iter().chain(is_worker_killed.then_some(worker.pid())) {
                    let _ = kill(pid, Signal::SIGKILL);
                }
            }
        }

        let until_full = Duration::from_secs_f64(self.bytes.saturating_sub(most) as f64 / BYTES_PER_SECOND);
        // Counting the shared pages of large processes is slow, and should take only a share of the time.
        self.next_look = Instant::now() + until_full.clamp(SOONEST, LATEST).max(began.elapsed() * 4);
    }

    /// Returns the worker's own memory, and the total with its programs.
    fn measure(&self, worker: Pid, programs: &[Pid]) -> (u64, u64) {
        let sum =
            |pids: &[Pid], file, fields: &[&str]| pids.iter().map(|pid| read_bytes(*pid, file, fields)).sum::<u64>();
        let resident = ["RssAnon", "RssShmem", "VmSwap"];
        let own = sum(&[worker], "status", &resident);
        let at_most = own + sum(programs, "status", &resident);
        if at_most <= self.bytes || programs.is_empty() {
            return (own, at_most);
        }
        // Forks share pages, with the worker or among themselves. Each of these counts is too low for one of those cases.
        let beside_worker = own + sum(programs, "smaps_rollup", &["Private_Dirty"]);
        let in_shares = sum(&[&[worker], programs].concat(), "smaps_rollup", &["Pss_Anon", "Pss_Shmem", "SwapPss"]);
        (own, beside_worker.max(in_shares))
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
    getsid(Some(pid)) == Ok(worker.pid()) || worker.mark.as_ref().is_some_and(|mark| relatives::has_variable(pid, mark))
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

/// A process that has ended holds nothing.
fn read_bytes(pid: Pid, file: &str, fields: &[&str]) -> u64 {
    let text = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let kibibytes = |line: &str| {
        let (name, value) = line.split_once(':')?;
        fields.contains(&name).then(|| value.trim().strip_suffix(" kB")?.parse::<u64>().ok())?
    };
    1024 * String::from_utf8_lossy(&text).lines().filter_map(kibibytes).sum::<u64>()
}
