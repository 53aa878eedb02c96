use arf_process::owner;
use arf_process::protocol::Order;
use mio::Poll;
use napi::bindgen_prelude::{Buffer, Function};
use napi::{Env, Result};
use napi_derive::napi;

use crate::channel::Channel;
use crate::disposed;
use crate::guard::{self, GuardEvent, LaunchOptions};
use crate::watcher::Watcher;

/// The guard of a worker and its copies. `crates/process/src/protocol.rs` explains each of its orders.
#[napi]
pub struct WorkerGuard {
    open: Option<(Watcher, owner::WorkerGuard)>,
}

#[napi]
impl WorkerGuard {
    #[napi(constructor)]
    pub fn new(env: &Env, options: LaunchOptions, channel: &mut Channel, on_ready: Function<(), ()>) -> Result<Self> {
        let poll = Poll::new()?;
        let guard = owner::WorkerGuard::spawn(
            options.guard.as_ref(),
            &options.launch(true)?,
            channel.channel()?,
            poll.registry(),
        )?;
        Ok(Self { open: Some((Watcher::new(env, poll, on_ready)?, guard)) })
    }

    #[napi]
    pub fn poll(&mut self) -> Vec<GuardEvent> {
        self.open.as_mut().map_or(Vec::new(), |(watcher, open)| guard::events(&mut open.guard, watcher.ready()))
    }

    #[napi]
    pub fn remove_at_end(&mut self, folder: String) {
        self.order(Order::RemoveAtEnd(folder));
    }

    #[napi]
    pub fn stay(&mut self, mark: String) {
        self.order(Order::Stay { mark });
    }

    #[napi]
    pub fn adopt(&mut self, pid: u32, mark: String, compartment: Option<u32>) {
        self.order(Order::Adopt { pid, mark, compartment });
    }

    #[napi]
    pub fn end_child(&mut self, pid: u32) {
        self.order(Order::End { pid });
    }

    #[napi]
    pub fn spare(&mut self, pid: u32) {
        self.order(Order::Spare { pid });
    }

    #[napi]
    pub fn share_cap(&mut self, branch: String, main: String) {
        self.order(Order::ShareCap { branch, main });
    }

    /// `order` is the JSON of a `FileOrder`, from `crates/sandbox`.
    #[napi]
    pub fn order_files(&mut self, order: String, compartment: Option<u32>) -> Result<()> {
        self.order(Order::Files(compartment, serde_json::from_str(&order).map_err(std::io::Error::from)?));
        Ok(())
    }

    /// `policy` is the JSON of a `Policy`, from `crates/sandbox`.
    #[napi]
    pub fn set_policy(&mut self, policy: String, compartment: Option<u32>) -> Result<()> {
        self.order(Order::SetPolicy(compartment, serde_json::from_str(&policy).map_err(std::io::Error::from)?));
        Ok(())
    }

    #[napi]
    pub fn open_compartment(&mut self, id: u32, policy: String) -> Result<()> {
        self.order(Order::OpenCompartment(id, serde_json::from_str(&policy).map_err(std::io::Error::from)?));
        Ok(())
    }

    #[napi]
    pub fn close_compartment(&mut self, id: u32) {
        self.order(Order::CloseCompartment(id));
    }

    #[napi]
    pub fn measure(&mut self, pid: u32) {
        self.order(Order::Measure { pid });
    }

    #[napi]
    pub fn early_output(&mut self) -> Result<Buffer> {
        Ok(self.guard()?.early_output().into())
    }

    #[napi]
    pub fn close(&mut self) -> Result<()> {
        self.guard().map(|open| open.guard.close())
    }

    #[napi]
    pub fn kill_guard(&mut self) -> Result<()> {
        self.guard().map(|open| open.guard.kill())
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

    /// A guard that has gone needs no orders.
    fn order(&mut self, order: Order) {
        if let Ok(open) = self.guard() {
            open.guard.order(&order);
        }
    }

    fn guard(&mut self) -> Result<&mut owner::WorkerGuard> {
        self.open.as_mut().map(|(_, guard)| guard).ok_or_else(disposed)
    }
}
