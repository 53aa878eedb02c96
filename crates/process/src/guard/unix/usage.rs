//! The CPU time and the writing of a worker and its programs, as the kernel has counted them.
//!
//! The kernel adds a process's counts to those of whoever reaps it. So a worker's total is that of its living processes,
//! and that of the orphans which the guard has reaped.

use std::fs;

use arf_process::protocol::Usage;
use nix::unistd::Pid;

use super::census::{Census, measure_memory};
use super::child::Child;

/// `/proc` gives times in hundredths of a second.
const MICROSECONDS_PER_TICK: u64 = 10_000;

pub fn of_worker(worker: &Child, census: &Census) -> Usage {
    let programs = census.programs_of(worker);
    let mut usage = Usage { memory_bytes: measure_memory(worker.pid(), &programs, 0).1, ..worker.orphans_usage };
    for pid in [worker.pid()].into_iter().chain(programs) {
        usage += of_living(pid);
    }
    usage
}

fn of_living(pid: Pid) -> Usage {
    let read =
        |file| String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default()).into_owned();
    let (stat, io) = (read("stat"), read("io"));
    // The name, which can hold anything, is the second field. The four times are the fourteenth to the seventeenth.
    let times = stat.rsplit(')').next().unwrap_or_default().split_ascii_whitespace().skip(11).take(4);
    let written = io.lines().find_map(|line| line.strip_prefix("write_bytes: ")?.parse().ok());
    Usage {
        memory_bytes: 0,
        cpu_microseconds: MICROSECONDS_PER_TICK * times.filter_map(|ticks| ticks.parse::<u64>().ok()).sum::<u64>(),
        written_bytes: written.unwrap_or(0),
    }
}
