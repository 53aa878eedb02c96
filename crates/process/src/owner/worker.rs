//! A guarded child that speaks frames on pipes of its own, apart from its standard streams.
//!
//! The child finds requests on descriptor 3, writes its frames to 4, has its link on 5 and has the guard's
//! lifeline on 6. The link carries urgent messages, because the child reads requests only when it is free.

use std::io::{self, Read, Write};
use std::path::Path;

use mio::Registry;

use super::platform::{self, Link, Reader, Writer};
use super::{Guard, PIPES, when_ready};
use crate::frame::{self, Decoder};
use crate::protocol::Launch;

pub struct Worker {
    pub guard: Guard,
    requests: Writer,
    link: Link,
    frames: Reader,
    decoder: Decoder,
    may_have_frames: bool,
    /// What the child printed before it took over its own output, such as a loader's complaint.
    early_output: Option<Reader>,
}

impl Worker {
    /// With `share_terminal` the child has the owner's standard streams; otherwise it has no input.
    pub fn spawn(guard: &Path, launch: &Launch, share_terminal: bool, registry: &Registry) -> io::Result<Self> {
        let (early_output, [stdin, stdout, stderr]) = if share_terminal {
            (None, platform::standard_streams()?)
        } else {
            let (reader, end) = platform::from_child(registry, PIPES)?;
            (Some(reader), [platform::null()?, end.try_clone()?, end])
        };
        let (requests, requests_end) = platform::to_child(registry, PIPES)?;
        let (frames, frames_end) = platform::from_child(registry, PIPES)?;
        let (link, link_end) = platform::link(registry, PIPES)?;
        platform::widen(&requests_end);
        platform::widen(&frames_end);
        let ends = [stdin, stdout, stderr, requests_end, frames_end, link_end];
        let guard = Guard::spawn(guard, launch, &ends, registry)?;
        Ok(Self { guard, requests, link, frames, decoder: Decoder::default(), may_have_frames: true, early_output })
    }

    /// Returns how many bytes the pipe took.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(when_ready(self.requests.write(bytes))?.unwrap_or(0))
    }

    /// Sends a short message whole or, to a child that has stopped reading them, not at all.
    pub fn send_urgent(&mut self, kind: u8, payload: &[u8]) {
        let _ = self.link.write(&[&frame::header(kind, payload.len()), payload].concat());
    }

    /// Call when the poll has had events.
    pub fn note_ready(&mut self) {
        self.may_have_frames = true;
    }

    /// Reads once, as [`Decoder::read_from`] does. `None` means that there is nothing to read for now, or ever again.
    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        if !self.may_have_frames {
            return Ok(None);
        }
        let length = when_ready(self.decoder.read_from(&mut self.frames, buffer))?.flatten();
        // A short read has emptied a Unix pipe, which saves asking again.
        self.may_have_frames = length.is_some() && (self.decoder.was_full() || cfg!(windows));
        Ok(length)
    }

    pub fn early_output(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        if let Some(reader) = &mut self.early_output {
            let _ = reader.take(64 << 10).read_to_end(&mut bytes);
        }
        bytes
    }
}
