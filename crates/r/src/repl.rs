//! What happens at R's top-level prompt: waiting for a request, and taking it one step further.

use std::cell::Cell;

use crate::libr::{self, helpers};
use crate::messages::{Event, Kind};
use crate::mode::{self, Mode};
use crate::{channel, interrupt, job, output, platform, prompt, startup};

thread_local! {
    static STARTED: Cell<bool> = const { Cell::new(false) };
    static CALLBACKS_RAN: Cell<bool> = const { Cell::new(false) };
}

pub fn has_started() -> bool {
    STARTED.get()
}

/// May jump.
pub fn start() {
    startup::load_helpers();
    match mode::current() {
        Mode::Headless => helpers::call(c"set_up_headless", &[]),
        Mode::Console => helpers::call(c"set_up_console", &[]),
        Mode::Script => None,
    };
    prompt::forget_unread();
    STARTED.set(true);
    let description = helpers::call(c"describe_r", &[output::has_ever_unwound().into()]);
    libr::send_object(Kind::Attachment, description.unwrap_or(libr::null()));
    output::send(&Event::Ready);
}

/// Returns when R should have a turn of its own, in which it prints deferred warnings. May jump.
pub fn serve() {
    while !step() {}
    // The browser leaves its last command in a buffer that it shares with the main loop, which would run it again.
    // And an ordinary turn runs task callbacks, which would show a silent request.
    if prompt::take_browsed() || job::is_traceless() {
        libr::restart_main_loop();
    }
}

/// Returns whether R should have a turn. May jump.
fn step() -> bool {
    if job::is_active() {
        return job::advance() == job::Next::GiveRATurn;
    }
    interrupt::leave_callbacks();
    platform::wait_for_owner(channel::requests(), |run_callbacks| {
        CALLBACKS_RAN.set(true);
        interrupt::enter_callbacks();
        run_callbacks();
        interrupt::leave_callbacks();
    });
    // Warnings from idle callbacks are not the next request's.
    let ran = CALLBACKS_RAN.take();
    if !ran {
        job::begin();
    }
    ran
}
