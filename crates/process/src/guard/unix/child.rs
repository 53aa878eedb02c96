//! The guard's child. Until it is reaped its pid, and so its group's id, can't be reused; reaping consumes the
//! [`Child`], so the compiler rules out a signal after that.
//!
//! `unsafe`: set-up between fork and exec, and `waitid`, which nix doesn't offer on macOS.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use arf_process::protocol::{Launch, Status};
use nix::libc;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::waitpid;
use nix::unistd::{Pid, getpgid, getppid, setpgid, setsid};

pub struct Child {
    pid: Pid,
    leads_group: bool,
    status: Option<Status>,
}

impl Child {
    /// `lifeline` is a descriptor and the number under which the child gets it.
    pub fn spawn(launch: &Launch, lifeline: Option<(OwnedFd, RawFd)>) -> io::Result<Self> {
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
        let spawned = unsafe { command.pre_exec(prepare) }.spawn()?;

        if !own_group {
            // A parent in the same session would make the system think that a shell is there to resume the group,
            // and Ctrl+Z would stop it for good. Only a process that leads no group can start a session.
            let _ = getpgid(Some(getppid())).and_then(|group| setpgid(Pid::this(), group)).and_then(|()| setsid());
        }

        // A session's leader can't change its group, so the `setsid` that succeeded above verifies the group for good.
        Ok(Self { pid: Pid::from_raw(spawned.id() as i32), leads_group: own_group, status: None })
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    pub fn group(&self) -> Option<Pid> {
        self.leads_group.then_some(self.pid)
    }

    /// Returns the child's status once it has exited, without reaping it. Orphans met on the way are reaped.
    pub fn observe(&mut self) -> Option<Status> {
        while self.status.is_none() {
            let (pid, status) = peek_any_exit()?;
            if pid == self.pid {
                self.status = Some(status);
            } else {
                let _ = waitpid(pid, None);
            }
        }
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

fn peek_any_exit() -> Option<(Pid, Status)> {
    // SAFETY: `siginfo_t` is plain data that `waitid` fills in; left zeroed, it reads as pid 0.
    let (pid, code, value) = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_ALL, 0, &mut info, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT);
        (info.si_pid(), info.si_code, info.si_status())
    };
    let status = if code == libc::CLD_EXITED { Status::Code(value) } else { Status::Signal(value) };
    (pid != 0).then_some((Pid::from_raw(pid), status))
}
