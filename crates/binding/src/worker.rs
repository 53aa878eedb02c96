use arf_process::owner;
use mio::Poll;
use napi::bindgen_prelude::{Buffer, Function};
use napi::{Env, Result};
use napi_derive::napi;

use crate::disposed;
use crate::guard::{self, GuardEvent, LaunchOptions};
use crate::watcher::Watcher;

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
        self.open.as_mut().map_or(Vec::new(), |(watcher, worker)| guard::events(&mut worker.guard, watcher.ready()))
    }

    /// Reads once, and returns kinds and payloads, or null if nothing is waiting.
    #[napi]
    pub fn read(&mut self) -> Result<Option<Vec<(u8, Buffer)>>> {
        let frames = self.worker()?.read()?;
        Ok(frames.map(|frames| frames.into_iter().map(|frame| (frame.kind, frame.payload.into())).collect()))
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
