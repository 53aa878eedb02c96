//! What R is told when running code asks for input.

use std::cell::{Cell, RefCell};
use std::ffi::CStr;

use crate::connection::Announcement;
use crate::libr::helpers;
use crate::messages::{Event, Message, Outcome};
use crate::{connection, libr, notices, platform, plots, prompt_query, transfer};

/// The id that stands for R's start-up, whose profiles can prompt before there is a request.
pub const STARTUP: u64 = 0;

thread_local! {
    /// The request whose prompts the owner answers, if there is one.
    static ANSWERED: Cell<Option<u64>> = const { Cell::new(None) };
    /// The last answer, and how much of it R has read. R reads a line at a time, and a long line in pieces.
    static UNREAD: RefCell<(String, usize)> = const { RefCell::new((String::new(), 0)) };
    static HAS_BROWSED: Cell<bool> = const { Cell::new(false) };
    /// The browser is running a client's code.
    static IS_RUNNING_CLIENT_CODE: Cell<bool> = const { Cell::new(false) };
    /// The rest of a client's code in the browser, while one of its lines is asking the person for input.
    static SUSPENDED_CODE: RefCell<Option<(String, usize)>> = const { RefCell::new(None) };
    static HAS_FAILED: Cell<bool> = const { Cell::new(false) };
}

/// From here until [`stop_asking`], prompts go to the owner under this request's id.
pub fn start_asking(id: u64) {
    ANSWERED.set(Some(id));
}

/// Any unread lines of the last answer are dropped too, so that they can't answer a later request's prompt.
pub fn stop_asking() {
    ANSWERED.take();
    let (text, read) = SUSPENDED_CODE.take().unwrap_or(UNREAD.take());
    if IS_RUNNING_CLIENT_CODE.get() && !text[read..].trim().is_empty() {
        helpers::call(c"message", &["The debugger has closed, so the rest of the code did not run.".into()]);
    }
    HAS_FAILED.take();
    prompt_query::forget();
    end_client_code();
    connection::current().interrupts.set_in_callbacks(false);
}

/// Puts the next piece of input in the buffer, and returns its length. `is_code` marks the browser's prompt.
/// May jump.
pub fn answer(prompt: &CStr, is_code: bool, buffer: &mut [u8]) -> usize {
    // R leaves the browser's prompt out while `options(echo)` is off, as it is in a script. See `R_PromptString()` in
    // R's `src/main/main.c`.
    let prompt = if is_code && prompt.is_empty() { c"Browse[1]> " } else { prompt };
    HAS_BROWSED.set(HAS_BROWSED.get() || is_code);
    if is_code && let Some(rest) = SUSPENDED_CODE.take() {
        UNREAD.set(rest);
    } else if !is_code && IS_RUNNING_CLIENT_CODE.get() && SUSPENDED_CODE.with_borrow(Option::is_none) {
        SUSPENDED_CODE.set(Some(UNREAD.take()));
    }
    if is_browser_prompt(prompt, is_code) {
        skip_spare_lines();
    }
    if UNREAD.with_borrow(|(text, read)| *read == text.len()) && !ask_owner(prompt, is_code) {
        if !is_code && !libr::is_page_prompt(prompt) {
            libr::raise(c"R asked for input, and no one is there to answer. The prompt was \"%s\"", prompt);
        }
        // An interrupt only returns to the browser's prompt, so the browser has to be left.
        let is_interrupted = answered().is_some_and(|id| connection::current().interrupts.was_asked(id));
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

/// R is unwinding from an error or an interrupt. The browser keeps its errors from every handler, so this call is the
/// only sign of such an error. See `do_browser()` in R's `src/main/main.c`.
pub fn note_failure() {
    HAS_FAILED.set(true);
}

/// R never translates the browser's prompt. Any other prompt for code asks for the rest of an unfinished line. See
/// `R_PromptString()` in R's `src/main/main.c`.
pub fn is_browser_prompt(prompt: &CStr, is_code: bool) -> bool {
    is_code && prompt.to_bytes().starts_with(b"Browse[")
}

/// To the browser a blank line means a step, which a gap in some code doesn't. And code stops at its first error. See
/// `Rf_ReplIteration()` in R's `src/main/main.c`.
fn skip_spare_lines() {
    let has_failed = HAS_FAILED.get();
    UNREAD.with_borrow_mut(|(text, read)| {
        *read = text.len() - if has_failed { 0 } else { text[*read..].trim_start_matches('\n').len() };
    });
}

fn begin_client_code(code: String, wants_plots: bool) {
    // The browser would take a blank first line for a step too.
    UNREAD.set((format!("{}\n", if code.trim().is_empty() { "base::invisible()" } else { code.trim_start() }), 0));
    IS_RUNNING_CLIENT_CODE.set(true);
    HAS_FAILED.take();
    plots::set_wanted(wants_plots);
    helpers::call(c"begin_watched_request", &[]);
}

fn end_client_code() {
    if IS_RUNNING_CLIENT_CODE.take() {
        plots::set_wanted(false);
        helpers::call(c"end_watched_request", &[]);
    }
}

/// Whether the browser has been entered since this was last asked.
pub fn take_has_browsed() -> bool {
    HAS_BROWSED.take()
}

pub fn has_browsed() -> bool {
    HAS_BROWSED.get()
}

/// A fork must not use the channel, so no one answers there.
fn answered() -> Option<u64> {
    ANSWERED.get().filter(|_| !platform::is_forked())
}

/// Returns whether there is an answer. May jump.
fn ask_owner(prompt: &CStr, is_code: bool) -> bool {
    let Some(id) = answered() else { return false };
    let connection = connection::current();
    let has_failed = is_code && HAS_FAILED.take();
    let outcome = match notices::failure() {
        _ if !has_failed => Outcome::Success,
        Some(Announcement::Interrupt) => Outcome::Interrupted,
        _ => Outcome::Error,
    };
    if is_code {
        if connection.interrupts.was_asked(id) {
            return false;
        }
        // An error at the browser's prompt is not the request's.
        notices::forget_failure();
    }
    if !prompt_query::finish_probe() {
        plots::send_pages();
        if is_code {
            end_client_code();
        }
        if outcome == Outcome::Error {
            transfer::send_result(c"report_at_prompt", &[]);
        }
        connection.interrupts.set_in_callbacks(true);
        connection.output.send(&Event::Prompt { text: prompt.to_string_lossy().into_owned(), is_code, outcome });
    }
    loop {
        platform::wait_for_owner(
            connection.requests.pipe(),
            || None,
            |run_callbacks| {
                libr::check_for_interrupt();
                run_callbacks();
            },
        );
        match connection.requests.receive() {
            Some(Message::Answer { id: answered, text }) if answered == id => {
                // A client's code in the browser is interrupted as a callback is, which leaves the browser open.
                connection.interrupts.set_in_callbacks(IS_RUNNING_CLIENT_CODE.get());
                return text.map(|text| UNREAD.set((text + "\n", 0))).is_some();
            }
            Some(Message::RunInBrowser { id: answered, text, wants_plots }) if answered == id => {
                begin_client_code(text, wants_plots);
                return true;
            }
            Some(Message::PromptQuery { id, helper }) => {
                if let Some(probe) = prompt_query::begin(id, helper, is_browser_prompt(prompt, is_code), is_code) {
                    UNREAD.set((probe.to_owned(), 0));
                    return true;
                }
            }
            _ => {}
        }
    }
}
