//! The worker as a process: its handles, threads and interrupts.
//!
//! `unsafe`: the Windows API, and handles that are known only by value.
#![allow(unsafe_code)]

use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::os::windows::io::FromRawHandle;
use std::time::Duration;

use arf_process::pipe::HANDLES_VARIABLE;
use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Console::{CTRL_C_EVENT, GenerateConsoleCtrlEvent, SetConsoleCtrlHandler};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, TerminateProcess};

use crate::libr;
use crate::mode::{self, Mode};

/// Call before any thread starts, since this changes the environment.
pub fn inherit_descriptors() -> io::Result<[File; 4]> {
    extern "system" fn on_control(event: u32) -> i32 {
        // When headless, the only Ctrl+C is the one that `interrupt_children` sends. It may arrive after its request
        // has ended, so it must not interrupt R.
        if event == CTRL_C_EVENT && mode::current() != Mode::Headless {
            interrupt_r();
        }
        (event == CTRL_C_EVENT).into()
    }
    let listed =
        env::var(HANDLES_VARIABLE).map_err(|_| io::Error::other("this program is started by arf, not by hand"))?;
    let values: [usize; 4] = serde_json::from_str(&listed)?;
    // SAFETY: the guard opened these for this process, and each is taken once. There is one thread.
    unsafe {
        env::remove_var(HANDLES_VARIABLE);
        SetConsoleCtrlHandler(Some(on_control), 1);
        Ok(values.map(|value| {
            SetHandleInformation(value as _, HANDLE_FLAG_INHERIT, 0);
            File::from_raw_handle(value as _)
        }))
    }
}

/// A pipe carries no descriptors.
pub fn read_with_descriptors(mut pipe: &File, byte: &mut u8) -> io::Result<Vec<File>> {
    io::Read::read_exact(&mut pipe, std::slice::from_mut(byte)).map(|()| Vec::new())
}

/// Only a fork needs to know when the worker's threads are idle.
pub fn while_idle<T>(wait: impl FnOnce() -> T) -> T {
    wait()
}

pub fn spawn_thread(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new().spawn(work).map(drop)
}

/// R for Windows keeps checking for interrupts while it waits for a program.
pub fn ignores_interrupts() -> bool {
    false
}

pub fn interrupt_r() {
    libr::set_interrupt_pending(true);
    super::idle::wake();
}

pub fn interrupt_children(_age: Duration) {
    if mode::current() == Mode::Headless {
        // SAFETY: this reaches only the processes on the worker's own hidden console.
        unsafe { GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0) };
    }
}

/// Never needed, since R here never ignores an interrupt.
pub fn kill_awaited_child(_age: Duration) {}

pub fn write_to_descriptor(to_stderr: bool, text: &[u8]) {
    let mut stdout = io::stdout();
    let _ = if to_stderr { io::stderr().write_all(text) } else { stdout.write_all(text).and_then(|()| stdout.flush()) };
}

/// Ends only this process. The guard's Job Object ends the children, even if the guard is killed.
pub fn kill_own_group() -> ! {
    exit_at_once(1)
}

/// Runs no exit handler.
pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: ending this process is safe in any state.
    unsafe { TerminateProcess(GetCurrentProcess(), status as _) };
    std::process::abort()
}
