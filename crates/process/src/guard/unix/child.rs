//! A child of the guard. Until it is reaped its pid, and so its group's id, can't be reused; reaping consumes the
//! [`Child`], so the compiler rules out a signal after that.
//!
//! `unsafe`: set-up between fork and exec, and `waitid`, which nix doesn't offer on macOS.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use arf_process::protocol::{Launch, Report, Status};
use arf_sandbox::{Confined, FileJournal};
use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::waitpid;
use nix::unistd::{Pid, getpgid, getppid, getsid, setpgid, setsid};

use crate::report;

pub struct Child {
    pid: Pid,
    leads_group: bool,
    status: Option<Status>,
    /// A `NAME=value` in the environment of the programs that it starts.
    pub mark: Option<String>,
}

impl Child {
    /// `lifeline` is a descriptor and the number under which the child gets it.
    pub fn spawn(
        launch: &Launch,
        lifeline: Option<(OwnedFd, RawFd)>,
        control: &UnixStream,
    ) -> io::Result<(Self, Option<FileJournal>)> {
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
                None => super::relatives::die_with_parent(),
            }
        };
        // SAFETY: the guard has one thread, and `prepare` makes only system calls.
        unsafe { command.pre_exec(prepare) };
        let (spawned, journal) = match launch.sandbox.clone() {
            None => (command.spawn()?, None),
            Some(policy) => {
                let (refusals, replies) = (control.try_clone()?, control.try_clone()?);
                let on_refusal = move |refusal| report(&refusals, &Report::Refused(refusal));
                let on_file_reply = move |reply| report(&replies, &Report::Files(Box::new(reply)));
                let Confined { child, not_enforced, journal } =
                    arf_sandbox::spawn(&mut command, policy, on_refusal, on_file_reply)?;
                report(control, &Report::Confined { not_enforced });
                (child, journal)
            }
        };

        if !own_group {
            // A parent in the same session would make the system think that a shell is there to resume the group,
            // and Ctrl+Z would stop it for good. Only a process that leads no group can start a session.
            let _ = getpgid(Some(getppid())).and_then(|group| setpgid(Pid::this(), group)).and_then(|()| setsid());
        }

        // A session's leader can't change its group, so the `setsid` that succeeded above verifies the group for good.
        let pid = Pid::from_raw(spawned.id() as i32);
        Ok((Self { pid, leads_group: own_group, status: None, mark: None }, journal))
    }

    /// Returns `None` unless the process is an unreaped child of the guard.
    pub fn adopt(pid: u32, mark: String) -> Option<Self> {
        let pid = Pid::from_raw(pid.try_into().ok().filter(|pid| *pid > 0)?);
        peek_exit(Some(pid)).ok()?;
        Some(Self { pid, leads_group: getsid(Some(pid)) == Ok(pid), status: None, mark: Some(mark) })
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
    pub fn reap(mut self) -> Option<Status> {
        let status = self.observe()?;
        let _ = waitpid(self.pid, None);
        Some(status)
    }
}

/// Reaps the orphans that have exited, up to the first of `spared` that has. Returns whether the guard has no child left.
pub fn reap_orphans(spared: &[Pid]) -> bool {
    loop {
        match peek_exit(None) {
            Ok(Some((pid, _))) if !spared.contains(&pid) => drop(waitpid(pid, None)),
            outcome => return outcome == Err(Errno::ECHILD),
        }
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
