//! The worker on Windows. R there has no forks.

mod capture;
mod idle;
mod process;

pub use capture::{Capture, replace_stdin};
pub use idle::wait_for_owner;
pub use process::*;

pub fn is_forked() -> bool {
    false
}
