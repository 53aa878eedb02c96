//! The thread that takes the owner's orders for the journal and the policy. It takes turns with the thread that answers calls.

use std::io;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use nix::sys::signal::SigSet;

use super::{Supervisor, lock};
use crate::{FileOrder, Policy};

enum Order {
    Files(FileOrder),
    SetPolicy(Box<Policy>, Box<dyn FnOnce() + Send>),
}

/// Dropping it removes the store, once the orders so far have been carried out.
pub struct FileJournal {
    running: Option<(Sender<Order>, JoinHandle<()>)>,
}

impl FileJournal {
    pub(super) fn start(supervisor: Arc<Mutex<Supervisor>>) -> io::Result<Self> {
        let (sender, orders) = channel();
        let serve = move || {
            let _ = SigSet::all().thread_block();
            let mut wait = Duration::MAX;
            loop {
                let order = orders.recv_timeout(wait);
                let mut turn = lock(&supervisor);
                let Supervisor { journal, policy, observer, compartment, .. } = &mut *turn;
                match order {
                    Ok(Order::Files(order)) => observer.on_file_reply(*compartment, journal.obey(order, policy)),
                    Ok(Order::SetPolicy(policy, on_done)) => {
                        turn.set_policy(*policy);
                        on_done();
                    }
                    Err(RecvTimeoutError::Timeout) => journal.look(policy),
                    Err(RecvTimeoutError::Disconnected) => return journal.close(),
                }
                wait = turn.journal.time_to_next_look().unwrap_or(Duration::MAX);
            }
        };
        Ok(Self { running: Some((sender, std::thread::Builder::new().spawn(serve)?)) })
    }

    /// Returns false if the order will get no reply.
    pub fn order(&self, order: FileOrder) -> bool {
        self.send(Order::Files(order))
    }

    /// Every call after `on_done` is judged by the new policy. Returns false if that will never be.
    pub fn set_policy(&self, policy: Box<Policy>, on_done: impl FnOnce() + Send + 'static) -> bool {
        self.send(Order::SetPolicy(policy, Box::new(on_done)))
    }

    fn send(&self, order: Order) -> bool {
        self.running.as_ref().is_some_and(|(orders, _)| orders.send(order).is_ok())
    }
}

impl Supervisor {
    /// What the kernel enforces stays as it was at the start: Landlock's rules, the namespace, and whether the whole network
    /// is open. So the process can open what has become readable, but can't run a program from there.
    fn set_policy(&mut self, mut policy: Policy) {
        policy.made_temp_folders = std::mem::take(&mut self.policy.made_temp_folders);
        policy.hosts = self.policy.hosts.as_ref().map(|_| policy.hosts.take().unwrap_or_default());
        self.system_roots.retain(|root| !policy.overlaps_writable(root));
        self.network.set_hosts(policy.hosts.clone().unwrap_or_default());
        self.journal.add_stores(&policy.journal.stores);
        self.policy = policy;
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
