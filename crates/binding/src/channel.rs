use arf_process::frame::BUFFER_LENGTH;
use arf_process::{memory, owner};
use mio::Poll;
use napi::bindgen_prelude::{BufferSlice, Function};
use napi::{Env, Error, Result};
use napi_derive::napi;

use crate::disposed;
use crate::watcher::Watcher;

#[napi]
pub const FRAME_BUFFER_LENGTH: u32 = BUFFER_LENGTH as u32;

/// Asks the kernel to back a large array with huge pages, which makes filling it faster. Call before filling it.
#[napi]
pub fn prefer_huge_pages(bytes: &[u8]) {
    memory::prefer_huge_pages(bytes.as_ptr(), bytes.len());
}

/// A channel of length-prefixed frames. Its far ends go to a new `WorkerGuard`, or through a `Link` to a copy.
#[napi]
pub struct Channel {
    open: Option<(Watcher, owner::Channel)>,
}

#[napi]
impl Channel {
    #[napi(constructor)]
    pub fn new(env: &Env, on_ready: Function<(), ()>) -> Result<Self> {
        let poll = Poll::new()?;
        let channel = owner::Channel::new(poll.registry())?;
        Ok(Self { open: Some((Watcher::new(env, poll, on_ready)?, channel)) })
    }

    /// Returns whether every process that had the far ends has closed them.
    #[napi]
    pub fn poll(&mut self) -> bool {
        let Some((watcher, channel)) = &mut self.open else { return true };
        channel.note_ready(watcher.ready().iter().any(|event| event.is_read_closed()));
        channel.has_ended()
    }

    /// Reads once into the buffer, which must be the same each time. Returns the length of the whole frames that it
    /// now starts with, or null if nothing is waiting.
    #[napi]
    pub fn read(&mut self, mut buffer: BufferSlice) -> Result<Option<u32>> {
        let buffer = buffer.get_mut(..BUFFER_LENGTH).ok_or_else(|| Error::from_reason("the buffer is too short"))?;
        Ok(self.channel()?.read(buffer)?.map(|length| length as u32))
    }

    /// Returns how many bytes the pipe took. `may_lend` lets the worker read them where they lie, so it must be trusted.
    #[napi]
    pub fn write(&mut self, bytes: &[u8], may_lend: bool) -> Result<u32> {
        Ok(self.channel()?.write(bytes, may_lend)? as u32)
    }

    #[napi]
    pub fn send_urgent(&mut self, message: String) -> Result<()> {
        self.channel().map(|channel| channel.link.send(message.as_bytes()))
    }

    /// Sends an urgent message with the far end of a new link, and returns that link.
    #[napi]
    pub fn send_link(&mut self, message: String) -> Result<Link> {
        #[cfg(windows)]
        return Err(Error::from_reason(format!("a pipe can't carry a link, as {message} needs")));
        #[cfg(unix)]
        {
            let mut link = owner::Link::new()?;
            self.channel()?.link.send_with(message.as_bytes(), &mut link)?;
            Ok(Link { open: Some(link) })
        }
    }

    #[napi]
    pub fn keep_process_alive(&self, keep: bool) {
        if let Some((watcher, _)) = &self.open {
            watcher.keep_process_alive(keep);
        }
    }

    #[napi]
    pub fn dispose(&mut self) {
        self.open = None;
    }

    pub(crate) fn channel(&mut self) -> Result<&mut owner::Channel> {
        self.open.as_mut().map(|(_, channel)| channel).ok_or_else(disposed)
    }
}

/// The way to a sleeping copy of a worker, which ends when this is disposed of.
#[napi]
pub struct Link {
    open: Option<owner::Link>,
}

#[napi]
impl Link {
    /// Sends a message with the far ends of the channel. It throws if the copy is gone.
    #[napi]
    pub fn send_channel(&mut self, message: String, channel: &mut Channel) -> Result<()> {
        let (_link, _channel) = (self.open.as_mut().ok_or_else(disposed)?, channel.channel()?);
        #[cfg(windows)]
        return Err(Error::from_reason(format!("a pipe can't carry a channel, as {message} needs")));
        #[cfg(unix)]
        Ok(_link.send_with(message.as_bytes(), &mut _channel.link)?)
    }

    #[napi]
    pub fn is_open(&mut self) -> bool {
        self.open.as_mut().is_some_and(owner::Link::is_open)
    }

    #[napi]
    pub fn dispose(&mut self) {
        self.open = None;
    }
}
