//! Pipes and the guard's process on Unix.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, IoSlice, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use mio::unix::pipe;
use mio::{Interest, Registry, Token};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

use crate::protocol::Status;

pub type Reader = pipe::Receiver;
pub type Writer = pipe::Sender;
pub type Link = UnixStream;
/// The end of a pipe that goes to the child.
pub type ChildEnd = OwnedFd;

/// How long an order waits for a guard that is not reading.
const ROOM_WAIT_MS: u16 = 1000;
#[cfg(target_os = "linux")]
const WIDE_PIPE: usize = 256 << 10;

pub fn from_child(registry: &Registry, token: Token) -> io::Result<(Reader, ChildEnd)> {
    let (ours, theirs) = io::pipe()?;
    let mut reader = Reader::from(OwnedFd::from(ours));
    reader.set_nonblocking(true)?;
    registry.register(&mut reader, token, Interest::READABLE)?;
    Ok((reader, theirs.into()))
}

pub fn to_child(registry: &Registry, token: Token) -> io::Result<(Writer, ChildEnd)> {
    let (theirs, ours) = io::pipe()?;
    let mut writer = Writer::from(OwnedFd::from(ours));
    writer.set_nonblocking(true)?;
    registry.register(&mut writer, token, Interest::WRITABLE)?;
    Ok((writer, theirs.into()))
}

/// Unlike a pipe, a socket can carry descriptors. Nothing waits to read from it or to write to it.
pub fn link(_: &Registry, _: Token) -> io::Result<(Link, ChildEnd)> {
    socket_pair()
}

pub fn socket_pair() -> io::Result<(Link, ChildEnd)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    Ok((ours, theirs.into()))
}

pub fn send_descriptors(link: &Link, message: &[u8], descriptors: &[ChildEnd]) -> io::Result<()> {
    let numbers: Vec<_> = descriptors.iter().map(AsRawFd::as_raw_fd).collect();
    let rights = [ControlMessage::ScmRights(&numbers)];
    sendmsg::<()>(link.as_raw_fd(), &[IoSlice::new(message)], &rights, MsgFlags::empty(), None)?;
    Ok(())
}

/// Lets bulk data move with fewer switches between processes. A user's pipes share a quota, so it may be refused.
pub fn widen(_pipe: &ChildEnd) {
    #[cfg(target_os = "linux")]
    let _ = nix::fcntl::fcntl(_pipe, nix::fcntl::FcntlArg::F_SETPIPE_SZ(WIDE_PIPE as i32));
}

/// Like a write, but on Linux it gives the pipe the pages of a long slice, which saves copying them. The reader can keep
/// those pages and see what they later hold, so it must be trusted.
pub fn lend(pipe: &mut Writer, bytes: &[u8]) -> io::Result<usize> {
    #[cfg(target_os = "linux")]
    if bytes.len() > 2 * WIDE_PIPE {
        // The end of the slice is left to be copied. Once the pipe has taken that, it holds none of the lent pages.
        let lent = &bytes[..bytes.len() - WIDE_PIPE];
        // Some containers forbid the call. Any other failure is one that the write reports too.
        if let Ok(count) = crate::memory::lend_pages(pipe.as_fd(), lent) {
            return Ok(count);
        }
    }
    pipe.write(bytes)
}

pub fn null() -> io::Result<ChildEnd> {
    Ok(File::options().read(true).write(true).open("/dev/null")?.into())
}

/// The owner's own stdin, stdout and stderr.
pub fn standard_streams() -> io::Result<[ChildEnd; 3]> {
    Ok([
        io::stdin().as_fd().try_clone_to_owned()?,
        io::stdout().as_fd().try_clone_to_owned()?,
        io::stderr().as_fd().try_clone_to_owned()?,
    ])
}

pub struct GuardProcess {
    pid: Pid,
    control: mio::net::UnixStream,
    reaped: bool,
}

impl GuardProcess {
    pub fn spawn(
        program: &Path,
        launch: &[u8],
        ends: &[ChildEnd],
        registry: &Registry,
        token: Token,
    ) -> io::Result<Self> {
        let (control, guard_end) = UnixStream::pair()?;
        let blocking = control.try_clone()?;
        let pid = spawn_with(program, ends, guard_end.into())?;
        let mut guard = Self { pid, control: mio::net::UnixStream::from_std(control), reaped: false };

        // The launch nearly always fits the socket's buffer, and reading it is the first thing that the guard does.
        (&blocking).write_all(launch)?;
        blocking.set_nonblocking(true)?;
        registry.register(&mut guard.control, token, Interest::READABLE)?;
        Ok(guard)
    }

    pub fn pid(&self) -> u32 {
        self.pid.as_raw() as u32
    }

    pub fn control(&mut self) -> &mut impl Read {
        &mut self.control
    }

    /// A policy can be longer than the socket's buffer, and the guard would take half of a line for the owner's end.
    pub fn send(&mut self, mut line: &[u8]) {
        while !line.is_empty() {
            match self.control.write(line) {
                Ok(count) => line = &line[count..],
                Err(error) if error.kind() == io::ErrorKind::WouldBlock && self.has_room_soon() => {}
                Err(_) => return,
            }
        }
    }

    fn has_room_soon(&self) -> bool {
        poll(&mut [PollFd::new(self.control.as_fd(), PollFlags::POLLOUT)], ROOM_WAIT_MS) != Ok(0)
    }

    pub fn close(&mut self) {
        let _ = self.control.shutdown(Shutdown::Write);
        self.signal(Signal::SIGCONT);
    }

    pub fn kill(&mut self) {
        self.signal(Signal::SIGKILL);
    }

    /// Call once the control socket has ended. The guard is then exiting, so the wait is over at once.
    pub fn reap(&mut self) -> Option<Status> {
        self.reaped = true;
        wait(self.pid)
    }

    fn signal(&self, signal: Signal) {
        if !self.reaped {
            let _ = kill(self.pid, signal);
        }
    }
}

impl Drop for GuardProcess {
    fn drop(&mut self) {
        if !self.reaped {
            self.close();
            // The owner's process may live on, as after a terminated worker thread, and must be left no zombie.
            let pid = self.pid;
            let _ = std::thread::Builder::new().spawn(move || wait(pid));
        }
    }
}

/// `posix_spawn` costs the same however large the owner is, and `fork` does not.
fn spawn_with(program: &Path, ends: &[ChildEnd], control: OwnedFd) -> io::Result<Pid> {
    // Each source is first copied above the numbers being assigned, so that none is overwritten before its turn.
    let mut copies = Vec::new();
    let mut actions = PosixSpawnFileActions::init()?;
    for (number, source) in (0..).zip(ends.iter().chain([&control])) {
        let copy = loop {
            copies.push(source.try_clone()?);
            let copy = copies[copies.len() - 1].as_raw_fd();
            if copy as usize > ends.len() {
                break copy;
            }
        };
        actions.add_dup2(copy, number)?;
    }

    // In a group of its own the guard outlives Ctrl+C, or a kill aimed at the owner's group.
    let mut attributes = PosixSpawnAttr::init()?;
    attributes.set_pgroup(Pid::from_raw(0))?;
    attributes.set_sigmask(&SigSet::empty())?;
    attributes.set_sigdefault(&SigSet::all())?;
    attributes.set_flags(
        PosixSpawnFlags::POSIX_SPAWN_SETPGROUP
            | PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK
            | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF,
    )?;

    let arguments = [CString::new(program.as_os_str().as_bytes())?, CString::new(ends.len().to_string())?];
    Ok(posix_spawn(program, &actions, &attributes, &arguments, &[] as &[CString])?)
}

fn wait(pid: Pid) -> Option<Status> {
    loop {
        match waitpid(pid, None) {
            Ok(WaitStatus::Exited(_, code)) => return Some(Status::Code(code)),
            Ok(WaitStatus::Signaled(_, signal, _)) => return Some(Status::Signal(signal as i32)),
            Err(Errno::EINTR) => {}
            _ => return None,
        }
    }
}
