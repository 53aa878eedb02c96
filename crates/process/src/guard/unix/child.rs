//! A child of the guard. Until it is reaped its pid, and so its group's id, can't be reused; reaping consumes the
//! [`Child`], so the compiler rules out a signal after that.
//!
//! `unsafe`: set-up between fork and exec, and `waitid` and `wait4`, which nix doesn't offer everywhere.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use arf_process::protocol::{Launch, Report, Status, Usage};
use arf_sandbox::{CompartmentId, Compartments, Confined, FileJournal, FileReply, Observer, Refusal};
use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, getpgid, getppid, getsid, setpgid, setsid};

use super::relatives;
use crate::report;

pub struct Child {
    pid: Pid,
    leads_group: bool,
    status: Option<Status>,
    /// A `NAME=value` in the environment of the programs that it starts.
    pub mark: Option<String>,
    pub compartment: Option<CompartmentId>,
    /// What its programs used, of those that the guard has reaped.
    pub orphans_usage: Usage,
}

/// What is known of a process once the guard has reaped it.
pub struct Reaped {
    pub pid: Pid,
    pub session: Option<Pid>,
    pub compartment: Option<CompartmentId>,
    pub usage: Usage,
}

/// Passes on what a sandbox's supervisor says, over the control socket.
struct Reporter(UnixStream);

impl Observer for Reporter {
    fn on_refusal(&self, refusal: Refusal) {
        report(&self.0, &Report::Refused(refusal));
    }

    fn on_file_reply(&self, compartment: Option<CompartmentId>, reply: FileReply) {
        report(&self.0, &Report::Files(compartment, Box::new(reply)));
    }
}

impl Child {
    /// `lifeline` is a descriptor and the number under which the child gets it.
    pub fn spawn(
        launch: &Launch,
        lifeline: Option<(OwnedFd, RawFd)>,
        control: &UnixStream,
    ) -> io::Result<(Self, Option<FileJournal>, Option<Compartments>)> {
        let (program, arguments) = launch.argv.split_first().ok_or_else(|| io::Error::other("argv is empty"))?;
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(launch.env.iter().cloned());
        if let Some(cwd) = &launch.cwd {
            command.current_dir(cwd);
        }
        if !launch.own_group {
            command.process_group(getpgid(Some(getppid()))?.as_raw());
        }

        let own_group = launch.own_group;
        let prepare = move || {
            if own_group {
                setsid()?;
            }
            match &lifeline {
                // SAFETY: both numbers belong to this forked copy of the guard, which is about to exec.
                Some((fd, number)) if unsafe { libc::dup2(fd.as_raw_fd(), *number) } < 0 => {
                    Err(io::Error::last_os_error())
                }
                Some(_) => Ok(()),
                // Without a lifeline the child has no way to notice a killed guard.
                None => relatives::die_with_parent(),
            }
        };
        // SAFETY: the guard has one thread, and `prepare` makes only system calls.
        unsafe { command.pre_exec(prepare) };
        let (spawned, journal, compartments) = match launch.sandbox.clone() {
            None => (command.spawn()?, None, None),
            Some(policy) => {
                let Confined { child, not_enforced, journal, compartments } =
                    arf_sandbox::spawn(&mut command, policy, Reporter(control.try_clone()?))?;
                report(control, &Report::Confined { not_enforced });
                (child, journal, compartments)
            }
        };

        if !own_group {
            // A parent in the same session would make the system think that a shell is there to resume the group,
            // and Ctrl+Z would stop it for good. Only a process that leads no group can start a session.
            let _ = getpgid(Some(getppid())).and_then(|group| setpgid(Pid::this(), group)).and_then(|()| setsid());
        }

        // A session's leader can't change its group, so the `setsid` that succeeded above verifies the group for good.
        let pid = Pid::from_raw(spawned.id() as i32);
        Ok((Self::new(pid, own_group), journal, compartments))
    }

    fn new(pid: Pid, leads_group: bool) -> Self {
        Self { pid, leads_group, status: None, mark: None, compartment: None, orphans_usage: Usage::default() }
    }

    /// Returns `None` unless the process is an unreaped child of the guard.
    pub fn adopt(pid: u32, mark: String, compartment: Option<CompartmentId>) -> Option<Self> {
        let pid = Pid::from_raw(pid.try_into().ok().filter(|pid| *pid > 0)?);
        peek_exit(Some(pid)).ok()?;
        Some(Self { mark: Some(mark), compartment, ..Self::new(pid, getsid(Some(pid)) == Ok(pid)) })
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    pub fn group(&self) -> Option<Pid> {
        self.leads_group.then_some(self.pid)
    }

    /// Returns the child's status once it has exited, without reaping it.
    pub fn observe(&mut self) -> Option<Status> {
        self.status = self.status.or_else(|| Some(peek_exit(Some(self.pid)).ok()??.1));
        self.status
    }

    pub fn signal(&self, signal: Signal) {
        let _ = if self.leads_group { killpg(self.pid, signal) } else { kill(self.pid, signal) };
    }

    /// Returns `None`, and reaps nothing, if the child is still alive.
    pub fn reap(mut self, reaped: &mut Vec<Reaped>) -> Option<Status> {
        let status = self.observe()?;
        reaped.push(reap(self.pid));
        Some(status)
    }
}

/// Reaps the orphans that have exited, up to the first of `spared` that has. Returns whether the guard has no child left.
pub fn reap_orphans(spared: &[Pid], reaped: &mut Vec<Reaped>) -> bool {
    loop {
        match peek_exit(None) {
            Ok(Some((pid, _))) if !spared.contains(&pid) => reaped.push(reap(pid)),
            outcome => return outcome == Err(Errno::ECHILD),
        }
    }
}

pub fn is_unreaped(pid: Pid) -> bool {
    pid.as_raw() > 0 && peek_exit(Some(pid)).is_ok()
}

/// The process must have exited.
fn reap(pid: Pid) -> Reaped {
    let (session, compartment) = (getsid(Some(pid)).ok(), relatives::compartment_of(pid));
    // SAFETY: `rusage` is plain data that `wait4` fills in.
    let counts = unsafe {
        let mut counts = std::mem::zeroed();
        libc::wait4(pid.as_raw(), std::ptr::null_mut(), 0, &mut counts);
        counts
    };
    Reaped { pid, session, compartment, usage: usage_of(&counts) }
}

fn usage_of(counts: &libc::rusage) -> Usage {
    const BYTES_PER_BLOCK: u64 = 512;
    let microseconds = |time: libc::timeval| time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64;
    Usage {
        memory_bytes: 0,
        cpu_microseconds: microseconds(counts.ru_utime) + microseconds(counts.ru_stime),
        written_bytes: counts.ru_oublock as u64 * BYTES_PER_BLOCK,
    }
}

/// Finds a child that has exited, this one or any, and leaves it unreaped. It fails if there is no such child.
fn peek_exit(child: Option<Pid>) -> nix::Result<Option<(Pid, Status)>> {
    let (kind, id) = child.map_or((libc::P_ALL, 0), |pid| (libc::P_PID, pid.as_raw() as libc::id_t));
    // SAFETY: `siginfo_t` is plain data that `waitid` fills in; left zeroed, it reads as pid 0.
    let (pid, code, value) = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        Errno::result(libc::waitid(kind, id, &mut info, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT))?;
        (info.si_pid(), info.si_code, info.si_status())
    };
    Ok(exit_status(code, value).filter(|_| pid != 0).map(|status| (Pid::from_raw(pid), status)))
}

/// macOS also reports a child that has only stopped, as after Ctrl+Z, though it was asked for exits alone.
fn exit_status(code: libc::c_int, value: libc::c_int) -> Option<Status> {
    match code {
        libc::CLD_EXITED => Some(Status::Code(value)),
        libc::CLD_KILLED | libc::CLD_DUMPED => Some(Status::Signal(value)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_is_no_exit() {
        assert!(exit_status(libc::CLD_STOPPED, libc::SIGTSTP).is_none());
        assert!(exit_status(libc::CLD_CONTINUED, libc::SIGCONT).is_none());
        assert!(matches!(exit_status(libc::CLD_DUMPED, libc::SIGSEGV), Some(Status::Signal(libc::SIGSEGV))));
    }
}
