//! The worker as a process: its descriptors, its group and its forks.
//!
//! `unsafe`: inherited descriptors are known only by number, and a few libc calls have no safe wrapper.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};
use nix::unistd::{Pid, getpgrp, getpid, write};

use super::own_threads::while_idle;

static FORKED: AtomicBool = AtomicBool::new(false);

/// Call first, on the thread that will run R.
pub fn inherit_descriptors() -> io::Result<[File; 4]> {
    extern "C" fn mark_forked() {
        FORKED.store(true, Relaxed);
        super::fonts::forget_font_thread();
    }
    super::interrupt::note_r_thread();
    // SAFETY: the handler stores a flag, and calls only what the C library keeps usable after a fork.
    unsafe { libc::pthread_atfork(None, None, Some(mark_forked)) };
    Ok([claim(3)?, claim(4)?, claim(5)?, claim(6)?])
}

/// Takes a descriptor over, and keeps it from the programs that R runs.
fn claim(number: RawFd) -> io::Result<File> {
    // SAFETY: the number is open if `fcntl` succeeds, and it is claimed once.
    unsafe {
        if libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) < 0 {
            return Err(io::Error::other("this program is started by arf, not by hand"));
        }
        Ok(File::from_raw_fd(number))
    }
}

/// Reads one byte from a socket, and returns the descriptors that came with it.
pub fn read_with_descriptors(socket: &File, byte: &mut u8) -> io::Result<Vec<File>> {
    let (mut target, mut space) = ([IoSliceMut::new(std::slice::from_mut(byte))], nix::cmsg_space!([RawFd; 3]));
    let received = while_idle(|| recvmsg::<()>(socket.as_raw_fd(), &mut target, Some(&mut space), MsgFlags::empty()))?;
    if received.bytes == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let numbers = received
        .cmsgs()?
        .flat_map(|message| if let ControlMessageOwned::ScmRights(numbers) = message { numbers } else { Vec::new() });
    numbers.map(claim).collect()
}

pub fn is_forked() -> bool {
    FORKED.load(Relaxed)
}

pub fn kill_own_group() -> ! {
    // Pid 0 means this process's group. In a sandbox whose guard has gone, no other signal can be sent.
    let _ = kill(if leads_group() { Pid::from_raw(0) } else { getpid() }, Signal::SIGKILL);
    exit_at_once(1)
}

/// With the reader gone, R's handler of SIGPIPE raises an R error from in here, as it does in Rscript. See
/// `handlePipe()` in R's `src/main/main.c`. May jump.
pub fn write_to_descriptor(to_stderr: bool, mut text: &[u8]) {
    while !text.is_empty() {
        match if to_stderr { write(io::stderr(), text) } else { write(io::stdout(), text) } {
            Ok(count) => text = &text[count..],
            Err(nix::errno::Errno::EINTR) => {}
            Err(_) => return,
        }
    }
}

/// Runs no exit handler.
pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: `_exit` is safe in any state.
    unsafe { libc::_exit(status) }
}

pub fn leads_group() -> bool {
    getpgrp() == getpid()
}
