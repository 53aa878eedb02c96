//! The worker on Linux and macOS.

mod capture;
mod descendants;
#[cfg(target_os = "linux")]
mod doorbell;
mod fonts;
#[cfg(target_os = "linux")]
pub mod heap;
mod idle;
mod interrupt;
#[cfg(target_os = "linux")]
pub mod memory_map;
mod own_threads;
#[cfg(target_os = "linux")]
pub mod prefault;
mod process;
#[cfg(target_os = "linux")]
mod readiness;

pub use capture::{Capture, replace_stdin};
#[cfg(target_os = "linux")]
pub use descendants::{CHECKPOINT_NAME, is_checkpoint, name_of};
#[cfg(target_os = "linux")]
pub use idle::skip_next_callbacks;
pub use idle::wait_for_owner;
pub use interrupt::{ignores_interrupts, interrupt_children, interrupt_r, kill_awaited_child};
pub use own_threads::*;
pub use process::*;
