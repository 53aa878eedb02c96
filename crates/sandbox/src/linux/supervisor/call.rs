//! One system call that a confined thread is waiting in, and what can be learnt of that thread.
//!
//! `unsafe`: the listener's `ioctl`s, and a few calls that have no wrapper.
#![allow(unsafe_code)]

use std::ffi::OsString;
use std::fs;
use std::io::IoSliceMut;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use nix::errno::Errno;
use nix::libc::{self, c_int};
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

const PAGE: usize = 4096;

/// How a call ends.
pub enum Answer {
    /// The kernel carries it out, under the process's own rights. Another thread may have changed its arguments by then,
    /// so this is only for calls that Landlock checks, or whose arguments are all in registers.
    LeaveToKernel,
    Done(nix::Result<()>),
    /// The call returns this as a new descriptor.
    Opened {
        file: OwnedFd,
        closes_on_exec: bool,
    },
    /// Work that may block, and so gets a thread of its own.
    Later(Work),
}

type Work = Box<dyn FnOnce(&Call) -> nix::Result<Answer> + Send>;

#[derive(Clone)]
pub struct Call {
    pub number: libc::c_long,
    pub arguments: [u64; 6],
    pub thread: Pid,
    id: u64,
    listener: Arc<OwnedFd>,
}

impl Call {
    /// Has the kernel switch straight between the caller and the supervisor, which is several times quicker. Linux 6.6 can.
    pub fn prefer_same_core(listener: &OwnedFd) {
        const SECCOMP_IOCTL_NOTIF_SET_FLAGS: libc::c_ulong = 0x4008_2104;
        const SYNC_WAKE_UP: libc::c_ulong = 1;
        // SAFETY: the argument is a number.
        unsafe { libc::ioctl(listener.as_raw_fd(), SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
    }

    pub fn receive(listener: &Arc<OwnedFd>) -> nix::Result<Self> {
        // SAFETY: the notification is plain data, which the kernel wants zeroed and then fills in.
        let libc::seccomp_notif { id, pid, data, .. } = unsafe {
            let mut notification = std::mem::zeroed();
            Errno::result(libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notification))?;
            notification
        };
        let thread = Pid::from_raw(pid as i32);
        Ok(Self { number: data.nr.into(), arguments: data.args, thread, id, listener: listener.clone() })
    }

    pub fn answer(self, answer: nix::Result<Answer>) {
        match answer.unwrap_or_else(|errno| Answer::Done(Err(errno))) {
            Answer::LeaveToKernel => self.send(0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Answer::Done(result) => self.send(result.err().map_or(0, |errno| -(errno as i32)), 0),
            Answer::Opened { file, closes_on_exec } => {
                if let Err(errno) = self.add_descriptor(&file, libc::SECCOMP_ADDFD_FLAG_SEND, 0, closes_on_exec) {
                    self.answer(Err(errno));
                }
            }
            Answer::Later(work) => {
                let spare = self.clone();
                let finish = move || {
                    let answer = work(&self);
                    self.answer(answer);
                };
                if std::thread::Builder::new().spawn(finish).is_err() {
                    spare.answer(Err(Errno::EAGAIN));
                }
            }
        }
    }

    pub fn int(&self, index: usize) -> c_int {
        self.arguments[index] as c_int
    }

    /// Fails unless the caller is still waiting. The pid of a caller that was killed can go to any other process, so this
    /// must come between learning something by that pid and using it.
    pub fn confirm(&self) -> nix::Result<()> {
        // SAFETY: the kernel only reads the id.
        Errno::result(unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &self.id) })
            .map(drop)
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> nix::Result<()> {
        read_memory(self.thread, address as usize, bytes)?;
        self.confirm()
    }

    /// It writes through a file, which stays with the process that it was opened for.
    pub fn write(&self, address: u64, bytes: &[u8]) -> nix::Result<()> {
        let memory = fs::File::options().write(true).open(format!("/proc/{}/mem", self.thread));
        self.confirm()?;
        memory.and_then(|memory| memory.write_all_at(bytes, address)).map_err(|_| Errno::EFAULT)
    }

    pub fn path(&self, index: usize) -> nix::Result<PathBuf> {
        let mut path = Vec::new();
        while path.len() < libc::PATH_MAX as usize {
            // The page after the path's end may not be there.
            let (start, address) = (path.len(), (self.arguments[index] as usize).wrapping_add(path.len()));
            path.resize(start + (PAGE - address % PAGE).min(256), 0);
            self.read(address as u64, &mut path[start..])?;
            if let Some(length) = path[start..].iter().position(|byte| *byte == 0) {
                path.truncate(start + length);
                return Ok(OsString::from_vec(path).into());
            }
        }
        Err(Errno::ENAMETOOLONG)
    }

    /// A number from one of the thread's files in `/proc`, such as `Umask` in `status`.
    pub fn field(&self, file: &str, name: &str, radix: u32) -> nix::Result<u32> {
        let text = fs::read(format!("/proc/{}/{file}", self.thread)).map_err(|_| Errno::EBADF)?;
        self.confirm()?;
        let text = String::from_utf8_lossy(&text);
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        value.and_then(|value| u32::from_str_radix(value.trim(), radix).ok()).ok_or(Errno::EBADF)
    }

    pub fn process(&self) -> nix::Result<u32> {
        self.field("status", "Tgid", 10)
    }

    /// Returns a copy of one of the caller's descriptors.
    pub fn borrow(&self, number: RawFd) -> nix::Result<OwnedFd> {
        let copy = borrow(self.process()?, number)?;
        self.confirm().map(|()| copy)
    }

    pub fn replace_descriptor(&self, number: RawFd, file: &OwnedFd, closes_on_exec: bool) -> nix::Result<()> {
        self.add_descriptor(file, libc::SECCOMP_ADDFD_FLAG_SETFD, number, closes_on_exec)
    }

    fn add_descriptor(&self, file: &OwnedFd, flags: u64, number: RawFd, closes_on_exec: bool) -> nix::Result<()> {
        let request = libc::seccomp_notif_addfd {
            id: self.id,
            flags: flags as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: number as u32,
            newfd_flags: if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        // SAFETY: the kernel only reads the request.
        Errno::result(unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &request) })
            .map(drop)
    }

    /// It fails only if the caller has been killed.
    fn send(self, error: i32, flags: u32) {
        let response = libc::seccomp_notif_resp { id: self.id, val: 0, error, flags };
        // SAFETY: the kernel only reads the response.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
    }
}

/// Nothing is at address 0, so a fault means that the reading itself was allowed.
pub fn can_read_memory(pid: u32) -> bool {
    !matches!(read_memory(Pid::from_raw(pid as i32), 0, &mut [0]), Err(Errno::EPERM | Errno::ENOSYS))
}

/// Docker's default filter forbids it.
pub fn can_borrow_sockets() -> bool {
    borrow(std::process::id(), 0).is_ok()
}

fn read_memory(thread: Pid, base: usize, bytes: &mut [u8]) -> nix::Result<()> {
    let len = bytes.len();
    let count = process_vm_readv(thread, &mut [IoSliceMut::new(bytes)], &[RemoteIoVec { base, len }])?;
    if count == len { Ok(()) } else { Err(Errno::EFAULT) }
}

fn borrow(pid: u32, number: RawFd) -> nix::Result<OwnedFd> {
    // SAFETY: both calls take only numbers, and return a new descriptor.
    unsafe {
        let process = OwnedFd::from_raw_fd(Errno::result(libc::syscall(libc::SYS_pidfd_open, pid, 0))? as RawFd);
        let copy = Errno::result(libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), number, 0))?;
        Ok(OwnedFd::from_raw_fd(copy as RawFd))
    }
}

/// A number that identifies the socket's network namespace.
pub fn namespace_of(socket: &impl AsRawFd) -> nix::Result<u64> {
    const SO_NETNS_COOKIE: c_int = 71;
    let (mut cookie, mut size) = (0_u64, size_of::<u64>() as libc::socklen_t);
    // SAFETY: the kernel writes at most `size` bytes.
    Errno::result(unsafe {
        libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, SO_NETNS_COOKIE, (&raw mut cookie).cast(), &mut size)
    })?;
    Ok(cookie)
}

/// Connects to an address of any family, as the caller wrote it.
pub fn connect_as_given(socket: &impl AsRawFd, address: &[u8]) -> nix::Result<()> {
    // SAFETY: the kernel copies that many bytes.
    Errno::result(unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as _) }).map(drop)
}
