//! The guard's children: the one that it started and, once it has been told to stay, any copies of that one.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use arf_process::protocol::{Launch, Order, Receipt, Report};
use arf_sandbox::{FileJournal, FileReply};
use nix::unistd::Pid;

use super::child::{self, Child};
use super::cleanup;
use super::memory_cap::{Excess, MemoryCap};
use super::signals::{Signals, Wake};
use crate::orders::Orders;
use crate::report;

pub struct Family {
    pub children: Vec<Child>,
    pub stays: bool,
    pub folders: Vec<String>,
    pub cap: Option<MemoryCap>,
    pub journal: Option<FileJournal>,
    pub launch: Launch,
    pub signals: Signals,
    pub control: UnixStream,
}

impl Family {
    /// Returns when it is time to end everything.
    pub fn watch(&mut self, orders: &mut Orders<UnixStream>) {
        let mut wake = Wake::Look;
        loop {
            // An order that has arrived goes first, since it may say what to do about a child's exit.
            if wake == Wake::Order || orders.has_unread() {
                let Some(order) = orders.next() else { return };
                self.obey(order);
                wake = self.signals.wait(Some(self.control.as_fd()), Some(Duration::ZERO));
                if wake == Wake::Stop {
                    return;
                }
                continue;
            }
            while let Some(index) = self.children.iter_mut().position(|child| child.observe().is_some()) {
                if !self.stays {
                    return;
                }
                self.end_child(index);
            }
            child::reap_orphans(&self.children.iter().map(Child::pid).collect::<Vec<_>>());
            // Ending a child may have used up the signal for another child's exit.
            if self.children.iter_mut().any(|child| child.observe().is_some()) {
                continue;
            }
            if let Some(cap) = &mut self.cap {
                cap.enforce(&self.children, |Excess { worker, is_worker_killed: is_killed }| {
                    report(&self.control, &Report::OverMemory { pid: worker.as_raw() as u32, is_killed });
                });
            }
            // `poll` counts in whole milliseconds, and would return at once for less than one.
            let limit = self.cap.as_ref().map(|cap| cap.time_to_next_check() + Duration::from_millis(1));
            wake = self.signals.wait(Some(self.control.as_fd()), limit);
            if wake == Wake::Stop {
                return;
            }
        }
    }

    pub fn end(mut self) {
        while self.stays && !self.children.is_empty() {
            self.end_child(0);
        }
        let (status, receipt) = match self.children.pop() {
            Some(child) => cleanup::run(child, &[], true, &self.launch, &mut self.signals),
            None => {
                cleanup::sweep(&self.launch, &mut self.signals);
                (None, Receipt { child_reaped: true, group_absent: None })
            }
        };
        // Only Linux has a journal, whose store goes with it.
        #[cfg(target_os = "linux")]
        drop(self.journal);
        for folder in &self.folders {
            let _ = std::fs::remove_dir_all(folder).or_else(|_| std::fs::remove_file(folder));
        }
        if let Some(status) = status {
            report(&self.control, &Report::Exited(status));
        }
        report(&self.control, &Report::Cleaned(receipt));
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::RemoveAtEnd(folder) => self.folders.push(folder),
            Order::Stay { .. } if self.stays => {}
            Order::Stay { mark } => (self.stays, self.children[0].mark) = (true, Some(mark)),
            Order::Adopt { pid, .. } if self.index_of(pid).is_some() => {}
            Order::Adopt { pid, mark } => match Child::adopt(pid, mark) {
                Some(child) => self.children.push(child),
                None => report(&self.control, &Report::ChildEnded { pid, status: None }),
            },
            Order::Spare { pid } => {
                self.cap.iter_mut().for_each(|cap| _ = cap.spared.insert(Pid::from_raw(pid as i32)))
            }
            Order::Files(order) => {
                if !self.journal.as_ref().is_some_and(|journal| journal.order(order)) {
                    let reply = FileReply { is_incomplete: true, ..FileReply::default() };
                    report(&self.control, &Report::Files(Box::new(reply)));
                }
            }
            Order::SetPolicy(policy) => {
                let is_passed_on =
                    self.journal.as_ref().zip(self.control.try_clone().ok()).is_some_and(|(journal, control)| {
                        journal.set_policy(policy, move || report(&control, &Report::PolicySet { is_in_force: true }))
                    });
                if !is_passed_on {
                    report(&self.control, &Report::PolicySet { is_in_force: false });
                }
            }
            Order::End { pid } => self.index_of(pid).into_iter().for_each(|index| self.end_child(index)),
        }
    }

    fn index_of(&self, pid: u32) -> Option<usize> {
        self.children.iter().position(|child| child.pid().as_raw() as u32 == pid)
    }

    fn end_child(&mut self, index: usize) {
        let child = self.children.remove(index);
        let pid = child.pid().as_raw() as u32;
        let (status, _) = cleanup::run(child, &self.children, false, &self.launch, &mut self.signals);
        report(&self.control, &Report::ChildEnded { pid, status });
    }
}
