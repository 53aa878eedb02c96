//! Confinement on Linux, which needs no privilege and no namespace.
//!
//! Landlock can only grant whole trees and whole ports, so it can't say "this folder but not its `.git`" or "this host".
//! The process therefore gets few rights of its own (`rights`), and seccomp (`filter`) passes its calls on files, sockets
//! and signals to a thread of the parent (`supervisor`). That makes an allowed call on the process's behalf.
//!
//! `unsafe`: set-up between fork and exec, and a descriptor that arrives as a number.
#![allow(unsafe_code)]

mod compartment;
mod filter;
mod journal;
mod namespace;
mod obstacles;
mod rights;
mod supervisor;
mod without_links;

use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};

use crate::{Confined, Observer, Policy};
pub use compartment::{compartment_of, enter_compartment};
use filter::{Filter, Sockets};
use rights::Rights;
use supervisor::Supervisor;
pub use supervisor::{Compartments, FileJournal};

const SHARED_LOOPBACK: &str = "Other programs on this machine can connect to a port that R listens on, as this system allows no network namespace";

/// The calling process must have one thread, and must be the subreaper of its descendants. They can open no file once it
/// has ended.
pub fn spawn(command: &mut Command, policy: Policy, observer: impl Observer + 'static) -> io::Result<Confined> {
    let (rights, system_roots) = Rights::new(&policy)?;
    let sockets = match policy.hosts {
        Some(_) => Sockets::Confined,
        None if supervisor::can_borrow_sockets() => Sockets::OpenNetwork,
        None => Sockets::OpenNetworkWithoutUnix,
    };
    let filter = Filter::new(sockets, rights.covers_signals, policy.is_isolated() || policy.is_template)?;
    let (ours, theirs) = UnixStream::pair()?;
    let wants_namespace = policy.hosts.as_deref().is_some_and(supervisor::wants_private_loopback);
    let has_namespace = Arc::new(AtomicBool::new(wants_namespace && supervisor::can_borrow_sockets()));

    let tries_namespace = has_namespace.clone();
    let confine = move || {
        if tries_namespace.load(Relaxed) {
            namespace::enter()?;
        }
        rights.restrict()?;
        send(&theirs, &filter.install()?)
    };
    // SAFETY: the process has one thread, so its fork may allocate.
    unsafe { command.pre_exec(confine) };
    // Ubuntu lets a process enter a namespace and only then refuses to set it up, so a new process has to do without.
    let spawned =
        command.spawn().or_else(|error| if has_namespace.swap(false, Relaxed) { command.spawn() } else { Err(error) });
    let mut child = spawned.map_err(obstacles::explain_spawn)?;

    let has_namespace = has_namespace.load(Relaxed);
    let supervised = receive(&ours, &child).and_then(|listener| {
        supervisor::start(listener, Supervisor::new(policy, None, system_roots, has_namespace, Arc::new(observer))?)
    });
    let (journal, compartments) = supervised.inspect_err(|_| {
        let _ = child.kill();
        let _ = child.wait();
    })?;
    let not_enforced = (wants_namespace && !has_namespace).then(|| SHARED_LOOPBACK.to_owned());
    Ok(Confined { child, not_enforced: not_enforced.into_iter().collect(), journal: Some(journal), compartments })
}

fn send(socket: &UnixStream, listener: &OwnedFd) -> io::Result<()> {
    let rights = [ControlMessage::ScmRights(&[listener.as_raw_fd()])];
    sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(b"l")], &rights, MsgFlags::empty(), None)?;
    Ok(())
}

fn receive(socket: &UnixStream, child: &Child) -> io::Result<OwnedFd> {
    if !supervisor::can_read_memory(child.id()) {
        return Err(obstacles::no_tracing());
    }
    let (mut byte, mut space) = ([0], nix::cmsg_space!(RawFd));
    let mut target = [IoSliceMut::new(&mut byte)];
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut target, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
    match message.cmsgs()?.next() {
        // SAFETY: the descriptor has just been made for this process.
        Some(ControlMessageOwned::ScmRights(numbers)) => Ok(unsafe { OwnedFd::from_raw_fd(numbers[0]) }),
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}
