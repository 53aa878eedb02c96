//! How much memory a process uses, as Linux reports it. The result is 0 elsewhere, and for a process that has ended.

use std::fs;

/// The process's memory apart from mapped files. A page that it shares with a fork counts in full.
pub fn resident_bytes(pid: i32) -> u64 {
    read_bytes(pid, "status", &["RssAnon", "RssShmem", "VmSwap"])
}

/// The same, with each shared page divided among the processes that have it. This is slow, since the kernel visits every page.
pub fn proportional_bytes(pid: i32) -> u64 {
    read_bytes(pid, "smaps_rollup", &["Pss_Anon", "Pss_Shmem", "SwapPss"])
}

/// The pages that the process has written and shares with no other. This is slow too.
pub fn private_bytes(pid: i32) -> u64 {
    read_bytes(pid, "smaps_rollup", &["Private_Dirty"])
}

fn read_bytes(pid: i32, file: &str, fields: &[&str]) -> u64 {
    let text = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let kibibytes = |line: &str| {
        let (name, value) = line.split_once(':')?;
        fields.contains(&name).then(|| value.trim().strip_suffix(" kB")?.parse::<u64>().ok())?
    };
    1024 * String::from_utf8_lossy(&text).lines().filter_map(kibibytes).sum::<u64>()
}
