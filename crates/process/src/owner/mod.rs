//! The owner's side: starting a guard, and talking to it and to its child without blocking.

#[cfg(unix)]
#[path = "unix.rs"]
mod platform;

mod guard;
mod worker;

use std::io;

pub use guard::{Guard, GuardEvent};
pub use worker::Worker;

/// Turns "would block" into `None`: the caller tries again when its poll wakes.
fn when_ready<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
        Err(error) => Err(error),
    }
}
