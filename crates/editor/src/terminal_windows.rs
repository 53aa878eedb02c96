//! The console's input mode, apart from the raw mode that crossterm sets for each read.
//!
//! `unsafe`: the Windows API.
#![allow(unsafe_code)]

use std::io;
use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::System::Console::{
    ENABLE_ECHO_INPUT, FOCUS_EVENT, GetConsoleMode, INPUT_RECORD, SetConsoleMode, WriteConsoleInputW,
};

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

    pub fn is_echo_off(&self) -> bool {
        mode().is_ok_and(|mode| mode & ENABLE_ECHO_INPUT == 0)
    }
}

/// Wakes crossterm's reader with an event that is not a key.
pub fn wake_reader() {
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
