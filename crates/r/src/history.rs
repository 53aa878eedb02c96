//! Asking the owner, which keeps the history, on behalf of `savehistory()` and `loadhistory()`.

use crate::libr::Object;
use crate::messages::{Event, Kind, Message};
use crate::{connection, platform, transfer};

/// `question` is the list that `R/history.R` makes. Returns `None` if the owner can't be asked. May jump.
pub fn exchange(question: Object) -> Option<String> {
    let connection = connection::current();
    // A callback runs while the worker waits for another message, which must not be taken for the answer.
    if platform::is_forked() || connection.interrupts.is_in_callbacks() {
        return None;
    }
    transfer::send_object(Kind::Attachment, question);
    connection.output.send_while_running(&Event::History);
    loop {
        if let Some(Message::HistoryReply { text }) = connection.requests.receive() {
            return Some(text);
        }
    }
}
