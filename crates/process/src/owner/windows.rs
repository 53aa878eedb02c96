//! Pipes and the guard's process on Windows.
//!
//! The control socket is the guard's stdin and stdout. The child's handles are copied into the guard once it runs, so
//! none is ever inheritable here, where another thread's child could take it.
//!
//! `unsafe`: the Windows API.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, IntoRawHandle, OwnedHandle};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::ptr::null_mut;

use mio::windows::NamedPipe;
use mio::{Interest, Registry, Token};
use windows_sys::Win32::Foundation::{DUPLICATE_SAME_ACCESS, DuplicateHandle};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use crate::pipe;
use crate::protocol::Status;

pub type Reader = NamedPipe;
pub type Writer = NamedPipe;
pub type Link = NamedPipe;
/// The end of a pipe that goes to the child.
pub type ChildEnd = OwnedHandle;

pub fn from_child(registry: &Registry, token: Token) -> io::Result<(Reader, ChildEnd)> {
    let (ours, theirs) = pipe::pair(true)?;
    // SAFETY: it is an overlapped pipe, and this takes it over.
    let mut ours = unsafe { NamedPipe::from_raw_handle(ours.into_raw_handle()) };
    registry.register(&mut ours, token, Interest::READABLE | Interest::WRITABLE)?;
    Ok((ours, theirs))
}

/// The pipes go both ways.
pub use {from_child as link, from_child as to_child};

/// A pipe's size is fixed when it is made.
pub fn widen(_: &ChildEnd) {}

/// A pipe here always takes a copy.
pub fn lend(pipe: &mut Writer, bytes: &[u8]) -> io::Result<usize> {
    pipe.write(bytes)
}

pub fn null() -> io::Result<ChildEnd> {
    Ok(File::options().read(true).write(true).open("NUL")?.into())
}

/// The owner's own stdin, stdout and stderr.
pub fn standard_streams() -> io::Result<[ChildEnd; 3]> {
    Ok([
        io::stdin().as_handle().try_clone_to_owned()?,
        io::stdout().as_handle().try_clone_to_owned()?,
        io::stderr().as_handle().try_clone_to_owned()?,
    ])
}

/// Dropping it closes the guard's stdin, which has it clean up.
pub struct GuardProcess {
    process: Child,
    reports: Reader,
}

impl GuardProcess {
    pub fn spawn(
        program: &Path,
        launch: &[u8],
        ends: &[ChildEnd],
        registry: &Registry,
        token: Token,
    ) -> io::Result<Self> {
        let (reports, guard_end) = from_child(registry, token)?;
        // Rust would otherwise look for a command on the guard's PATH, if the child's lacks it.
        let mut process = Command::new(program)
            .env_remove("PATH")
            .stdin(Stdio::piped())
            .stdout(guard_end)
            .stderr(Stdio::null())
            .spawn()?;
        let handles = ends.iter().map(|end| copy_into(&process, end)).collect::<io::Result<Vec<_>>>()?;
        let control = process.stdin.as_mut().expect("it is piped");
        writeln!(control, "{}", serde_json::to_string(&handles)?)?;
        control.write_all(launch)?;
        Ok(Self { process, reports })
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn control(&mut self) -> &mut impl Read {
        &mut self.reports
    }

    pub fn send(&mut self, line: &[u8]) {
        let _ = self.process.stdin.as_mut().map(|control| control.write_all(line));
    }

    pub fn close(&mut self) {
        self.process.stdin = None;
    }

    pub fn kill(&mut self) {
        let _ = self.process.kill();
    }

    /// Call once the reports have ended. The guard is then exiting, so the wait is over at once.
    pub fn reap(&mut self) -> Option<Status> {
        self.process.wait().ok()?.code().map(Status::Code)
    }
}

/// Returns the value that the copy has in that process.
fn copy_into(process: &Child, end: &ChildEnd) -> io::Result<usize> {
    let (source, target, mut copy) = (end.as_raw_handle(), process.as_raw_handle(), null_mut());
    // SAFETY: both handles are open, and the copy belongs to the other process.
    match unsafe { DuplicateHandle(GetCurrentProcess(), source, target, &mut copy, 0, 0, DUPLICATE_SAME_ACCESS) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(copy as usize),
    }
}
