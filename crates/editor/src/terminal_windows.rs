//! The console's input mode, apart from the raw mode that crossterm sets for each read, and waiting for its input.
//!
//! `unsafe`: the Windows API.
#![allow(unsafe_code)]

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::null;
use std::time::Duration;

use windows_sys::Win32::System::Console::{
    ENABLE_ECHO_INPUT, FOCUS_EVENT, GetConsoleMode, INPUT_RECORD, SetConsoleMode, WriteConsoleInputW,
};
use windows_sys::Win32::System::Threading::{CreateEventW, INFINITE, SetEvent, WaitForMultipleObjects};

/// The mode as it was when arf started.
#[derive(Clone)]
pub struct Terminal(u32);

impl Terminal {
    pub fn save() -> io::Result<Self> {
        mode().map(Self)
    }

    pub fn restore(&self) {
        // SAFETY: the handle is this process's stdin.
        unsafe { SetConsoleMode(io::stdin().as_raw_handle(), self.0) };
    }

    /// Windows queues keys as they are and makes lines only when a program reads, so sent text is never altered.
    pub fn set_line_mode(&self, _on: bool) {}

    pub fn is_line_mode_held_off(&self) -> bool {
        false
    }

    pub fn is_echo_off(&self) -> bool {
        mode().is_ok_and(|mode| mode & ENABLE_ECHO_INPUT == 0)
    }
}

/// A wait for the console that another thread can end.
pub struct Sleep(OwnedHandle);

impl Sleep {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the event has no name and no attributes.
        let event = unsafe { CreateEventW(null(), 0, 0, null()) };
        if event.is_null() {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the handle is new, and nothing else owns it.
        Ok(Self(unsafe { OwnedHandle::from_raw_handle(event) }))
    }

    /// On Windows a resize is input like any other.
    pub fn wake_on_resize(&self) -> io::Result<()> {
        Ok(())
    }

    /// Ends the wait that is in progress, or else the next one.
    pub fn wake(&self) {
        // SAFETY: the handle is open.
        unsafe { SetEvent(self.0.as_raw_handle()) };
    }

    /// Returns whether there is input.
    pub fn until_input(&self, limit: Option<Duration>) -> bool {
        let handles = [io::stdin().as_raw_handle(), self.0.as_raw_handle()];
        let limit = limit.map_or(INFINITE, |limit| limit.as_millis() as u32);
        // SAFETY: both handles are open.
        unsafe { WaitForMultipleObjects(2, handles.as_ptr(), 0, limit) == 0 }
    }
}

/// Gives crossterm's reader an event that is not a key.
pub fn cause_event() {
    let record = INPUT_RECORD { EventType: FOCUS_EVENT as u16, ..Default::default() };
    // SAFETY: the handle is this process's stdin, and there is one record.
    unsafe { WriteConsoleInputW(io::stdin().as_raw_handle(), &record, 1, &mut 0) };
}

fn mode() -> io::Result<u32> {
    let mut mode = 0;
    // SAFETY: the handle is this process's stdin.
    match unsafe { GetConsoleMode(io::stdin().as_raw_handle(), &mut mode) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(mode),
    }
}
