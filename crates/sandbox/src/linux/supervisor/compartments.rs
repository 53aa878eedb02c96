//! The supervisors of one listener: one for the sandbox itself, and one for each of its compartments.
//!
//! They share nothing but the thread that receives the calls. So each compartment has its own policy, journal, ports,
//! Unix sockets and terminals, and one that has been closed can do nothing that needs a supervisor.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::SigSet;

use super::super::compartment::{self, compartment_of};
use super::super::rights::Rights;
use super::call::{Answer, Call};
use super::network::to_errno;
use super::orders::FileJournal;
use super::processes::kill_all_in;
use super::{Supervisor, lock};
use crate::{CompartmentId, Policy};

/// A fork can ask to enter before the guard has read the order that opens its compartment.
const OPENING_LIMIT: Duration = Duration::from_secs(30);

/// The guard's hold on a template's compartments.
pub struct Compartments {
    supervisors: Arc<Supervisors>,
    journals: HashMap<CompartmentId, FileJournal>,
}

struct Supervisors {
    outer: Arc<Mutex<Supervisor>>,
    compartments: Mutex<HashMap<CompartmentId, Compartment>>,
    opened: Condvar,
    is_template: bool,
}

struct Compartment {
    supervisor: Arc<Mutex<Supervisor>>,
    /// The guard's end, once a fork has entered.
    lifeline: Option<UnixStream>,
}

/// Starts the threads that answer the listener's calls and the owner's orders.
pub fn start(listener: OwnedFd, outer: Supervisor) -> io::Result<(FileJournal, Option<Compartments>)> {
    let is_template = outer.policy.is_template;
    let outer = Arc::new(Mutex::new(outer));
    let journal = FileJournal::start(outer.clone())?;
    let (compartments, opened) = Default::default();
    let supervisors = Arc::new(Supervisors { outer, compartments, opened, is_template });
    let serving = supervisors.clone();
    std::thread::Builder::new().spawn(move || serving.serve(Arc::new(listener)))?;
    Ok((journal, is_template.then(|| Compartments { supervisors, journals: HashMap::new() })))
}

impl Compartments {
    pub fn open(&mut self, id: CompartmentId, policy: Policy) -> io::Result<()> {
        let outer = lock(&self.supervisors.outer);
        let supervisor =
            Supervisor::new(policy, Some(id), Vec::new(), outer.network.has_namespace(), outer.observer.clone())?;
        drop(outer);
        let supervisor = Arc::new(Mutex::new(supervisor));
        self.journals.insert(id, FileJournal::start(supervisor.clone())?);
        lock(&self.supervisors.compartments).insert(id, Compartment { supervisor, lifeline: None });
        self.supervisors.opened.notify_all();
        Ok(())
    }

    pub fn journal(&self, id: CompartmentId) -> Option<&FileJournal> {
        self.journals.get(&id)
    }

    /// Kills what is left in it, and removes its journal's store.
    pub fn close(&mut self, id: CompartmentId) {
        let closed = lock(&self.supervisors.compartments).remove(&id);
        kill_all_in(id);
        // The lifeline goes last, since a checkpoint that saw it break would start to remove its temp folders.
        drop((self.journals.remove(&id), closed));
    }
}

impl Supervisors {
    fn serve(self: Arc<Self>, listener: Arc<OwnedFd>) {
        // A signal for the parent must not interrupt a call that is made for a child.
        let _ = SigSet::all().thread_block();
        Call::prefer_same_core(&listener);
        loop {
            match Call::receive(&listener) {
                Ok(call) => self.take(call),
                Err(_) if has_no_callers(&listener) => return,
                // The caller was interrupted or killed before its turn.
                Err(_) => {}
            }
        }
    }

    fn take(self: &Arc<Self>, call: Call) {
        match self.supervisor_of(&call) {
            Err(errno) => call.answer(Err(errno)),
            Ok(supervisor) if call.number == libc::SYS_prctl => {
                let (all, may_enter) = (self.clone(), self.is_template && Arc::ptr_eq(&supervisor, &self.outer));
                let admit = Answer::Later(Box::new(move |call| all.admit(call)));
                call.answer(if may_enter { Ok(admit) } else { Err(Errno::EPERM) });
            }
            Ok(supervisor) => {
                // The turn lasts until the caller has its descriptor, or the journal could take the file for closed.
                let mut turn = lock(&supervisor);
                let answer = turn.decide(&call);
                call.answer(answer);
                turn.journal.after_call();
            }
        }
    }

    fn supervisor_of(&self, call: &Call) -> nix::Result<Arc<Mutex<Supervisor>>> {
        if !self.is_template {
            return Ok(self.outer.clone());
        }
        let id = compartment_of(call.thread)?;
        call.confirm()?;
        match id {
            None => Ok(self.outer.clone()),
            Some(id) => lock(&self.compartments).get(&id).map(|open| open.supervisor.clone()).ok_or(Errno::EPERM),
        }
    }

    /// Marks the caller, and answers with its Landlock rules. Only one process ever enters a compartment.
    fn admit(&self, call: &Call) -> nix::Result<Answer> {
        let id = call.arguments[1] as CompartmentId;
        let (ours, theirs) = UnixStream::pair().map_err(to_errno)?;
        let supervisor = {
            let waiting = self.opened.wait_timeout_while(lock(&self.compartments), OPENING_LIMIT, |open| {
                !open.contains_key(&id) && call.confirm().is_ok()
            });
            let (mut open, _) = waiting.map_err(|_| Errno::EIO)?;
            let compartment = open.get_mut(&id).filter(|found| found.lifeline.is_none()).ok_or(Errno::EPERM)?;
            compartment.lifeline = Some(ours);
            compartment.supervisor.clone()
        };
        let mut supervisor = lock(&supervisor);
        let (rights, system_roots) = Rights::new(&supervisor.policy).map_err(to_errno)?;
        supervisor.system_roots = system_roots;
        call.replace_descriptor(call.int(2), &theirs.into(), true)?;
        compartment::mark(call.thread, id)?;
        Ok(Answer::Opened { file: rights.into_rules().ok_or(Errno::ENOSYS)?, closes_on_exec: true })
    }
}

fn has_no_callers(listener: &OwnedFd) -> bool {
    let mut watched = [PollFd::new(listener.as_fd(), PollFlags::empty())];
    poll(&mut watched, PollTimeout::ZERO) == Ok(1) && watched[0].revents() == Some(PollFlags::POLLHUP)
}
