//! Reading `/proc` under a policy that hides it.
//!
//! Landlock can't grant a process's own entries alone, since each new process has new ones. So the supervisor opens
//! those of the caller's relatives, and the few that describe the machine. Other programs' command lines stay unseen.

use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;
use nix::unistd::getpid;

use super::super::rights::with_confined_capabilities;
use super::Supervisor;
use super::call::{Answer, Call};
use super::opening::opened;
use super::paths::{Found, Given};

const PROC: &str = "/proc";
/// What programs read to learn the machine's size and the kernel's settings.
const ABOUT_MACHINE: [&str; 12] = [
    "cgroups",
    "cpuinfo",
    "filesystems",
    "loadavg",
    "meminfo",
    "stat",
    "sys/crypto",
    "sys/kernel",
    "sys/vm",
    "uptime",
    "version",
    "vmstat",
];

impl Supervisor {
    pub(super) fn hides_proc(&self) -> bool {
        !self.policy.can_read(Path::new(PROC))
    }

    /// `/proc/self` would mean the supervisor, so the caller's pid is put in its place.
    pub(super) fn name_caller(&self, call: &Call, mut given: Given) -> nix::Result<Given> {
        if given.path.starts_with(PROC) && !given.is_descriptor() && self.hides_proc() {
            if let Ok(rest) = given.path.strip_prefix("/proc/self") {
                given.path = PathBuf::from(format!("/proc/{}", call.process()?)).join(rest);
            } else if let Ok(rest) = given.path.strip_prefix("/proc/thread-self") {
                given.path = PathBuf::from(format!("/proc/{}/task/{}", call.process()?, call.thread)).join(rest);
            }
        }
        Ok(given)
    }

    /// For reading only. The kernel shows more to an opener with more capabilities, such as the addresses of pages.
    pub(super) fn open_in_proc(&self, found: &Found, flags: OFlag) -> Answer {
        if !found.place.strip_prefix(PROC).is_ok_and(|entry| self.may_see(entry)) {
            return Answer::Done(Err(Errno::EACCES));
        }
        let flags = flags - OFlag::O_NOFOLLOW - OFlag::O_CREAT;
        opened(with_confined_capabilities(|| open(&found.link(), flags, Mode::empty())), flags)
    }

    fn may_see(&self, entry: &Path) -> bool {
        let Some(first) = entry.iter().next() else { return true };
        match first.to_str().and_then(|name| name.parse().ok()) {
            None => ABOUT_MACHINE.iter().any(|allowed| entry.starts_with(allowed)),
            // `/proc/mounts` leads to the first. The second is how R finds the programs that it put in the background.
            Some(pid) if pid == getpid().as_raw() => entry.ends_with("mounts") || entry.ends_with("children"),
            // A process's `net` lists the sockets of all that share its network.
            Some(pid) => entry.iter().all(|name| name != "net") && self.is_inside(pid) == Ok(true),
        }
    }
}
