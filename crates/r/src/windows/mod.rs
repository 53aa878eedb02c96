//! The worker on Windows. R there has no forks, and no crash menu.

mod capture;
mod embed;
mod idle;
mod process;

pub use capture::Capture;
pub use embed::{initialize_r, run_r};
pub use idle::wait_for_owner;
pub use process::*;

pub fn back_at_top_level() {}

pub fn is_forked() -> bool {
    false
}

pub fn is_crash_menu(_: &[u8]) -> bool {
    false
}

pub fn crash_menu_choice() -> Option<&'static [u8]> {
    None
}
