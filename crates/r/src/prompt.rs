//! What R is told when running code asks for input.

use std::cell::{Cell, RefCell};
use std::ffi::CStr;

use crate::messages::{Action, Event, Request};
use crate::{channel, interrupt, job, libr, notices, output, platform, plots};

thread_local! {
    /// The part of the last answer that R hasn't read. R reads a line at a time, and a long line in pieces.
    static UNREAD: RefCell<(String, usize)> = const { RefCell::new((String::new(), 0)) };
    static BROWSED: Cell<bool> = const { Cell::new(false) };
}

/// Puts the next piece of input in the buffer, and returns its length. `is_code` marks the browser's prompt.
/// May jump.
pub fn answer(prompt: &CStr, is_code: bool, buffer: &mut [u8]) -> usize {
    BROWSED.set(BROWSED.get() || is_code);
    if UNREAD.with_borrow(|(text, read)| *read == text.len()) && !ask_owner(prompt, is_code) {
        if !is_code && !libr::is_page_prompt(prompt) {
            libr::raise(c"R asked for input, and no one is there to answer. The prompt was \"%s\"", prompt);
        }
        // An interrupt only returns to the browser's prompt, so the browser has to be left.
        let is_interrupted = !platform::is_forked() && job::answering().is_some_and(interrupt::was_asked);
        UNREAD.set((if is_interrupted { "Q\n" } else { "c\n" }.to_owned(), 0));
    }

    UNREAD.with_borrow_mut(|(text, read)| {
        let line = text[*read..].split_inclusive('\n').next().unwrap_or_default();
        let piece = &line.as_bytes()[..line.floor_char_boundary(buffer.len())];
        buffer[..piece.len()].copy_from_slice(piece);
        *read += piece.len();
        piece.len()
    })
}

/// An answer's spare lines are for its own request only.
pub fn forget_unread() {
    UNREAD.take();
    interrupt::set_at_prompt(false);
}

/// Whether the browser has been entered since this was last asked.
pub fn take_browsed() -> bool {
    BROWSED.take()
}

pub fn has_browsed() -> bool {
    BROWSED.get()
}

/// Returns whether there is an answer. May jump.
fn ask_owner(prompt: &CStr, is_code: bool) -> bool {
    let Some(id) = job::answering().filter(|_| !platform::is_forked()) else { return false };
    if is_code {
        if interrupt::was_asked(id) {
            return false;
        }
        // An error at the browser's prompt is not the request's.
        notices::forget_failure();
    }
    plots::hand_over_pages();
    interrupt::set_at_prompt(true);
    output::send(&Event::Prompt { text: prompt.to_string_lossy().into_owned(), is_code });
    loop {
        platform::wait_for_owner(channel::requests(), |run_callbacks| {
            libr::check_for_interrupt();
            run_callbacks();
        });
        if let Some(Request { id: answered, action: Action::Answer { text }, .. }) =
            channel::receive(channel::requests())
            && answered == id
        {
            interrupt::set_at_prompt(false);
            return text.map(|text| UNREAD.set((text + "\n", 0))).is_some();
        }
    }
}
