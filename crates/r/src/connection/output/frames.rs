//! Frames waiting to be sent. Consecutive text of one kind shares a frame.

use std::fs::File;
use std::io::Write;

use arf_process::frame::{self, HEADER_LENGTH};

use super::error_text::Destination;
use crate::messages::{Event, Kind};

/// A pipe's usual capacity. Sending more at once gains nothing.
const BATCH: usize = 64 << 10;

pub struct Frames {
    pipe: File,
    unsent: Vec<u8>,
    /// The kind and offset of the last frame, while it may grow.
    open: Option<(Kind, usize)>,
}

impl Frames {
    pub fn new(pipe: File) -> Self {
        Self { pipe, unsent: Vec::new(), open: None }
    }

    pub fn is_empty(&self) -> bool {
        self.unsent.is_empty()
    }

    pub fn push_event(&mut self, event: &Event) {
        self.append(Kind::Message, &serde_json::to_vec(event).expect("an event is plain data"));
        self.open = None;
    }

    /// Blocks while the owner isn't reading, which is what holds R back.
    pub fn flush(&mut self) {
        // A failed write means that the owner is gone. The readers of the other pipes notice that, and end the process.
        let _ = self.pipe.write_all(&self.unsent);
        self.unsent.clear();
        self.open = None;
    }

    fn send_uncopied(&mut self, kind: Kind, bytes: &[u8]) {
        self.unsent.extend(frame::header(kind as u8, bytes.len()));
        self.flush();
        let _ = self.pipe.write_all(bytes);
    }

    fn append(&mut self, kind: Kind, bytes: &[u8]) {
        let start = match self.open {
            Some((open, start)) if open == kind => start,
            _ => {
                self.unsent.extend([0; HEADER_LENGTH]);
                self.unsent.len() - HEADER_LENGTH
            }
        };
        self.open = Some((kind, start));
        self.unsent.extend_from_slice(bytes);
        let header = frame::header(kind as u8, self.unsent.len() - start - HEADER_LENGTH);
        self.unsent[start..][..HEADER_LENGTH].copy_from_slice(&header);
    }
}

impl Destination for Frames {
    fn push(&mut self, kind: Kind, bytes: &[u8]) {
        for piece in bytes.chunks(BATCH) {
            if piece.len() >= BATCH / 2 {
                self.send_uncopied(kind, piece);
                continue;
            }
            self.append(kind, piece);
            if self.unsent.len() >= BATCH {
                self.flush();
            }
        }
    }
}
