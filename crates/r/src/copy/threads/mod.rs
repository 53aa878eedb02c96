//! A fork that keeps its threads.
//!
//! `fork` copies every thread's stack and thread-local storage, but runs only its caller. So each other thread is first
//! stopped in a signal handler, which leaves its registers on its stack. A copy then makes a new thread for each, which
//! returns from that handler. No library has to know, and no lock is left without its owner.
//!
//! The worker's own threads are not kept. They are paused where they hold nothing, and a copy starts new ones.
//!
//! `unsafe`: `clone`.
#![allow(unsafe_code)]

mod blocking_call;
mod glibc;
mod handler;

use std::cell::Cell;
use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use nix::errno::Errno;
use nix::libc;
use nix::unistd::{ForkResult, Pid, gettid};

use super::{cpu, procfs, spare_heap};
use crate::platform::{self, PausedThreads};
use blocking_call::BlockingCall;
use glibc::Layout;
use handler::Gathering;

pub use glibc::Identity;

const THREADS: &str = "/proc/self/task";
/// How long the threads get to stop, in all.
const LIMIT: Duration = Duration::from_secs(2);
/// How long they get in the first attempt. Each further attempt is twice as patient.
const FIRST_ATTEMPT: Duration = Duration::from_millis(50);
/// How often to look for threads that have started or ended meanwhile.
const LOOK_AGAIN: Duration = Duration::from_millis(1);

thread_local! {
    /// The thread that didn't stop the last time.
    static STRAGGLER: Cell<Option<i32>> = const { Cell::new(None) };
}

/// While this lives, R's thread is the only one that runs, and the rules in [`spare_heap`] hold. The fields are dropped in
/// this order.
pub struct Stopped {
    threads: Gathering,
    heap: spare_heap::InUse,
    own_threads: PausedThreads,
    layout: &'static Layout,
}

/// Call on R's thread.
pub fn stop_all() -> io::Result<Stopped> {
    // A thread that blocks the signal for good is waited for only once.
    if let Some(straggler) = STRAGGLER.get().filter(|id| has_signal_in("SigPnd:", *id)) {
        return Err(would_not_stop(straggler));
    }
    let layout = Layout::get()?;
    handler::install()?;
    let own_threads = platform::pause_own_threads();
    let mut left_out: Vec<_> = own_threads.handles().iter().map(|handle| layout.id_of(*handle)).collect();
    left_out.push(gettid().as_raw());

    let (deadline, mut patience) = (Instant::now() + LIMIT, FIRST_ATTEMPT);
    loop {
        let heap = spare_heap::enter();
        let mut threads = Gathering::open();
        let Some(straggler) = gather(&mut threads, &left_out, Instant::now() + patience, deadline)? else {
            if let Some(thread) = threads.iter().find(|thread| !layout.describes(&thread.identity)) {
                return Err(io::Error::other(format!("R has a thread that can't be copied ({})", name_of(thread.id))));
            }
            STRAGGLER.set(None);
            return Ok(Stopped { threads, heap, own_threads, layout });
        };
        // The straggler may have its signals blocked while it waits for a lock that a stopped thread holds.
        drop((threads, heap));
        while has_signal_in("SigPnd:", straggler) && Instant::now() < deadline {
            thread::sleep(LOOK_AGAIN);
        }
        if Instant::now() >= deadline {
            STRAGGLER.set(Some(straggler));
            return Err(would_not_stop(straggler));
        }
        patience *= 2;
    }
}

/// Signals each thread, until all that exist have stopped. Returns one that has not, if the time runs out.
///
/// From `retry_at` on it gives up as soon as the only threads left are those that block the signal. Any other is merely waiting
/// for a core, and if its signal came after the gathering had ended, nothing would repeat the call that the signal broke.
fn gather(threads: &mut Gathering, left_out: &[i32], retry_at: Instant, deadline: Instant) -> io::Result<Option<i32>> {
    let mut signalled = HashMap::new();
    let straggler = loop {
        // The folder has two links more than the process has threads. A listing can miss a thread while another ends.
        let stopped = threads.iter().count();
        if fs::metadata(THREADS)?.nlink() as usize == 2 + left_out.len() + stopped {
            break None;
        }
        let mut others = procfs::numbers_in(THREADS)?;
        others.retain(|id| !left_out.contains(id));
        let stragglers = || others.iter().copied().filter(|id| threads.iter().all(|thread| thread.id != *id));
        let now = Instant::now();
        if now >= deadline || (now >= retry_at && stragglers().all(is_holding_signal_back)) {
            break Some(stragglers().next().unwrap_or(0));
        }
        for id in &others {
            signalled.entry(*id).or_insert_with(|| {
                let call = BlockingCall::of(*id);
                handler::signal(*id);
                call
            });
        }
        threads.wait_for(others.len(), LOOK_AGAIN);
    };
    threads.note_calls(|id| signalled.get(&id)?.as_ref());
    Ok(straggler)
}

impl Stopped {
    pub fn is_empty(&self) -> bool {
        self.threads.iter().next().is_none()
    }

    /// Forks with none of the handlers that prepare libraries for losing their threads. The new process is a child of this
    /// one's parent, the guard, which reaps it.
    pub fn fork(&self) -> io::Result<ForkResult> {
        let identity = Identity::of_this_thread();
        // SAFETY: with no new stack and no shared memory, this returns twice as `fork` does.
        match unsafe { cpu::system_call(libc::SYS_clone, [(libc::CLONE_PARENT | libc::SIGCHLD) as usize]) } {
            0 => {
                self.layout.continue_in_fork(&identity);
                Ok(ForkResult::Child)
            }
            error @ ..0 => Err(Errno::from_raw(-error as i32).into()),
            child => Ok(ForkResult::Parent { child: Pid::from_raw(child as i32) }),
        }
    }

    /// Call in a fork. The threads go on from where they were stopped. After a failure the process must exit.
    pub fn restart(self) -> io::Result<()> {
        let Self { threads, heap, mut own_threads, layout } = self;
        let recreated = threads.iter().try_for_each(|thread| thread.recreate(layout));
        if let Err(error) = recreated {
            // Dropping these would let some of the threads run without the rest.
            std::mem::forget((threads, heap));
            return Err(error);
        }
        drop((threads, heap));
        own_threads.take_handles().into_iter().for_each(|handle| layout.free_vanished_thread(handle));
        Ok(())
    }
}

fn is_holding_signal_back(id: i32) -> bool {
    has_signal_in("SigBlk:", id) && has_signal_in("SigPnd:", id)
}

/// `set` names one of the sets of signals in the thread's status.
fn has_signal_in(set: &str, id: i32) -> bool {
    let status = procfs::read(&format!("{THREADS}/{id}/status")).unwrap_or_default();
    let signals = procfs::field(&status, set).and_then(procfs::hexadecimal).unwrap_or(0);
    signals >> (handler::SIGNAL - 1) & 1 == 1
}

fn would_not_stop(id: i32) -> io::Error {
    io::Error::other(format!("R has a thread that would not stop within {} s ({})", LIMIT.as_secs(), name_of(id)))
}

fn name_of(id: i32) -> String {
    procfs::read(&format!("{THREADS}/{id}/comm")).unwrap_or_default().trim_end().to_owned()
}
