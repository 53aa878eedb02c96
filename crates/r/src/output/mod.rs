//! The one ordered stream to the owner: R's console text, what C code and children write to descriptors 1 and 2, and
//! the worker's events.

mod error_text;
mod frames;

use std::fs::File;
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};
use std::{io, mem};

pub use error_text::Announcement;
use error_text::{Destination, ErrorText};
use frames::Frames;

use crate::messages::{Event, Kind, Options};
use crate::mode::{self, Mode};
use crate::platform::{self, Capture};

/// The longest that text waits for more to join it.
const TICK: Duration = Duration::from_millis(5);
/// So many writes a tick go out at once, so that a sudden death loses nothing unless it comes in a flood.
const PROMPT_WRITES: u32 = 16;

struct Output {
    frames: Frames,
    error_text: ErrorText,
    direct: bool,
    hide_errors: bool,
    has_ever_unwound: bool,
    printing_value: bool,
    writes_this_tick: u32,
    next_tick: Option<Instant>,
    caught_up_at: Instant,
    quickest_look: Option<Duration>,
}

static OUTPUT: OnceLock<(Mutex<Output>, Capture)> = OnceLock::new();

pub fn start(pipe: File) -> io::Result<()> {
    // A profile may prompt, or run a program that does.
    let direct = mode::current() != Mode::Headless;
    let output = Output {
        frames: Frames::new(pipe),
        error_text: ErrorText::new(),
        direct,
        hide_errors: false,
        has_ever_unwound: false,
        printing_value: false,
        writes_this_tick: 0,
        next_tick: None,
        caught_up_at: Instant::now(),
        quickest_look: None,
    };
    let capture = Capture::new()?;
    capture.set_direct(direct);
    OUTPUT.get_or_init(|| (Mutex::new(output), capture));
    platform::spawn_thread(pump)
}

/// `is_last_error` says that the text equals R's own record of the last error. Returns false if the text is
/// not for the owner, and the caller must write it to the descriptor.
pub fn console(to_stderr: bool, text: &[u8], is_last_error: bool) -> bool {
    let output = &mut *caught_up();
    let kind = match (to_stderr, output.printing_value) {
        (true, _) => Kind::Stderr,
        (false, true) => Kind::Value,
        (false, false) => Kind::Stdout,
    };
    if output.direct {
        return false;
    }
    if output.hide_errors {
        output.error_text.filter(kind, text, is_last_error, &mut output.frames);
    } else {
        output.frames.push(kind, text);
    }

    // A value's text comes in many small writes, and the end of the request is close behind.
    if kind != Kind::Value && output.writes_this_tick < PROMPT_WRITES {
        output.writes_this_tick += 1;
        output.frames.flush();
    }
    flush_soon(output);
    true
}

fn set_direct(output: &mut Output, direct: bool) {
    if mem::replace(&mut output.direct, direct) != direct {
        capture().set_direct(direct);
    }
}

fn flush_soon(output: &mut Output) {
    if output.next_tick.is_none() {
        output.next_tick = Some(Instant::now() + TICK);
        capture().wake();
    }
}

pub fn begin_request(options: Options) {
    let mut output = caught_up();
    set_direct(&mut output, options.direct);
    output.hide_errors = !options.as_typed;
    output.frames.push_event(&Event::Begun);
    flush_soon(&mut output);
}

pub fn begin_value(last: bool) {
    // A value is a stream of its own, so what the descriptors hold can wait for its first text.
    let output = &mut *lock();
    output.error_text.release(&mut output.frames);
    output.printing_value = true;
    output.frames.push_event(&Event::Printing { last });
}

pub fn announce(announcement: Announcement) {
    let output = &mut *caught_up();
    if output.hide_errors {
        output.error_text.announce(announcement, &mut output.frames);
    }
}

pub fn set_words_before_warnings(words: Vec<u8>) {
    lock().error_text.set_words_before_warnings(words);
}

pub fn begin_unwinding() {
    let mut output = lock();
    output.has_ever_unwound = true;
    output.error_text.begin_unwinding();
}

pub fn end_expression() {
    let output = &mut *lock();
    output.printing_value = false;
    output.error_text.release(&mut output.frames);
}

/// Drops the text that R printed for the error that ended the request.
pub fn drop_error_text() {
    let output = &mut *lock();
    output.error_text.discard(&mut output.frames);
}

/// At the first prompt, this says whether a profile failed.
pub fn has_ever_unwound() -> bool {
    lock().has_ever_unwound
}

/// Adds an event to the stream, to go out with whatever is sent next.
pub fn mark(event: &Event) {
    let output = &mut *caught_up();
    output.error_text.release_if_caught(&mut output.frames);
    output.frames.push_event(event);
}

/// Sends an event from the middle of an expression, which may be unwinding from an error.
pub fn send_while_running(event: &Event) {
    mark(event);
    lock().frames.flush();
}

pub fn data(kind: Kind, bytes: &[u8]) {
    lock().frames.push(kind, bytes);
}

/// Sends the event now, after all that was written before it.
pub fn send(event: &Event) {
    let mut output = settled();
    if matches!(event, Event::Ready | Event::Done { .. }) {
        // While R is idle the owner has the terminal, and a prompt on it.
        set_direct(&mut output, false);
        output.hide_errors = false;
    }
    output.frames.push_event(event);
    output.frames.flush();
}

/// For the moment before the process ends.
pub fn flush() {
    settled().frames.flush();
}

fn shared() -> &'static (Mutex<Output>, Capture) {
    OUTPUT.get().expect("output is started before R is")
}

fn capture() -> &'static Capture {
    &shared().1
}

fn lock() -> MutexGuard<'static, Output> {
    shared().0.lock().expect("a panic aborts")
}

/// Locks, and takes in what has been written to the descriptors, which came before whatever the caller adds.
fn caught_up() -> MutexGuard<'static, Output> {
    let mut guard = lock();
    let output = &mut *guard;
    // Looking is a system call, and `cat()` writes each word apart. But writing to a pipe takes longer than looking
    // at one, so in a gap shorter than the quickest look, nothing can have been written that must come first.
    let start = Instant::now();
    if output.quickest_look.is_some_and(|quickest| start - output.caught_up_at < quickest / 2) {
        output.caught_up_at = start;
        return guard;
    }
    drain(output);
    output.caught_up_at = Instant::now();
    let look = output.caught_up_at - start;
    output.quickest_look = Some(output.quickest_look.map_or(look, |quickest| quickest.min(look)));
    guard
}

fn drain(output: &mut Output) {
    capture().drain(|kind, bytes| output.error_text.pass(kind, bytes, &mut output.frames));
}

fn settled() -> MutexGuard<'static, Output> {
    let mut guard = caught_up();
    let output = &mut *guard;
    output.error_text.release(&mut output.frames);
    guard
}

/// Forwards the descriptors' text while R is busy, and sends what has waited for a tick. Idle, it sleeps for good.
fn pump() {
    let mut next_tick: Option<Instant> = None;
    loop {
        let written = capture().wait(next_tick.map(|tick| tick.saturating_duration_since(Instant::now())));
        let output = &mut *lock();
        if written {
            drain(output);
        }
        let due = output.next_tick.is_some_and(|tick| tick <= Instant::now());
        if due {
            output.error_text.release_if_overdue(Instant::now(), &mut output.frames);
            output.writes_this_tick = 0;
            output.next_tick = output.error_text.is_in_doubt().then(|| Instant::now() + TICK);
        }
        if (due || written) && !output.frames.is_empty() {
            output.frames.flush();
        }
        next_tick = output.next_tick;
    }
}
