//! Keeps the text that R prints for a fatal error out of the output, since the reply reports the error itself.
//!
//! R prints before anyone can know that the request has failed. So the text is held back, and is dropped if R then
//! unwinds to top level, or let through if R carries on.

use std::mem;
use std::time::{Duration, Instant};

use crate::messages::Kind;

/// How long text that may be `try()`'s is held. `try()` prints exactly what R prints for an error that skipped the
/// worker's handler, and only the unwinding that follows such an error tells them apart. See `try()` in R's
/// `src/library/base/R/New-Internal.R`.
const LONGEST_DOUBT: Duration = Duration::from_millis(100);
/// How much output may queue behind text that is in doubt.
const MOST_DELAYED: usize = 64 << 10;

/// What the worker's global handler saw coming.
#[derive(Clone, Copy, PartialEq)]
pub enum Announcement {
    Error,
    /// rlang prints its errors itself, and to stdout.
    RlangError,
    Interrupt,
}

/// Where the text that isn't dropped goes.
pub trait Destination {
    fn push(&mut self, kind: Kind, text: &[u8]);
}

pub struct ErrorText {
    /// What R prints after an error's text if warnings were waiting, in the language that it is using. See
    /// `verrorcall_dflt()` in R's `src/main/errors.c`.
    words_before_warnings: Vec<u8>,
    state: State,
}

#[derive(Default)]
struct State {
    expected: Option<Announcement>,
    held: Vec<(Kind, Vec<u8>)>,
    /// Whether R's last write was the error's text, so that the words before the warnings may follow.
    has_just_held: bool,
    /// Whether R has begun to unwind since the text was held.
    is_unwinding: bool,
    /// When unannounced text was held. Later output queues behind it, to keep the order in case it is let through.
    in_doubt_since: Option<Instant>,
    delayed: Vec<(Kind, Vec<u8>)>,
    delayed_bytes: usize,
}

impl ErrorText {
    pub fn new() -> Self {
        Self { words_before_warnings: b"In addition: ".to_vec(), state: State::default() }
    }

    pub fn set_words_before_warnings(&mut self, words: Vec<u8>) {
        self.words_before_warnings = words;
    }

    pub fn announce(&mut self, announcement: Announcement, to: &mut impl Destination) {
        self.release(to);
        self.state.expected = Some(announcement);
    }

    /// R has printed all that it will about the error. What comes next is from `on.exit()` and the like.
    pub fn begin_unwinding(&mut self) {
        let state = &mut self.state;
        (state.expected, state.has_just_held, state.is_unwinding) = (None, false, true);
    }

    /// For R's console text. `is_last_error` says that it equals R's own record of the last error.
    pub fn filter(&mut self, kind: Kind, text: &[u8], is_last_error: bool, to: &mut impl Destination) {
        let state = &mut self.state;
        let continues =
            mem::take(&mut state.has_just_held) && kind == Kind::Stderr && text == self.words_before_warnings;
        let is_announced = match state.expected {
            Some(Announcement::Error) => is_last_error,
            Some(Announcement::RlangError) => true,
            Some(Announcement::Interrupt) => kind == Kind::Stderr && text == b"\n",
            None => false,
        };
        if is_announced {
            state.expected = None;
        } else if is_last_error && !self.holds_fatal_error() {
            self.release(to);
            self.state.in_doubt_since = Some(Instant::now());
        } else if !continues {
            return self.pass(kind, text, to);
        }
        self.state.held.push((kind, text.to_vec()));
        self.state.has_just_held = !continues;
    }

    /// For text that can't be an error's.
    pub fn pass(&mut self, kind: Kind, text: &[u8], to: &mut impl Destination) {
        if !self.is_in_doubt() {
            return to.push(kind, text);
        }
        self.state.delayed.push((kind, text.to_vec()));
        self.state.delayed_bytes += text.len();
        if self.state.delayed_bytes > MOST_DELAYED {
            self.release(to);
        }
    }

    pub fn is_in_doubt(&self) -> bool {
        self.state.in_doubt_since.is_some()
    }

    pub fn release_if_overdue(&mut self, now: Instant, to: &mut impl Destination) {
        if self.state.in_doubt_since.is_some_and(|since| now - since >= LONGEST_DOUBT) {
            self.release(to);
        }
    }

    /// R is doing something other than report an error, so text that it printed without unwinding was `try()`'s.
    pub fn release_if_caught(&mut self, to: &mut impl Destination) {
        if self.is_in_doubt() && !self.state.is_unwinding {
            self.release(to);
        }
    }

    /// R carried on, so the text was ordinary output.
    pub fn release(&mut self, to: &mut impl Destination) {
        let State { held, delayed, .. } = mem::take(&mut self.state);
        for (kind, text) in held.into_iter().chain(delayed) {
            to.push(kind, &text);
        }
    }

    /// The request failed with an error.
    pub fn discard(&mut self, to: &mut impl Destination) {
        self.state.held.clear();
        self.release(to);
    }

    /// While an error unwinds, a `try()` in some `on.exit()` can't be taken for it.
    fn holds_fatal_error(&self) -> bool {
        self.state.is_unwinding || !self.state.held.is_empty() && !self.is_in_doubt()
    }
}

#[cfg(test)]
mod tests;
