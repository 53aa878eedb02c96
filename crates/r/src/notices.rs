//! What the worker's R code tells it while a request runs.

use std::cell::Cell;

use crate::messages::Event;
use crate::output::{self, Announcement};
use crate::platform;

thread_local! {
    static FAILURE: Cell<Option<Announcement>> = const { Cell::new(None) };
    static HAS_WARNINGS: Cell<bool> = const { Cell::new(false) };
    static HAS_DEVICE: Cell<bool> = const { Cell::new(false) };
}

/// The numbers are those of `notify` in `R/conditions.R`.
pub fn take_note(what: i32) {
    if platform::is_forked() {
        return;
    }
    match what {
        1 => announce(Announcement::Error),
        2 => announce(Announcement::RlangError),
        3 => announce(Announcement::Interrupt),
        4 => HAS_WARNINGS.set(true),
        5 => HAS_DEVICE.set(true),
        6 => HAS_DEVICE.set(false),
        _ => output::mark(&Event::Plotted),
    }
}

fn announce(announcement: Announcement) {
    FAILURE.set(Some(announcement));
    output::announce(announcement);
}

/// The last condition to reach top level. An interrupt may be anyone's, since anyone can signal R.
pub fn failure() -> Option<Announcement> {
    FAILURE.get()
}

pub fn forget_failure() {
    FAILURE.take();
}

pub fn take_has_warnings() -> bool {
    HAS_WARNINGS.take()
}

/// Whether there may be plots to look for. Most requests have none, and are spared the look.
pub fn has_device() -> bool {
    HAS_DEVICE.get()
}
