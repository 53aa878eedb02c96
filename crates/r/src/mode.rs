//! What kind of session this worker serves, which the owner says in the variable `ARF_WORKER_MODE`.

use std::sync::LazyLock;

pub const VARIABLE: &str = "ARF_WORKER_MODE";

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Headless,
    /// It shares a person's terminal.
    Console,
    /// The worker shares the owner's streams, and R is not interactive.
    Script,
}

/// The first call must come before the variable is removed.
pub fn current() -> Mode {
    static MODE: LazyLock<Mode> = LazyLock::new(|| match std::env::var(VARIABLE).as_deref() {
        Ok("console") => Mode::Console,
        Ok("script") => Mode::Script,
        _ => Mode::Headless,
    });
    *MODE
}
