//! The one ordered stream to the owner: R's console text, what C code and children write to descriptors 1 and 2, and
//! the worker's events.

mod error_text;
mod frames;

use std::fs::File;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{io, mem};

pub use error_text::Announcement;
use error_text::{Destination, ErrorText};
use frames::Frames;

use crate::messages::{EvalMode, Event, Kind};
use crate::mode::{self, Mode};
use crate::platform::Capture;

/// The longest that text is buffered, in case more follows that can share its frame.
const TICK: Duration = Duration::from_millis(5);
/// The first writes of each tick are flushed at once, so that a crash loses no output unless it comes in a flood.
const UNBUFFERED_WRITES_PER_TICK: u32 = 16;

pub struct Output {
    stream: Mutex<Stream>,
    pub(super) capture: Capture,
    /// They are listed apart from the stream, which a fork can't lock.
    #[cfg(unix)]
    pub(super) descriptors: Vec<std::os::fd::RawFd>,
    /// Events from a thread that must not wait for the stream, which is locked for as long as the owner doesn't read.
    posted: Mutex<Vec<Event>>,
}

struct Stream {
    frames: Frames,
    error_text: ErrorText,
    /// Text goes to the descriptors that the worker started with, and not to the owner.
    is_direct: bool,
    /// R's own text then goes to the owner as well, for the transcript.
    copies_direct_text: bool,
    hides_errors: bool,
    has_ever_unwound: bool,
    is_printing_value: bool,
    writes_this_tick: u32,
    next_tick: Option<Instant>,
}

impl Output {
    pub fn new(pipe: File) -> io::Result<Self> {
        // A profile may prompt, or run a program that does.
        let is_direct = mode::current() != Mode::Headless;
        let capture = Capture::new()?;
        #[cfg(unix)]
        let descriptors = [capture.descriptors(), vec![std::os::fd::AsRawFd::as_raw_fd(&pipe)]].concat();
        let stream = Stream {
            frames: Frames::new(pipe),
            error_text: ErrorText::new(),
            is_direct,
            copies_direct_text: false,
            hides_errors: false,
            has_ever_unwound: false,
            is_printing_value: false,
            writes_this_tick: 0,
            next_tick: None,
        };
        capture.set_direct(is_direct);
        Ok(Self {
            stream: Mutex::new(stream),
            capture,
            #[cfg(unix)]
            descriptors,
            posted: Mutex::default(),
        })
    }

    /// For R's console text. `is_last_error` says that it equals R's own record of the last error. Returns false if
    /// the caller must write it to the descriptor.
    pub fn write(&self, to_stderr: bool, text: &[u8], is_last_error: bool) -> bool {
        let stream = &mut *self.drained();
        let kind = match (to_stderr, stream.is_printing_value) {
            (true, _) => Kind::Stderr,
            (false, true) => Kind::Value,
            (false, false) => Kind::Stdout,
        };
        if stream.is_direct {
            if stream.copies_direct_text {
                stream.frames.push(kind, text);
                self.flush_soon(stream);
            }
            return false;
        }
        if stream.hides_errors {
            stream.error_text.filter(kind, text, is_last_error, &mut stream.frames);
        } else {
            stream.frames.push(kind, text);
        }

        // A value's text comes in many small writes, and the end of the request is close behind.
        if kind != Kind::Value && stream.writes_this_tick < UNBUFFERED_WRITES_PER_TICK {
            stream.writes_this_tick += 1;
            stream.frames.flush();
        }
        self.flush_soon(stream);
        true
    }

    pub fn write_object(&self, kind: Kind, bytes: &[u8]) {
        self.lock().frames.push(kind, bytes);
    }

    pub fn begin_request(&self, eval_mode: EvalMode) {
        let stream = &mut *self.drained();
        self.set_direct(stream, eval_mode == EvalMode::Direct);
        stream.copies_direct_text = mode::current() == Mode::Console;
        stream.hides_errors = !eval_mode.is_as_typed();
        // The owner tells a client that a request was not run when R dies without having sent this event. So the event must be
        // in the pipe, where it survives a SIGKILL, before any of the request's code runs.
        stream.frames.push_event(&Event::Begun);
        stream.frames.flush();
    }

    pub fn begin_value(&self, is_last: bool) {
        // A value is a stream of its own, so what the descriptors hold can wait for its first text.
        let stream = &mut *self.lock();
        stream.error_text.release(&mut stream.frames);
        stream.is_printing_value = true;
        stream.frames.push_event(&Event::Printing { is_last });
    }

    pub fn end_expression(&self) {
        let stream = &mut *self.lock();
        stream.is_printing_value = false;
        stream.error_text.release(&mut stream.frames);
    }

    pub fn announce(&self, announcement: Announcement) {
        let stream = &mut *self.drained();
        if stream.hides_errors {
            stream.error_text.announce(announcement, &mut stream.frames);
        }
    }

    pub fn set_words_before_warnings(&self, words: Vec<u8>) {
        self.lock().error_text.set_words_before_warnings(words);
    }

    pub fn begin_unwinding(&self) {
        let mut stream = self.lock();
        stream.has_ever_unwound = true;
        stream.error_text.begin_unwinding();
    }

    /// At the first prompt, this says whether a profile failed.
    pub fn has_ever_unwound(&self) -> bool {
        self.lock().has_ever_unwound
    }

    /// Drops the text that R printed for the error that ended the request.
    pub fn drop_error_text(&self) {
        let stream = &mut *self.lock();
        stream.error_text.discard(&mut stream.frames);
    }

    /// Sends an event from the middle of an expression, which may be unwinding from an error.
    pub fn send_while_running(&self, event: &Event) {
        let stream = &mut *self.drained();
        stream.error_text.release_if_caught(&mut stream.frames);
        stream.frames.push_event(event);
        stream.frames.flush();
    }

    /// Sends an event once R has stopped, after all that was written before it.
    pub fn send(&self, event: &Event) {
        let stream = &mut *self.drained();
        stream.error_text.release(&mut stream.frames);
        if matches!(event, Event::Ready | Event::Woken { .. } | Event::Done { .. }) {
            // While R is idle the owner has the terminal, and a prompt on it.
            self.set_direct(stream, false);
            stream.hides_errors = false;
        }
        stream.frames.push_event(event);
        stream.frames.flush();
    }

    /// Has the event sent as soon as the stream is free, and never waits for that.
    pub fn post(&self, event: Event) {
        self.posted.lock().expect("a panic aborts").push(event);
        self.capture.wake();
    }

    /// For the moment before the process ends.
    pub fn flush(&self) {
        let stream = &mut *self.drained();
        stream.error_text.release(&mut stream.frames);
        stream.frames.flush();
    }

    /// Forwards the descriptors' text while R is busy, and sends what has waited for a tick. While there is nothing to
    /// send it sleeps without a limit, so an idle session uses no CPU.
    pub(super) fn pump(&self) {
        let mut next_tick: Option<Instant> = None;
        loop {
            let has_text = self.capture.wait(next_tick.map(|tick| tick.saturating_duration_since(Instant::now())));
            let stream = &mut *self.lock();
            if has_text {
                self.drain(stream);
            }
            let posted = mem::take(&mut *self.posted.lock().expect("a panic aborts"));
            posted.iter().for_each(|event| stream.frames.push_event(event));
            let is_due = stream.next_tick.is_some_and(|tick| tick <= Instant::now());
            if is_due {
                stream.error_text.release_if_overdue(Instant::now(), &mut stream.frames);
                stream.writes_this_tick = 0;
                stream.next_tick = stream.error_text.is_in_doubt().then(|| Instant::now() + TICK);
            }
            if (is_due || has_text || !posted.is_empty()) && !stream.frames.is_empty() {
                stream.frames.flush();
            }
            next_tick = stream.next_tick;
        }
    }

    fn set_direct(&self, stream: &mut Stream, is_direct: bool) {
        if mem::replace(&mut stream.is_direct, is_direct) != is_direct {
            self.capture.set_direct(is_direct);
        }
    }

    fn flush_soon(&self, stream: &mut Stream) {
        if stream.next_tick.is_none() {
            stream.next_tick = Some(Instant::now() + TICK);
            self.capture.wake();
        }
    }

    fn lock(&self) -> MutexGuard<'_, Stream> {
        self.stream.lock().expect("a panic aborts")
    }

    /// Locks, and takes in what has been written to the descriptors, which came before whatever the caller adds.
    fn drained(&self) -> MutexGuard<'_, Stream> {
        let mut stream = self.lock();
        self.drain(&mut stream);
        stream
    }

    fn drain(&self, stream: &mut Stream) {
        self.capture.drain(|kind, bytes| stream.error_text.pass(kind, bytes, &mut stream.frames));
    }
}
