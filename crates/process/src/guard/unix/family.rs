//! The guard's children: the one that it started and, once it has been told to stay, any copies of that one.

use std::collections::HashSet;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use arf_process::protocol::{Launch, Order, Receipt, Report, Status};
use arf_sandbox::{CompartmentId, Compartments, FileJournal, FileReply};
use nix::unistd::Pid;

use super::census::{Census, counts_for};
use super::child::{self, Child, Reaped};
use super::memory_cap::{Excess, MemoryCap};
use super::signals::{Signals, Wake};
use super::{cleanup, usage};
use crate::orders::Orders;
use crate::report;

pub struct Family {
    pub children: Vec<Child>,
    pub stays: bool,
    pub folders: Vec<String>,
    /// The checkpoints. They don't count against the cap, because the owner limits their memory.
    pub spared: HashSet<Pid>,
    pub cap: Option<MemoryCap>,
    pub journal: Option<FileJournal>,
    pub compartments: Option<Compartments>,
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
            self.reap_orphans();
            // Ending a child may have used up the signal for another child's exit.
            if self.children.iter_mut().any(|child| child.observe().is_some()) {
                continue;
            }
            if let Some(cap) = &mut self.cap {
                cap.enforce(&self.children, &self.spared, |Excess { worker, is_worker_killed: is_killed }| {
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
            Some(child) => self.clean_up_after(child, true),
            None => {
                cleanup::sweep(&self.launch, &mut self.signals);
                (None, Receipt { child_reaped: true, group_absent: None })
            }
        };
        // Only Linux has a journal, whose store goes with it.
        #[cfg(target_os = "linux")]
        drop((self.journal, self.compartments));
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
            Order::Adopt { pid, mark, compartment } => match Child::adopt(pid, mark, compartment) {
                Some(child) => {
                    self.cap.iter_mut().for_each(|cap| cap.branches.note_start(&child));
                    self.children.push(child);
                }
                None => report(&self.control, &Report::ChildEnded { pid, status: None }),
            },
            Order::Spare { pid } => {
                // One that has been reaped already would never leave the set, and its pid could go to a program.
                self.spared.extend(Some(Pid::from_raw(pid as i32)).filter(|pid| child::is_unreaped(*pid)));
            }
            Order::ShareCap { branch, main } => self.cap.iter_mut().for_each(|cap| cap.branches.add(&branch, &main)),
            Order::Files(compartment, order) => {
                if !self.journal_of(compartment).is_some_and(|journal| journal.order(order)) {
                    let reply = FileReply { is_incomplete: true, ..FileReply::default() };
                    report(&self.control, &Report::Files(compartment, Box::new(reply)));
                }
            }
            Order::SetPolicy(compartment, policy) => {
                let reply = move |is_in_force| Report::PolicySet { compartment, is_in_force };
                let is_passed_on = (self.journal_of(compartment).zip(self.control.try_clone().ok())).is_some_and(
                    |(journal, control)| journal.set_policy(policy, move || report(&control, &reply(true))),
                );
                if !is_passed_on {
                    report(&self.control, &reply(false));
                }
            }
            // A fork that can't enter its compartment ends, which the owner hears of.
            Order::OpenCompartment(id, policy) => _ = self.compartments.as_mut().map(|all| all.open(id, *policy)),
            Order::CloseCompartment(id) => {
                self.compartments.iter_mut().for_each(|all| all.close(id));
                report(&self.control, &Report::CompartmentClosed(id));
            }
            Order::Measure { pid } => {
                self.reap_orphans();
                if let Some(index) = self.index_of(pid) {
                    let usage = usage::of_worker(&self.children[index], &Census::take(&self.children, &self.spared));
                    report(&self.control, &Report::Usage { pid, usage });
                }
            }
            Order::End { pid } => self.index_of(pid).into_iter().for_each(|index| self.end_child(index)),
        }
    }

    fn index_of(&self, pid: u32) -> Option<usize> {
        self.children.iter().position(|child| child.pid().as_raw() as u32 == pid)
    }

    fn journal_of(&self, compartment: Option<CompartmentId>) -> Option<&FileJournal> {
        match compartment {
            Some(id) => self.compartments.as_ref()?.journal(id),
            None => self.journal.as_ref(),
        }
    }

    fn reap_orphans(&mut self) {
        let mut reaped = Vec::new();
        child::reap_orphans(&self.children.iter().map(Child::pid).collect::<Vec<_>>(), &mut reaped);
        self.charge_for(reaped);
    }

    /// Adds what the orphans used to the workers that they count for.
    fn charge_for(&mut self, orphans: Vec<Reaped>) {
        for orphan in orphans.into_iter().filter(|orphan| !self.spared.remove(&orphan.pid)) {
            let has_started = |worker: &Child| orphan.session == Some(worker.pid());
            for index in 0..self.children.len() {
                if counts_for(&self.children[index], &self.children, orphan.compartment, has_started) {
                    self.children[index].orphans_usage += orphan.usage;
                }
            }
        }
    }

    fn end_child(&mut self, index: usize) {
        let child = self.children.remove(index);
        let pid = child.pid().as_raw() as u32;
        let (status, _) = self.clean_up_after(child, false);
        report(&self.control, &Report::ChildEnded { pid, status });
    }

    /// Also reports what the child has used in all.
    fn clean_up_after(&mut self, child: Child, is_last: bool) -> (Option<Status>, Receipt) {
        let (pid, compartment, mut usage) = (child.pid(), child.compartment, child.orphans_usage);
        let (status, receipt, reaped) = cleanup::run(child, &self.children, is_last, &self.launch, &mut self.signals);
        let (own, others): (Vec<_>, _) = reaped.into_iter().partition(|ended| {
            let is_anothers = self.children.iter().any(|other| ended.session == Some(other.pid()));
            ended.pid == pid || (ended.compartment == compartment && !is_anothers && !self.spared.contains(&ended.pid))
        });
        own.into_iter().for_each(|ended| usage += ended.usage);
        self.charge_for(others);
        if self.launch.lifeline {
            report(&self.control, &Report::Usage { pid: pid.as_raw() as u32, usage });
        }
        (status, receipt)
    }
}
