use arf_process::frame::BUFFER_LENGTH;
use arf_process::protocol::Order;
use arf_process::{memory, owner};
use mio::Poll;
use napi::bindgen_prelude::{Buffer, BufferSlice, Function};
use napi::{Env, Error, Result};
use napi_derive::napi;

use crate::disposed;
use crate::guard::{self, GuardEvent, LaunchOptions};
use crate::watcher::Watcher;

#[napi]
pub const FRAME_BUFFER_LENGTH: u32 = BUFFER_LENGTH as u32;

/// For a large array that is about to be filled.
#[napi]
pub fn prefer_huge_pages(bytes: &[u8]) {
    memory::prefer_huge_pages(bytes.as_ptr(), bytes.len());
}

/// A guarded child with a channel of length-prefixed frames.
#[napi]
pub struct Worker {
    open: Option<(Watcher, owner::Worker)>,
}

#[napi]
impl Worker {
    #[napi(constructor)]
    pub fn new(env: &Env, options: LaunchOptions, share_terminal: bool, on_ready: Function<(), ()>) -> Result<Self> {
        let poll = Poll::new()?;
        let worker =
            owner::Worker::spawn(options.guard.as_ref(), &options.launch(true), share_terminal, poll.registry())?;
        Ok(Self { open: Some((Watcher::new(env, poll, on_ready)?, worker)) })
    }

    #[napi]
    pub fn poll(&mut self) -> Vec<GuardEvent> {
        let Some((watcher, worker)) = &mut self.open else { return Vec::new() };
        worker.note_ready();
        guard::events(&mut worker.guard, watcher.ready())
    }

    /// Reads once into the buffer, which must be the same each time. Returns the length of the whole frames that it
    /// now starts with, or null if nothing is waiting.
    #[napi]
    pub fn read(&mut self, mut buffer: BufferSlice) -> Result<Option<u32>> {
        let buffer = buffer.get_mut(..BUFFER_LENGTH).ok_or_else(|| Error::from_reason("the buffer is too short"))?;
        Ok(self.worker()?.read(buffer)?.map(|length| length as u32))
    }

    /// Returns how many bytes the pipe took.
    #[napi]
    pub fn write(&mut self, bytes: &[u8]) -> Result<u32> {
        Ok(self.worker()?.write(bytes)? as u32)
    }

    #[napi]
    pub fn send_urgent(&mut self, kind: u8, payload: String) -> Result<()> {
        self.worker().map(|worker| worker.send_urgent(kind, payload.as_bytes()))
    }

    /// Has the guard remove the folder at the end, even if the owner is gone by then.
    #[napi]
    pub fn remove_at_end(&mut self, folder: String) -> Result<()> {
        self.worker().map(|worker| worker.guard.order(&Order::RemoveAtEnd(folder)))
    }

    #[napi]
    pub fn early_output(&mut self) -> Result<Buffer> {
        Ok(self.worker()?.early_output().into())
    }

    #[napi]
    pub fn close(&mut self) -> Result<()> {
        self.worker().map(|worker| worker.guard.close())
    }

    #[napi]
    pub fn kill_guard(&mut self) -> Result<()> {
        self.worker().map(|worker| worker.guard.kill())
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

    fn worker(&mut self) -> Result<&mut owner::Worker> {
        self.open.as_mut().map(|(_, worker)| worker).ok_or_else(disposed)
    }
}
