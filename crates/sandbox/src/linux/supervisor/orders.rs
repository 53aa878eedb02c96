//! The thread that takes the owner's orders for the journal. It takes turns with the thread that answers calls.

use std::io;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use nix::sys::signal::SigSet;

use super::{Supervisor, lock};
use crate::{FileOrder, FileReply};

/// Dropping it removes the store, once the orders so far have been carried out.
pub struct FileJournal {
    running: Option<(Sender<FileOrder>, JoinHandle<()>)>,
}

impl FileJournal {
    pub(super) fn start(
        supervisor: Arc<Mutex<Supervisor>>,
        on_reply: impl Fn(FileReply) + Send + 'static,
    ) -> io::Result<Self> {
        let (sender, orders) = channel();
        let serve = move || {
            let _ = SigSet::all().thread_block();
            let mut wait = Duration::MAX;
            loop {
                let order = orders.recv_timeout(wait);
                let mut turn = lock(&supervisor);
                let Supervisor { journal, policy, .. } = &mut *turn;
                match order {
                    Ok(order) => on_reply(journal.obey(order, policy)),
                    Err(RecvTimeoutError::Timeout) => journal.look(policy),
                    Err(RecvTimeoutError::Disconnected) => return journal.close(),
                }
                wait = journal.time_to_next_look().unwrap_or(Duration::MAX);
            }
        };
        Ok(Self { running: Some((sender, std::thread::Builder::new().spawn(serve)?)) })
    }

    /// Returns false if the order will get no reply.
    pub fn order(&self, order: FileOrder) -> bool {
        self.running.as_ref().is_some_and(|(orders, _)| orders.send(order).is_ok())
    }
}

impl Drop for FileJournal {
    fn drop(&mut self) {
        if let Some((orders, thread)) = self.running.take() {
            drop(orders);
            let _ = thread.join();
        }
    }
}
