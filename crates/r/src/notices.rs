//! What the worker's R code tells it while a request runs.

use std::cell::Cell;

use crate::connection::{self, Announcement};
use crate::libr::helpers;
use crate::messages::Event;
use crate::platform;

thread_local! {
    static FAILURE: Cell<Option<Announcement>> = const { Cell::new(None) };
    static HAS_PRINTED_ERROR: Cell<bool> = const { Cell::new(false) };
    /// There is something to report even if the request succeeds, such as a warning.
    static HAS_NEWS: Cell<bool> = const { Cell::new(false) };
}

/// `what` is the kind of condition that a handler in `R/conditions.R` has seen, or is news from other R code.
pub fn take_note(what: &[u8]) {
    if platform::is_forked() {
        return;
    }
    match what {
        b"error" => {
            // The language of R's messages can change at any time.
            if let Some(words) = helpers::call(c"words_before_warnings", &[]) {
                connection::current().output.set_words_before_warnings(words.bytes());
            }
            announce(Announcement::Error);
        }
        b"rlang_error" => announce(Announcement::RlangError),
        b"interrupt" => announce(Announcement::Interrupt),
        b"quit" => connection::current().output.send_while_running(&Event::Quitting),
        b"news" => HAS_NEWS.set(true),
        _ => unreachable!("the R code names no other kind"),
    }
}

fn announce(announcement: Announcement) {
    FAILURE.set(Some(announcement));
    connection::current().output.announce(announcement);
}

/// The last condition to reach top level. An interrupt may be anyone's, since anyone can signal R.
pub fn failure() -> Option<Announcement> {
    FAILURE.get()
}

pub fn forget_failure() {
    FAILURE.take();
    HAS_PRINTED_ERROR.take();
}

pub fn note_printed_error() {
    HAS_PRINTED_ERROR.set(true);
}

/// Whether R has printed an error's text since the last failure was forgotten. That may have been for `try()`.
pub fn has_printed_error() -> bool {
    HAS_PRINTED_ERROR.get()
}

pub fn take_has_news() -> bool {
    HAS_NEWS.take()
}
