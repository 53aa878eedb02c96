//! Standing in for the timer of the later package, whose thread a copy of R doesn't have.

use std::cell::Cell;
use std::time::Duration;

use crate::libr::helpers;

/// Another thread can schedule a callback at any time, so later is asked at least this often.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

thread_local! {
    static HAS_TAKEN_OVER: Cell<bool> = const { Cell::new(false) };
}

pub fn take_over() {
    HAS_TAKEN_OVER.set(true);
}

pub fn time_until_due() -> Option<Duration> {
    let seconds = HAS_TAKEN_OVER.get().then(|| helpers::call(c"seconds_until_later", &[]))??.number();
    Duration::try_from_secs_f64(seconds.clamp(0.0, LONGEST_WAIT.as_secs_f64())).ok()
}

/// May jump.
pub fn run_if_due() {
    if HAS_TAKEN_OVER.get() {
        helpers::call_unprotected(c"run_later", &[]);
    }
}
