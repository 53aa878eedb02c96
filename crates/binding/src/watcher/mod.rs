//! Calls JavaScript when a [`mio::Poll`] has events.

#[cfg(unix)]
mod event_loop;

#[cfg(unix)]
pub use event_loop::Watcher;
