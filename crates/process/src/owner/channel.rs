//! A worker's channel: frames on pipes of its own, apart from its standard streams.
//!
//! The worker finds requests on descriptor 3, writes its frames to 4, has its link on 5 and the guard's lifeline on 6.
//! The link carries urgent messages, because the worker reads requests only when it is free.

use std::io::{self, Read, Write};
use std::path::Path;

use mio::Registry;

use super::platform::{self, ChildEnd, Reader, Writer};
use super::{Guard, PIPES, when_ready};
use crate::frame::{self, Decoder};
use crate::protocol::Launch;

pub struct Channel {
    pub link: Link,
    requests: Writer,
    frames: Reader,
    decoder: Decoder,
    may_have_frames: bool,
    has_ended: bool,
}

/// The owner's end of a link. It is all that a sleeping copy of a worker has.
pub struct Link {
    end: platform::Link,
    /// The other process's descriptors, until they have been handed over.
    far_ends: Vec<ChildEnd>,
}

impl Link {
    #[cfg(unix)]
    pub fn new() -> io::Result<Self> {
        platform::socket_pair().map(|(end, far_end)| Self { end, far_ends: vec![far_end] })
    }

    /// Sends a short message whole or, to a process that has stopped reading them, not at all.
    pub fn send(&mut self, payload: &[u8]) {
        let _ = self.end.write(&message(payload));
    }

    /// Sends a message together with the far ends of another link or channel, for a copy of the receiver to use.
    #[cfg(unix)]
    pub fn send_with(&mut self, payload: &[u8], other: &mut Link) -> io::Result<()> {
        platform::send_descriptors(&self.end, &message(payload), &std::mem::take(&mut other.far_ends))
    }

    /// Whether the other process still has its end.
    pub fn is_open(&mut self) -> bool {
        when_ready(self.end.read(&mut [0; 64])).is_ok_and(|count| count != Some(0))
    }
}

impl Channel {
    pub fn new(registry: &Registry) -> io::Result<Self> {
        let (requests, requests_end) = platform::to_child(registry, PIPES)?;
        let (frames, frames_end) = platform::from_child(registry, PIPES)?;
        let (end, link_end) = platform::link(registry, PIPES)?;
        platform::widen(&requests_end);
        platform::widen(&frames_end);
        let link = Link { end, far_ends: vec![requests_end, frames_end, link_end] };
        Ok(Self { link, requests, frames, decoder: Decoder::default(), may_have_frames: true, has_ended: false })
    }

    /// Returns how many bytes the pipe took. With `may_lend`, the slice must stay as it is until all of it has been taken.
    pub fn write(&mut self, bytes: &[u8], may_lend: bool) -> io::Result<usize> {
        let taken = if may_lend { platform::lend(&mut self.requests, bytes) } else { self.requests.write(bytes) };
        Ok(when_ready(taken)?.unwrap_or(0))
    }

    /// Call when the poll has had events. `is_closed` says that no process can write frames any more.
    pub fn note_ready(&mut self, is_closed: bool) {
        self.may_have_frames = true;
        self.has_ended |= is_closed;
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Reads once, as [`Decoder::read_from`] does. `None` means that there is nothing to read for now, or ever again.
    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        if !self.may_have_frames {
            return Ok(None);
        }
        let length = when_ready(self.decoder.read_from(&mut self.frames, buffer))?.flatten();
        // On Unix a read that doesn't fill the buffer has emptied the pipe, so no further call is needed to learn that.
        self.may_have_frames = length.is_some() && (self.decoder.was_full() || cfg!(windows));
        Ok(length)
    }
}

/// The guard of a worker, and of any copies that are made of that worker.
pub struct WorkerGuard {
    pub guard: Guard,
    /// What the worker printed before it took over its own output, such as a loader's complaint.
    early_output: Option<Reader>,
}

impl WorkerGuard {
    /// A worker that leads no group has the owner's standard streams. Any other has no input.
    pub fn spawn(program: &Path, launch: &Launch, channel: &mut Channel, registry: &Registry) -> io::Result<Self> {
        let (early_output, streams) = if launch.own_group {
            let (reader, end) = platform::from_child(registry, PIPES)?;
            (Some(reader), [platform::null()?, end.try_clone()?, end])
        } else {
            (None, platform::standard_streams()?)
        };
        let ends: Vec<_> = streams.into_iter().chain(channel.link.far_ends.drain(..)).collect();
        Ok(Self { guard: Guard::spawn(program, launch, &ends, registry)?, early_output })
    }

    pub fn early_output(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        if let Some(reader) = &mut self.early_output {
            let _ = reader.take(64 << 10).read_to_end(&mut bytes);
        }
        bytes
    }
}

fn message(payload: &[u8]) -> Vec<u8> {
    [&frame::header(0, payload.len()), payload].concat()
}
