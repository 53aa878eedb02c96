//! Waiting for the owner while R's windows and timers get their messages.
//!
//! `unsafe`: the Windows API.
#![allow(unsafe_code)]

use std::fs::File;
use std::os::windows::io::AsRawHandle;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{LazyLock, OnceLock};
use std::thread::{self, Thread};

use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::Storage::FileSystem::ReadFile;
use windows_sys::Win32::System::Threading::{CreateEventW, INFINITE, SetEvent};
use windows_sys::Win32::UI::WindowsAndMessaging::{MsgWaitForMultipleObjects, QS_ALLINPUT};

use crate::libr::sys::R_ProcessEvents;

// SAFETY: this makes an unnamed event, which is never closed.
static EVENT: LazyLock<usize> = LazyLock::new(|| unsafe { CreateEventW(null(), 0, 0, null()) } as usize);
static WATCHER: OnceLock<Thread> = OnceLock::new();
/// True from when the watcher thread is asked to wait on the pipe until its result is taken. It is static because R may
/// jump out of the wait in between, and the next wait must not ask again.
static IS_WATCHING: AtomicBool = AtomicBool::new(false);
static IS_READABLE: AtomicBool = AtomicBool::new(false);

/// Returns once the pipe can be read. Whenever the wait is broken for another reason, `on_wake` gets a function that
/// runs R's callbacks. May jump.
pub fn wait_for_owner(pipe: &'static File, _longest_wait: fn() -> Option<std::time::Duration>, on_wake: fn(&dyn Fn())) {
    if !IS_WATCHING.swap(true, SeqCst) {
        WATCHER.get_or_init(|| thread::spawn(move || watch(pipe)).thread().clone()).unpark();
    }
    loop {
        let event = *EVENT as HANDLE;
        // SAFETY: the event is open.
        unsafe { MsgWaitForMultipleObjects(1, &event, 0, INFINITE, QS_ALLINPUT) };
        if IS_READABLE.swap(false, SeqCst) {
            return IS_WATCHING.store(false, SeqCst);
        }
        // SAFETY: this is R's thread.
        on_wake(&|| unsafe { R_ProcessEvents() });
    }
}

pub fn wake() {
    // SAFETY: the event is open.
    unsafe { SetEvent(*EVENT as HANDLE) };
}

/// A pipe can't be waited on, but a read of no bytes blocks until there are some, and takes none.
fn watch(pipe: &File) {
    loop {
        thread::park();
        if IS_WATCHING.load(SeqCst) && !IS_READABLE.load(SeqCst) {
            // SAFETY: the handle is open, and nothing is written to the buffer.
            unsafe { ReadFile(pipe.as_raw_handle(), [0_u8].as_mut_ptr(), 0, &mut 0, null_mut()) };
            IS_READABLE.store(true, SeqCst);
            wake();
        }
    }
}
