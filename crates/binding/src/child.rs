use arf_process::owner;
use mio::Poll;
use napi::bindgen_prelude::{BufferSlice, Function};
use napi::{Env, Result};
use napi_derive::napi;

use crate::disposed;
use crate::guard::{self, GuardEvent, LaunchOptions};
use crate::watcher::Watcher;

/// A guarded child with pipes for its stdin and stdout.
#[napi]
pub struct Child {
    open: Option<(Watcher, owner::Child)>,
}

#[napi]
impl Child {
    #[napi(constructor)]
    pub fn new(env: &Env, options: LaunchOptions, merge_stderr: bool, on_ready: Function<(), ()>) -> Result<Self> {
        let poll = Poll::new()?;
        let child =
            owner::Child::spawn(options.guard.as_ref(), &options.launch(false)?, merge_stderr, poll.registry())?;
        Ok(Self { open: Some((Watcher::new(env, poll, on_ready)?, child)) })
    }

    #[napi]
    pub fn poll(&mut self) -> Vec<GuardEvent> {
        self.open.as_mut().map_or(Vec::new(), |(watcher, child)| guard::events(&mut child.guard, watcher.ready()))
    }

    /// Returns null if nothing is waiting, and no bytes at the end of the output.
    #[napi]
    pub fn read<'env>(&mut self, env: &'env Env) -> Result<Option<BufferSlice<'env>>> {
        self.child()?.read()?.map(|bytes| BufferSlice::copy_from(env, bytes)).transpose()
    }

    /// Returns how many bytes the pipe took.
    #[napi]
    pub fn write(&mut self, bytes: &[u8]) -> Result<u32> {
        Ok(self.child()?.write(bytes)? as u32)
    }

    #[napi]
    pub fn end_input(&mut self) {
        if let Ok(child) = self.child() {
            child.end_input();
        }
    }

    #[napi]
    pub fn guard_pid(&mut self) -> Result<u32> {
        Ok(self.child()?.guard.pid())
    }

    #[napi]
    pub fn close(&mut self) -> Result<()> {
        self.child().map(|child| child.guard.close())
    }

    #[napi]
    pub fn kill_guard(&mut self) -> Result<()> {
        self.child().map(|child| child.guard.kill())
    }

    #[napi]
    pub fn dispose(&mut self) {
        self.open = None;
    }

    fn child(&mut self) -> Result<&mut owner::Child> {
        self.open.as_mut().map(|(_, child)| child).ok_or_else(disposed)
    }
}
