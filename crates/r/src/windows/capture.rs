//! Stdout and stderr, replaced by pipes that the worker reads itself. Windows keeps two records of them: the C
//! runtime's descriptors, which C code writes to, and the standard handles, which children inherit.
//!
//! `unsafe`: the Windows API and the C runtime.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, IntoRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use std::time::Duration;

use arf_process::pipe;
use windows_sys::Win32::Foundation::{ERROR_IO_PENDING, GetLastError};
use windows_sys::Win32::Storage::FileSystem::ReadFile;
use windows_sys::Win32::System::Console::{STD_ERROR_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle};
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};
use windows_sys::Win32::System::Threading::{CreateEventW, INFINITE, SetEvent, WaitForMultipleObjects};

use crate::messages::Kind;

unsafe extern "C" {
    fn _open_osfhandle(handle: isize, flags: c_int) -> c_int;
    fn _get_osfhandle(descriptor: c_int) -> isize;
    fn _dup2(from: c_int, to: c_int) -> c_int;
}

pub struct Capture {
    /// The reads are overlapped, since a blocking one would hold up every other use of the same handle.
    streams: [(Kind, OwnedHandle); 2],
    /// The pipes' write ends. These and `originals` are descriptors of the C runtime, and are never closed.
    writers: [c_int; 2],
    originals: [c_int; 2],
    /// Each is set when its stream has text.
    readable: [OwnedHandle; 2],
    /// For the reads of `drain`, whose caller holds the lock on the output.
    drained: OwnedHandle,
    woken: OwnedHandle,
}

impl Capture {
    pub fn new() -> io::Result<Self> {
        let (stdout, stderr) = (pipe::pair(true)?, pipe::pair(true)?);
        let originals =
            [io::stdout().as_handle().try_clone_to_owned()?, io::stderr().as_handle().try_clone_to_owned()?];
        Ok(Self {
            streams: [(Kind::Stdout, stdout.0), (Kind::Stderr, stderr.0)],
            writers: [stdout.1, stderr.1].map(to_descriptor),
            originals: originals.map(to_descriptor),
            readable: [event(true)?, event(true)?],
            drained: event(true)?,
            woken: event(false)?,
        })
    }

    /// Points the streams at the pipes, or back at what they were.
    pub fn set_direct(&self, direct: bool) {
        let [stdout, stderr] = if direct { self.originals } else { self.writers };
        for (source, number, standard) in [(stdout, 1, STD_OUTPUT_HANDLE), (stderr, 2, STD_ERROR_HANDLE)] {
            // SAFETY: the source is open, and the copy is open until it is next replaced here.
            unsafe {
                _dup2(source, number);
                SetStdHandle(standard, _get_osfhandle(number) as _);
            }
        }
    }

    /// Hands over what has been written so far.
    pub fn drain(&self, mut take: impl FnMut(Kind, &[u8])) {
        for (kind, reader) in &self.streams {
            let mut bytes = vec![0; pipe::waiting(reader).unwrap_or(0)];
            if bytes.is_empty() {
                continue;
            }
            let (mut read, mut count) = (signalling(&self.drained), 0);
            // SAFETY: the handle is open, and the read is waited for before its buffer and its record are dropped.
            unsafe {
                if begin_read(reader, &mut bytes, &mut read) {
                    GetOverlappedResult(reader.as_raw_handle(), &read, &mut count, 1);
                }
            }
            take(*kind, &bytes[..count as usize]);
        }
    }

    /// Sleeps until there is text, a [`Capture::wake`], or the limit. Returns whether there is text.
    pub fn wait(&self, limit: Option<Duration>) -> bool {
        let mut reads = self.readable.each_ref().map(signalling);
        let events = [&self.readable[0], &self.readable[1], &self.woken].map(AsRawHandle::as_raw_handle);
        let limit = limit.map_or(INFINITE, |limit| limit.as_micros().div_ceil(1000) as u32);
        // SAFETY: the handles are open, and each read is cancelled and waited for before its record is dropped.
        unsafe {
            // A read of no bytes completes when there are some, and takes none.
            let are_begun = [0, 1].map(|index| begin_read(&self.streams[index].1, &mut [0][..0], &mut reads[index]));
            WaitForMultipleObjects(3, events.as_ptr(), 0, limit);
            for index in [0, 1].into_iter().filter(|index| are_begun[*index]) {
                let reader = self.streams[index].1.as_raw_handle();
                CancelIoEx(reader, &reads[index]);
                GetOverlappedResult(reader, &reads[index], &mut 0, 1);
            }
        }
        self.streams.iter().any(|(_, reader)| pipe::waiting(reader).unwrap_or(0) > 0)
    }

    pub fn wake(&self) {
        // SAFETY: the event is open.
        unsafe { SetEvent(self.woken.as_raw_handle()) };
    }
}

pub fn replace_stdin(pipe: io::PipeReader) -> io::Result<()> {
    // SAFETY: the source is open, and so is its copy once `_dup2` has succeeded.
    let is_replaced = unsafe {
        _dup2(to_descriptor(pipe.into()), 0) == 0 && SetStdHandle(STD_INPUT_HANDLE, _get_osfhandle(0) as _) != 0
    };
    if is_replaced { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// One that `stays_set` is cleared only when the next read begins.
fn event(stays_set: bool) -> io::Result<OwnedHandle> {
    // SAFETY: the event has no name, and a valid handle is new and so has no other owner.
    unsafe {
        let event = CreateEventW(null(), stays_set.into(), 0, null());
        if event.is_null() { Err(io::Error::last_os_error()) } else { Ok(OwnedHandle::from_raw_handle(event)) }
    }
}

fn signalling(event: &OwnedHandle) -> OVERLAPPED {
    OVERLAPPED { hEvent: event.as_raw_handle(), ..Default::default() }
}

/// Returns whether the read has begun.
///
/// # Safety
/// If it has, `bytes` and `read` must stay where they are until it is complete.
unsafe fn begin_read(reader: &OwnedHandle, bytes: &mut [u8], read: &mut OVERLAPPED) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        ReadFile(reader.as_raw_handle(), bytes.as_mut_ptr(), bytes.len() as u32, null_mut(), read) != 0
            || GetLastError() == ERROR_IO_PENDING
    }
}

fn to_descriptor(handle: OwnedHandle) -> c_int {
    // SAFETY: the C runtime takes the handle over.
    unsafe { _open_osfhandle(handle.into_raw_handle() as isize, 0) }
}
