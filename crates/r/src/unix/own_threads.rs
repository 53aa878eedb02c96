//! The worker's own threads, which last as long as its connection. A copy of R doesn't have them, so at a checkpoint they
//! must hold no lock that the copy needs, such as `malloc`'s. Each therefore marks the waits in which it holds none.
//!
//! `unsafe`: `pthread_create`. Rust's own threads map a stack for signals, which a copy could never unmap.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;
use std::{io, mem, thread};

use nix::libc::{self, pthread_t};
use nix::sys::signal::{SigSet, SigmaskHow};

const STACK_SIZE: usize = 2 << 20;

/// A thread takes this lock to end a wait, so whoever holds it keeps the idle threads idle.
static HANDLES: Mutex<Vec<pthread_t>> = Mutex::new(Vec::new());
/// How many of the threads are not in [`while_idle`].
static BUSY: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_OWN_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// The work must never end, and must do its long waits in [`while_idle`].
pub fn spawn_thread(work: fn()) -> io::Result<()> {
    extern "C" fn start(work: *mut c_void) -> *mut c_void {
        IS_OWN_THREAD.set(true);
        // SAFETY: the argument is the function that was given below.
        unsafe { mem::transmute::<*mut c_void, fn()>(work)() };
        unreachable!("the worker's threads end with its process")
    }
    // R's signal handlers jump, so they must never run on another thread.
    let before = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    BUSY.fetch_add(1, SeqCst);
    // SAFETY: the attributes are initialized before they are used, and the handle is plain data.
    let (handle, error) = unsafe {
        let (mut handle, mut attributes) = (mem::zeroed(), mem::zeroed());
        libc::pthread_attr_init(&mut attributes);
        libc::pthread_attr_setstacksize(&mut attributes, STACK_SIZE);
        let error = libc::pthread_create(&mut handle, &attributes, start, work as *mut c_void);
        libc::pthread_attr_destroy(&mut attributes);
        (handle, error)
    };
    before.thread_set_mask()?;
    if error != 0 {
        return Err(io::Error::from_raw_os_error(error));
    }
    handles().push(handle);
    Ok(())
}

/// `wait` must not allocate. On any other thread, this only calls it.
pub fn while_idle<T>(wait: impl FnOnce() -> T) -> T {
    if !IS_OWN_THREAD.get() {
        return wait();
    }
    BUSY.fetch_sub(1, SeqCst);
    let result = wait();
    let _not_paused = handles();
    BUSY.fetch_add(1, SeqCst);
    result
}

/// The threads stay idle while this lives.
pub struct PausedThreads(MutexGuard<'static, Vec<pthread_t>>);

pub fn pause_own_threads() -> PausedThreads {
    let paused = PausedThreads(handles());
    while BUSY.load(SeqCst) > 0 {
        thread::sleep(Duration::from_micros(10));
    }
    paused
}

impl PausedThreads {
    pub fn handles(&self) -> &[pthread_t] {
        &self.0
    }

    /// For a fork, in which the threads don't exist.
    pub fn take_handles(&mut self) -> Vec<pthread_t> {
        mem::take(&mut self.0)
    }
}

fn handles() -> MutexGuard<'static, Vec<pthread_t>> {
    HANDLES.lock().expect("a panic aborts")
}
