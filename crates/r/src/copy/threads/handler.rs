//! The signal handler in which a thread is stopped, and the way back out of it in a copy.
//!
//! A stopped thread keeps its record on its own stack, and links it into a list. So the handler allocates nothing, and a
//! signal that arrives after the gathering has ended finds the list closed and does nothing. The handler touches no
//! thread-local storage, not even `errno`.
//!
//! `unsafe`: signal handlers, and a list that runs through other threads' stacks.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;
use std::{io, iter, mem, ptr};

use nix::errno::Errno;
use nix::libc::{self, siginfo_t, ucontext_t};
use nix::sys::time::TimeSpec;
use nix::unistd::getpid;

use super::blocking_call::BlockingCall;
use super::glibc::{Identity, Layout};
use crate::copy::cpu::{self, system_call};

/// glibc's `SIGSETXID`. glibc keeps it for itself, so no thread can block it or wait for it except by a raw system call.
pub const SIGNAL: c_int = 33;
const CLOSED: *mut StoppedThread = ptr::dangling_mut();

/// The latest thread to stop, null if none has yet, or [`CLOSED`].
static LATEST: AtomicPtr<StoppedThread> = AtomicPtr::new(CLOSED);
/// Futexes that count the threads which have stopped, and the times that they were released.
static ARRIVALS: AtomicU32 = AtomicU32::new(0);
static RELEASES: AtomicU32 = AtomicU32::new(0);
/// The count of arrivals at which R's thread wants to be woken.
static AWAITED: AtomicU32 = AtomicU32::new(0);
/// The call in which each thread was last stopped, by its thread pointer, which is the same in a copy.
static LAST_CALLS: Mutex<BTreeMap<usize, BlockingCall>> = Mutex::new(BTreeMap::new());
static GLIBC_HANDLER: OnceLock<Handler> = OnceLock::new();

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut ucontext_t);

/// The kernel's `struct sigaction`. glibc's `sigaction` refuses this signal.
#[repr(C)]
#[derive(Default)]
struct Action {
    handler: usize,
    flags: usize,
    restorer: usize,
    mask: u64,
}

pub struct StoppedThread {
    pub id: i32,
    pub identity: Identity,
    info: *mut siginfo_t,
    context: *mut ucontext_t,
    was_idle: AtomicBool,
    is_released: AtomicBool,
    previous: AtomicPtr<StoppedThread>,
}

/// The threads that have stopped. They go on when this is dropped.
pub struct Gathering(());

/// Call once the process has started a thread, since glibc installs its own handler then.
pub fn install() -> io::Result<()> {
    if GLIBC_HANDLER.get().is_some() {
        return Ok(());
    }
    let mut action = Action::default();
    // SAFETY: the structure is the kernel's, and glibc's handler takes a signal's information.
    unsafe {
        system_call(libc::SYS_rt_sigaction, [SIGNAL as usize, 0, &raw mut action as usize, size_of::<u64>()]);
        if action.flags & libc::SA_SIGINFO as usize == 0 {
            return Err(io::Error::other("this C library has no signal by which threads can be stopped"));
        }
        GLIBC_HANDLER.get_or_init(|| mem::transmute::<usize, Handler>(action.handler));
        action.handler = on_signal as Handler as usize;
        action.flags |= (libc::SA_RESTART | libc::SA_ONSTACK) as usize;
        action.mask = u64::MAX;
        system_call(libc::SYS_rt_sigaction, [SIGNAL as usize, &raw const action as usize, 0, size_of::<u64>()]);
    }
    Ok(())
}

/// The code `SI_QUEUE` tells this signal from those that glibc sends.
pub fn signal(thread: i32) {
    // SAFETY: the information is plain data.
    unsafe {
        let mut info: siginfo_t = mem::zeroed();
        info.si_code = libc::SI_QUEUE;
        let arguments = [getpid().as_raw() as usize, thread as usize, SIGNAL as usize, &raw const info as usize];
        system_call(libc::SYS_rt_tgsigqueueinfo, arguments);
    }
}

extern "C" fn on_signal(signal: c_int, info: *mut siginfo_t, context: *mut ucontext_t) {
    // SAFETY: the kernel passes the signal's information, and `gettid` takes nothing.
    let (code, id) = unsafe { ((*info).si_code, system_call(libc::SYS_gettid, []) as i32) };
    if code != libc::SI_QUEUE {
        return GLIBC_HANDLER.get().into_iter().for_each(|handler| handler(signal, info, context));
    }
    let thread = StoppedThread {
        id,
        identity: Identity::of_this_thread(),
        info,
        context,
        was_idle: AtomicBool::new(false),
        is_released: AtomicBool::new(false),
        previous: AtomicPtr::default(),
    };
    let joined = LATEST.fetch_update(SeqCst, SeqCst, |latest| {
        thread.previous.store(latest, SeqCst);
        (latest != CLOSED).then_some(ptr::from_ref(&thread).cast_mut())
    });
    if joined.is_ok() {
        if ARRIVALS.fetch_add(1, SeqCst) + 1 >= AWAITED.load(SeqCst) {
            wake_all(&ARRIVALS);
        }
        thread.wait_for_release();
    }
}

impl Gathering {
    pub fn open() -> Self {
        ARRIVALS.store(0, SeqCst);
        AWAITED.store(u32::MAX, SeqCst);
        LATEST.store(ptr::null_mut(), SeqCst);
        Self(())
    }

    pub fn iter(&self) -> impl Iterator<Item = &StoppedThread> {
        // SAFETY: a record stays in place until its thread is released.
        unsafe { iter::successors(LATEST.load(SeqCst).as_ref(), |thread| thread.previous.load(SeqCst).as_ref()) }
    }

    /// It may return early.
    pub fn wait_for(&self, count: usize, limit: Duration) {
        AWAITED.store(count as u32, SeqCst);
        let arrivals = ARRIVALS.load(SeqCst);
        if (arrivals as usize) < count {
            wait_while_equal(&ARRIVALS, arrivals, Some(&limit.into()));
        }
    }

    /// `call_of` gives the call that a thread was in just before it was signalled.
    pub fn note_calls<'a>(&mut self, call_of: impl Fn(i32) -> Option<&'a BlockingCall>) {
        let mut last_calls = LAST_CALLS.lock().expect("a panic aborts");
        let earlier = mem::take(&mut *last_calls);
        for thread in self.iter() {
            // SAFETY: the context is on the stack of a thread that is stopped.
            let context = unsafe { &mut *thread.context };
            let last = earlier.get(&thread.identity.thread_pointer);
            let call = call_of(thread.id).into_iter().chain(last).find(|call| call.was_interrupted(context));
            if let Some(call) = call {
                call.resume_in(context);
                thread.was_idle.store(call.is_idle(), SeqCst);
            }
            last_calls.extend(call.or(last).map(|call| (thread.identity.thread_pointer, *call)));
        }
    }
}

impl Drop for Gathering {
    fn drop(&mut self) {
        let mut next = LATEST.swap(CLOSED, SeqCst);
        while !next.is_null() {
            // SAFETY: the record stays in place until the store, which is the last use of it.
            unsafe {
                let is_released = &raw const (*next).is_released;
                next = (*next).previous.load(SeqCst);
                (*is_released).store(true, SeqCst);
            }
        }
        RELEASES.fetch_add(1, SeqCst);
        wake_all(&RELEASES);
    }
}

/// What a new thread needs, on the stack that it starts with.
#[repr(align(16))]
struct Start<'a>(&'a StoppedThread, &'a Layout);

impl StoppedThread {
    /// Call in a fork. The new thread waits to be released, as the stopped one did.
    pub fn recreate(&self, layout: &Layout) -> io::Result<()> {
        use libc::{CLONE_CHILD_CLEARTID, CLONE_FILES, CLONE_FS, CLONE_SETTLS};
        use libc::{CLONE_SIGHAND, CLONE_SYSVSEM, CLONE_THREAD, CLONE_VM};
        let shared = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SYSVSEM | CLONE_SIGHAND | CLONE_THREAD;
        let flags = shared | CLONE_SETTLS | CLONE_CHILD_CLEARTID;
        // SAFETY: below its record, the stopped thread's stack holds only the rest of the handler, which is not returned to.
        let id = Errno::result(unsafe {
            let start = (((ptr::from_ref(self) as usize) & !15) - size_of::<Start>()) as *mut Start;
            start.write(Start(self, layout));
            let (storage, exit_word) = (self.identity.thread_pointer, layout.exit_word(&self.identity));
            libc::clone(go_on, start.cast(), flags, start.cast(), ptr::null_mut::<i32>(), storage, exit_word)
        })?;
        // A recursive or error-checking mutex, and a lock for writing, note their owner by the id that glibc has for it. A
        // thread that was at work may hold one, and could not unlock it under another id, so glibc keeps the old one.
        // Only calls that aim at the thread from outside, such as `pthread_kill`, need the true id.
        if self.was_idle.load(SeqCst) {
            layout.set_id(&self.identity, id);
        }
        Ok(())
    }

    fn wait_for_release(&self) {
        loop {
            let releases = RELEASES.load(SeqCst);
            if self.is_released.load(SeqCst) {
                return;
            }
            wait_while_equal(&RELEASES, releases, None);
        }
    }
}

/// Returning from the signal restores the thread's registers, its signal mask and its stack for signals.
extern "C" fn go_on(start: *mut c_void) -> c_int {
    // SAFETY: `recreate` passes this, and has given the thread the stopped one's thread pointer.
    unsafe {
        let Start(thread, layout) = start.cast::<Start>().read();
        layout.continue_in_thread(&thread.identity);
        thread.wait_for_release();
        cpu::return_from_signal(thread.info, thread.context)
    }
}

fn wait_while_equal(word: &AtomicU32, value: u32, limit: Option<&TimeSpec>) {
    let limit = limit.map_or(0, |limit| ptr::from_ref::<libc::timespec>(limit.as_ref()) as usize);
    let wait = (libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG) as usize;
    // SAFETY: the kernel only reads the word and the limit.
    unsafe { system_call(libc::SYS_futex, [word.as_ptr() as usize, wait, value as usize, limit]) };
}

fn wake_all(word: &AtomicU32) {
    let wake = (libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG) as usize;
    // SAFETY: the kernel only uses the word's address.
    unsafe { system_call(libc::SYS_futex, [word.as_ptr() as usize, wake, i32::MAX as usize]) };
}
