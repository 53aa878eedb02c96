//! What happens at R's top-level prompt: waiting for a request, and taking it one step further.

use std::cell::Cell;

#[cfg(target_os = "linux")]
use crate::copy::{resume_servers, time_until_next_try};
use crate::libr::{self, helpers};
use crate::messages::{Event, Kind};
use crate::mode::{self, Mode};
use crate::{connection, platform, prompt, request, startup, transfer};

thread_local! {
    static HAVE_CALLBACKS_RUN: Cell<bool> = const { Cell::new(false) };
}

/// Call at the first prompt. May jump.
pub fn start() {
    startup::load_helpers();
    match mode::current() {
        Mode::Headless => helpers::call(c"set_up_headless", &[]),
        Mode::Console => helpers::call(c"set_up_console", &[]),
        Mode::Script => helpers::call(c"guard_pager", &[]),
    };
    helpers::call(c"note_start", &[]);
    prompt::stop_asking();
    let output = &connection::current().output;
    let description = helpers::call(c"describe_r", &[output.has_ever_unwound().into()]);
    transfer::send_object(Kind::Attachment, description.unwrap_or(libr::null()));
    output.send(&Event::Ready);
}

/// Returns when R's main loop should run one iteration, in which R prints deferred warnings. May jump.
pub fn serve() {
    if platform::is_forked() {
        return request::advance_in_fork();
    }
    while !step() {}
    // The browser leaves its last command in a buffer that it shares with the main loop, which would run it again. And
    // an ordinary iteration runs task callbacks, which would show a traceless request. See `Rf_ReplIteration()` in R's
    // `src/main/main.c`.
    if prompt::take_has_browsed() && !request::is_giving_input() || request::is_traceless() {
        libr::restart_main_loop();
    }
}

/// Returns whether R's main loop should run an iteration. May jump.
fn step() -> bool {
    if request::is_active() {
        return request::advance() == request::Next::ReturnToMainLoop;
    }
    if mode::current() == Mode::Script {
        // Rscript runs no callbacks while it waits for input, and R may be in the middle of an expression.
        request::begin();
        return false;
    }
    let connection = connection::current();
    // A callback that fails jumps here, and skips the end of the closure below.
    connection.interrupts.set_in_callbacks(false);
    platform::wait_for_owner(connection.requests.pipe(), time_until_next_try, |run_callbacks| {
        let interrupts = &connection::current().interrupts;
        resume_servers();
        if !HAVE_CALLBACKS_RUN.replace(true) {
            connection::current().output.send(&Event::Callbacks);
        }
        interrupts.enter_idle_callbacks();
        crate::libr::survey::mark_out_of_date();
        run_callbacks();
        interrupts.set_in_callbacks(false);
    });
    // R's main loop runs first, to print the callbacks' warnings, which are not the next request's.
    let have_run = HAVE_CALLBACKS_RUN.take();
    if !have_run {
        resume_servers();
        request::begin();
    }
    have_run
}

#[cfg(not(target_os = "linux"))]
fn resume_servers() {}

#[cfg(not(target_os = "linux"))]
fn time_until_next_try() -> Option<std::time::Duration> {
    None
}
