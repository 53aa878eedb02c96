//! The owner's side: starting a guard, and talking to it and to its child without blocking.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

mod channel;
mod child;
mod guard;

use std::io;

pub use channel::{Channel, Link, WorkerGuard};
pub use child::Child;
pub use guard::{Guard, GuardEvent};

/// The owner tries all of a child's pipes when any is ready, so they share a token.
const PIPES: mio::Token = mio::Token(1);

/// Turns "would block" into `None`: the caller tries again when its poll wakes.
fn when_ready<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
        Err(error) => Err(error),
    }
}
