//! A named pipe that only its own user can open, and only from this machine.
//!
//! `unsafe`: the Windows API.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::null_mut;
use std::{io, mem, slice};

use mio::event::Event;
use mio::windows::NamedPipe;
use mio::{Interest, Registry, Token};
use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, INVALID_HANDLE_VALUE, LocalFree};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{GetTokenInformation, SECURITY_ATTRIBUTES, TOKEN_QUERY, TOKEN_USER, TokenUser};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_FLAG_OVERLAPPED, PIPE_ACCESS_DUPLEX,
};
use windows_sys::Win32::System::Pipes::{
    CreateNamedPipeW, GetNamedPipeClientProcessId, PIPE_REJECT_REMOTE_CLIENTS, PIPE_UNLIMITED_INSTANCES, PeekNamedPipe,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

const CAPACITY: u32 = 64 << 10;

pub type Stream = NamedPipe;

/// A named pipe can't be half closed. It needn't be, since the client can still read a reply after the pipe is closed.
pub const CAN_END_OUTPUT: bool = false;

/// Each client takes the instance that is waiting, and a new one is made for the next.
pub struct Listener {
    name: Vec<u16>,
    access: Local,
    token: Token,
    waiting: NamedPipe,
}

/// Memory that Windows allocated.
struct Local(*mut c_void);

impl Drop for Local {
    fn drop(&mut self) {
        // SAFETY: it came from `LocalAlloc`, or is null.
        unsafe { LocalFree(self.0) };
    }
}

impl Listener {
    pub fn bind(path: &Path, registry: &Registry, token: Token) -> io::Result<Self> {
        let name: Vec<u16> = path.as_os_str().encode_wide().chain([0]).collect();
        let access = this_user_only()?;
        let waiting = instance(&name, &access, FILE_FLAG_FIRST_PIPE_INSTANCE, registry, token).map_err(|error| {
            if error.raw_os_error() == Some(ERROR_ACCESS_DENIED as i32) {
                return io::Error::new(io::ErrorKind::AddrInUse, "it is already in use by a running server");
            }
            error
        })?;
        // This begins the wait. A client that is there already is reported by the event that registering causes.
        let _ = waiting.connect();
        Ok(Self { name, access, token, waiting })
    }

    /// The access list has already turned other users away.
    pub fn accept(&mut self, registry: &Registry) -> io::Result<Option<Stream>> {
        self.waiting.connect()?;
        let next = instance(&self.name, &self.access, 0, registry, self.token)?;
        Ok(Some(mem::replace(&mut self.waiting, next)))
    }

    /// A pipe's name lasts as long as the pipe.
    pub fn is_reachable(&self) -> bool {
        true
    }

    pub fn has_waiting(&self) -> bool {
        self.waiting.connect().is_ok()
    }
}

pub fn most_descriptors() -> usize {
    usize::MAX
}

pub fn watch(registry: &Registry, stream: &mut Stream, token: Token, interest: Interest) -> io::Result<()> {
    registry.reregister(stream, token, interest)
}

pub fn end_output(_: &mut Stream) {}

/// mio has no hang-up event for a pipe. A client's leaving ends the pending read, which does cause an event, and
/// peeking at the pipe then fails.
pub fn has_hung_up(stream: &Stream, _: &Event) -> bool {
    // SAFETY: the handle is open, and nothing is asked for.
    unsafe { PeekNamedPipe(stream.as_raw_handle(), null_mut(), 0, null_mut(), null_mut(), null_mut()) == 0 }
}

pub fn peer_pid(stream: &Stream) -> Option<u32> {
    let mut pid = 0;
    // SAFETY: the handle is open.
    (unsafe { GetNamedPipeClientProcessId(stream.as_raw_handle(), &mut pid) } != 0).then_some(pid)
}

fn instance(name: &[u16], access: &Local, flags: u32, registry: &Registry, token: Token) -> io::Result<NamedPipe> {
    let length = size_of::<SECURITY_ATTRIBUTES>() as u32;
    let security = SECURITY_ATTRIBUTES { nLength: length, lpSecurityDescriptor: access.0, bInheritHandle: 0 };
    let (mode, most) = (PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | flags, PIPE_UNLIMITED_INSTANCES);
    // SAFETY: the name is terminated and the descriptor is live. A valid handle is a new overlapped pipe.
    let mut pipe = unsafe {
        let handle =
            CreateNamedPipeW(name.as_ptr(), mode, PIPE_REJECT_REMOTE_CLIENTS, most, CAPACITY, CAPACITY, 0, &security);
        check(handle != INVALID_HANDLE_VALUE)?;
        NamedPipe::from_raw_handle(handle)
    };
    registry.register(&mut pipe, token, Interest::READABLE | Interest::WRITABLE)?;
    Ok(pipe)
}

/// Makes a security descriptor that admits only this user. With the default one, everyone may read a pipe.
fn this_user_only() -> io::Result<Local> {
    // SAFETY: the buffer is aligned and larger than any user's record, and the SID's text is read up to its end.
    unsafe {
        let mut token = null_mut();
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token) != 0)?;
        let token = OwnedHandle::from_raw_handle(token);
        let (mut user, mut length) = ([0_u64; 32], 0);
        let size = size_of_val(&user) as u32;
        check(GetTokenInformation(token.as_raw_handle(), TokenUser, user.as_mut_ptr().cast(), size, &mut length) != 0)?;

        let mut text = null_mut();
        check(ConvertSidToStringSidW((*user.as_ptr().cast::<TOKEN_USER>()).User.Sid, &mut text) != 0)?;
        let _text = Local(text.cast());
        let sid =
            String::from_utf16_lossy(slice::from_raw_parts(text, (0..).take_while(|at| *text.add(*at) != 0).count()));

        let rules: Vec<u16> = format!("D:P(A;;GA;;;{sid})\0").encode_utf16().collect();
        let mut access = Local(null_mut());
        check(
            ConvertStringSecurityDescriptorToSecurityDescriptorW(
                rules.as_ptr(),
                SDDL_REVISION_1,
                &mut access.0,
                null_mut(),
            ) != 0,
        )?;
        Ok(access)
    }
}

fn check(succeeded: bool) -> io::Result<()> {
    if succeeded { Ok(()) } else { Err(io::Error::last_os_error()) }
}
