//! Calls JavaScript when a [`mio::Poll`] has events.

#[cfg(unix)]
mod event_loop;
mod thread;

use mio::{Events, Poll};
use napi::bindgen_prelude::Function;
use napi::{Env, Result};

pub enum Watcher {
    #[cfg(unix)]
    EventLoop(event_loop::Watcher),
    Thread(thread::Watcher),
}

impl Watcher {
    pub fn new(env: &Env, poll: Poll, callback: Function<(), ()>) -> Result<Self> {
        #[cfg(unix)]
        if event_loop::is_available(env)? {
            return event_loop::Watcher::new(env, poll, callback).map(Self::EventLoop);
        }
        thread::Watcher::new(env, poll, callback).map(Self::Thread)
    }

    /// Takes the events that are waiting.
    pub fn ready(&mut self) -> &Events {
        match self {
            #[cfg(unix)]
            Self::EventLoop(watcher) => watcher.ready(),
            Self::Thread(watcher) => watcher.ready(),
        }
    }

    pub fn keep_process_alive(&self, keep: bool) {
        match self {
            #[cfg(unix)]
            Self::EventLoop(watcher) => watcher.keep_process_alive(keep),
            Self::Thread(watcher) => watcher.keep_process_alive(keep),
        }
    }
}
