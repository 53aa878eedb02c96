//! Calls JavaScript when a [`mio::Poll`] has events.

#[cfg_attr(unix, path = "event_loop.rs")]
#[cfg_attr(windows, path = "thread.rs")]
mod platform;

pub use platform::Watcher;
