//! Keeps the text that R prints for a fatal error out of the output, since the reply reports the error itself.
//!
//! R prints before anyone can know that the request has failed. So the text is held back, and is dropped if R then
//! lands at top level, or let through if R carries on.

use std::mem;
use std::time::{Duration, Instant};

use super::frames::Frames;
use crate::messages::Kind;

/// `try()` prints exactly what an error that skipped the handler prints. Only the jump that follows tells them apart.
const DOUBT: Duration = Duration::from_millis(100);
const MOST_DELAYED: usize = 64 << 10;

/// What the worker's global handler saw coming.
#[derive(Clone, Copy, PartialEq)]
pub enum Announcement {
    Error,
    /// rlang prints its errors itself, and to stdout.
    RlangError,
    Interrupt,
}

#[derive(Default)]
pub struct ErrorText {
    expected: Option<Announcement>,
    held: Vec<(Kind, Vec<u8>)>,
    /// The last write was held, and "In addition: " may follow it.
    just_held: bool,
    /// When unannounced text was held. Later output queues behind it, to keep the order in case it is let through.
    in_doubt_since: Option<Instant>,
    delayed: Vec<(Kind, Vec<u8>)>,
    delayed_bytes: usize,
}

impl ErrorText {
    pub fn announce(&mut self, announcement: Announcement, frames: &mut Frames) {
        self.release(frames);
        self.expected = Some(announcement);
    }

    /// For R's console text. `is_last_error` says that it equals R's own record of the last error.
    pub fn filter(&mut self, kind: Kind, text: &[u8], is_last_error: bool, frames: &mut Frames) {
        let continues = mem::take(&mut self.just_held) && kind == Kind::Stderr && text.ends_with(b": ");
        let announced = match self.expected {
            Some(Announcement::Error) => is_last_error,
            Some(Announcement::RlangError) => true,
            Some(Announcement::Interrupt) => kind == Kind::Stderr && text == b"\n",
            None => false,
        };
        if announced {
            self.expected = None;
        } else if is_last_error && self.is_free() {
            self.release(frames);
            self.in_doubt_since = Some(Instant::now());
        } else if !continues {
            return self.pass(kind, text, frames);
        }
        self.held.push((kind, text.to_vec()));
        self.just_held = !continues;
    }

    /// For text that can't be an error's.
    pub fn pass(&mut self, kind: Kind, text: &[u8], frames: &mut Frames) {
        if self.in_doubt_since.is_none() {
            return frames.push(kind, text);
        }
        self.delayed.push((kind, text.to_vec()));
        self.delayed_bytes += text.len();
        if self.delayed_bytes > MOST_DELAYED {
            self.release(frames);
        }
    }

    pub fn is_in_doubt(&self) -> bool {
        self.in_doubt_since.is_some()
    }

    pub fn release_if_overdue(&mut self, frames: &mut Frames) {
        if self.in_doubt_since.is_some_and(|since| since.elapsed() >= DOUBT) {
            self.release(frames);
        }
    }

    /// R carried on, so the text was ordinary output.
    pub fn release(&mut self, frames: &mut Frames) {
        let Self { held, delayed, .. } = mem::take(self);
        for (kind, text) in held.into_iter().chain(delayed) {
            frames.push(kind, &text);
        }
    }

    /// The request failed.
    pub fn discard(&mut self, frames: &mut Frames) {
        self.held.clear();
        self.release(frames);
    }

    /// While an announced error unwinds, a `try()` in some `on.exit()` is not a candidate.
    fn is_free(&self) -> bool {
        self.held.is_empty() || self.is_in_doubt()
    }
}
