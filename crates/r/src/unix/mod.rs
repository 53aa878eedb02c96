//! The worker on Linux and macOS.

mod capture;
mod crash;
mod descendants;
mod embed;
mod fonts;
mod idle;
mod process;

pub use capture::Capture;
#[cfg(target_os = "linux")]
pub use crash::finish_exit;
pub use crash::{crash_menu_choice, is_crash_menu};
pub use embed::{initialize_r, run_r};
pub use idle::wait_for_owner;
pub use process::*;

/// R has come back to its main loop, perhaps by a jump.
pub fn back_at_top_level() {
    crash::survived();
}
