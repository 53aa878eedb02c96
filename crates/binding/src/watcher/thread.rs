//! Has a thread wait on the poll, where that can't be put on the event loop: Windows's is a completion port, and Bun has no libuv.
//!
//! `unsafe`: napi-rs has no supported way to change whether a thread-safe function keeps the process alive.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError};
use std::time::Duration;
use std::{io, mem};

use mio::{Events, Poll};
use napi::bindgen_prelude::Function;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi::{Env, Result, Status, sys};

const CAPACITY: usize = 256;
/// How often the thread checks whether the watcher has been dropped. It can't be woken for that, since a poll may have
/// only one waker and the watched object may be using it.
const DROP_CHECK_INTERVAL: Duration = Duration::from_secs(1);

type Callback = ThreadsafeFunction<(), (), (), Status, false>;

pub struct Watcher {
    env: sys::napi_env,
    callback: Arc<Callback>,
    filled: Receiver<Events>,
    /// Returns used buffers to the thread. There are only two, so the thread is never more than one batch ahead.
    emptied: SyncSender<Events>,
    events: Events,
}

impl Watcher {
    pub fn new(env: &Env, poll: Poll, callback: Function<(), ()>) -> Result<Self> {
        let callback = Arc::new(callback.build_threadsafe_function().build()?);
        let ((fill, filled), (emptied, empty)) = (mpsc::sync_channel(1), mpsc::sync_channel(1));
        let for_thread = callback.clone();
        std::thread::Builder::new().spawn(move || watch(poll, &for_thread, &fill, &empty))?;
        Ok(Self { env: env.raw(), callback, filled, emptied, events: Events::with_capacity(CAPACITY) })
    }

    /// Takes the events that are waiting.
    pub fn ready(&mut self) -> &Events {
        self.events.clear();
        if let Ok(events) = self.filled.try_recv() {
            let _ = self.emptied.send(mem::replace(&mut self.events, events));
        }
        &self.events
    }

    pub fn keep_process_alive(&self, keep: bool) {
        if self.callback.aborted() {
            return;
        }
        // SAFETY: this is the thread of `env`, and the function is live, as just checked.
        unsafe {
            if keep {
                sys::napi_ref_threadsafe_function(self.env, self.callback.raw());
            } else {
                sys::napi_unref_threadsafe_function(self.env, self.callback.raw());
            }
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.keep_process_alive(false);
    }
}

fn watch(mut poll: Poll, callback: &Callback, fill: &SyncSender<Events>, empty: &Receiver<Events>) -> io::Result<()> {
    let mut events = Events::with_capacity(CAPACITY);
    while !matches!(empty.try_recv(), Err(TryRecvError::Disconnected)) {
        poll.poll(&mut events, Some(DROP_CHECK_INTERVAL))?;
        if !events.is_empty() {
            fill.send(events).map_err(|_| io::ErrorKind::BrokenPipe)?;
            callback.call((), ThreadsafeFunctionCallMode::NonBlocking);
            events = empty.recv().map_err(|_| io::ErrorKind::BrokenPipe)?;
        }
    }
    Ok(())
}
