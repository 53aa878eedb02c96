//! Asking the owner, which keeps the history, on behalf of `savehistory()` and `loadhistory()`.

use crate::libr::{self, Object};
use crate::messages::{Action, Event, Kind, Request};
use crate::{channel, interrupt, output, platform};

/// `question` is the list that `R/history.R` makes. Returns `None` if the owner can't be asked. May jump.
pub fn exchange(question: Object) -> Option<String> {
    // A callback runs while the worker waits for another message, which must not be taken for the answer.
    if platform::is_forked() || interrupt::is_in_callbacks() {
        return None;
    }
    libr::send_object(Kind::Attachment, question);
    output::send_while_running(&Event::History);
    loop {
        if let Some(Request { action: Action::Recall { text }, .. }) = channel::receive(channel::requests()) {
            return Some(text);
        }
    }
}
