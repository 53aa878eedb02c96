//! What happens at R's top-level prompt: waiting for a request, and taking it one step further.

use std::cell::Cell;

use crate::messages::{Event, Kind};
use crate::{channel, job, libr, output, platform};

thread_local! {
    static CALLBACKS_RAN: Cell<bool> = const { Cell::new(false) };
}

/// May jump.
pub fn start() {
    libr::helpers::load();
    libr::helpers::call(c"set_up_headless", &[]);
    libr::helpers::watch_conditions();
    libr::send_object(Kind::Data, libr::helpers::call(c"describe_r", &[]).unwrap_or(libr::null()));
    output::send(&Event::Ready);
}

/// Returns when R should have a turn of its own, in which it prints deferred warnings. May jump.
pub fn serve() {
    loop {
        if job::is_active() {
            if job::advance() == job::Next::GiveRATurn {
                return;
            }
            continue;
        }

        platform::wait_for_owner(channel::requests(), || {
            // One that came too late for the last request must not hit a callback.
            libr::set_interrupt_pending(false);
            CALLBACKS_RAN.set(true);
        });
        // Warnings from idle callbacks are not the next request's.
        if CALLBACKS_RAN.take() {
            return;
        }
        job::begin();
    }
}
