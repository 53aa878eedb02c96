//! Pipes on Windows. An anonymous one goes one way and can't be polled, so these are named pipes with one client.
//!
//! `unsafe`: the Windows API.
#![allow(unsafe_code)]

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_FLAG_OVERLAPPED, PIPE_ACCESS_DUPLEX,
};
use windows_sys::Win32::System::Pipes::{CreateNamedPipeW, PIPE_REJECT_REMOTE_CLIENTS, PeekNamedPipe};

const CAPACITY: u32 = 64 << 10;

/// The variable in which a guard tells its child the handles that stand for descriptors 3 and up.
pub const HANDLES_VARIABLE: &str = "ARF_HANDLES";

/// Returns both ends of a new two-way pipe. The second always blocks. If anyone else connects first, this fails.
pub fn pair(overlapped: bool) -> io::Result<(OwnedHandle, OwnedHandle)> {
    let name = format!(r"\\.\pipe\arf-{}-{:016x}", std::process::id(), RandomState::new().hash_one(()));
    let wide: Vec<u16> = name.encode_utf16().chain([0]).collect();
    let mode = PIPE_ACCESS_DUPLEX | FILE_FLAG_FIRST_PIPE_INSTANCE | if overlapped { FILE_FLAG_OVERLAPPED } else { 0 };
    // SAFETY: the name is terminated, and a valid handle is new and so has no other owner.
    let server = unsafe {
        let handle =
            CreateNamedPipeW(wide.as_ptr(), mode, PIPE_REJECT_REMOTE_CLIENTS, 1, CAPACITY, CAPACITY, 0, null());
        if handle == INVALID_HANDLE_VALUE {
            return Err(io::Error::last_os_error());
        }
        OwnedHandle::from_raw_handle(handle)
    };
    Ok((server, File::options().read(true).write(true).open(name)?.into()))
}

/// How many bytes can be read without blocking. It fails once the other end is closed and all has been read.
pub fn waiting(pipe: &impl AsRawHandle) -> io::Result<usize> {
    let mut count = 0;
    // SAFETY: the handle is open, and only the count is asked for.
    match unsafe { PeekNamedPipe(pipe.as_raw_handle(), null_mut(), 0, null_mut(), &mut count, null_mut()) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(count as usize),
    }
}
