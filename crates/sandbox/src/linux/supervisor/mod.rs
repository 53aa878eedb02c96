//! The thread that answers a confined process's calls.
//!
//! It never lets a call through because its arguments looked harmless, since the caller could change them afterwards. It
//! makes an allowed call itself, on what it has checked. Any other it fails, or leaves to Landlock.

mod attributes;
mod call;
mod compartments;
mod entries;
mod network;
mod opening;
mod orders;
mod paths;
mod processes;
mod procfs;
mod shared_memory;
mod terminals;
mod unix_sockets;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use nix::errno::Errno;
use nix::libc::{self, *};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{AccessFlags, access, getsid};

use super::journal::{Edit, Journal, Recorder};
use crate::{CompartmentId, FileAction, Observer, Policy, Refusal, RefusalKind};
use call::{Answer, Call};
pub use call::{can_borrow_sockets, can_read_memory};
pub use compartments::{Compartments, start};
use network::Network;
pub use network::wants_private_loopback;
pub use orders::FileJournal;
use paths::{Found, Given};
use terminals::Terminals;
use unix_sockets::UnixSockets;

pub struct Supervisor {
    policy: Policy,
    /// It answers only the processes of this compartment, or only those of none.
    compartment: Option<CompartmentId>,
    /// Reading in these needs no closer look.
    system_roots: Vec<PathBuf>,
    network: Network,
    unix: UnixSockets,
    terminals: Terminals,
    journal: Journal,
    observer: Arc<dyn Observer>,
}

impl Supervisor {
    pub fn new(
        policy: Policy,
        compartment: Option<CompartmentId>,
        system_roots: Vec<PathBuf>,
        has_namespace: bool,
        observer: Arc<dyn Observer>,
    ) -> io::Result<Self> {
        let network = Network::new(policy.hosts.clone().unwrap_or_default(), has_namespace, compartment)?;
        let journal = Journal::new(policy.journal.clone());
        let (unix, terminals) = Default::default();
        Ok(Self { policy, compartment, system_roots, network, unix, terminals, journal, observer })
    }

    #[allow(non_upper_case_globals)]
    fn decide(&mut self, call: &Call) -> nix::Result<Answer> {
        let given = |folder, path| Given::new(call, folder, path);
        // These read the path in the argument at an index. For `at`, the argument before it is the folder.
        let at = |index: usize| Ok(given(call.int(index - 1), call.path(index)?));
        let plain = |index| Ok(given(libc::AT_FDCWD, call.path(index)?));
        let descriptor = || given(call.int(0), PathBuf::new());
        let mode = |index: usize| call.arguments[index] as mode_t;
        // A call whose path can't be read or resolved is left to the kernel, which knows best how to fail it.
        let or_kernel = |answer: &mut dyn FnMut() -> nix::Result<Answer>| Ok(answer().unwrap_or(Answer::LeaveToKernel));

        match call.number {
            SYS_openat => or_kernel(&mut || self.open(call, at(1)?, call.int(2), mode(3))),
            SYS_mkdirat => or_kernel(&mut || self.make_folder(call, at(1)?, mode(2))),
            SYS_mknodat => or_kernel(&mut || self.make_node(call, at(1)?, mode(2))),
            SYS_unlinkat => or_kernel(&mut || self.remove(call, at(1)?, call.int(2))),
            SYS_renameat => or_kernel(&mut || self.rename(call, at(1)?, at(3)?, 0)),
            SYS_renameat2 => or_kernel(&mut || self.rename(call, at(1)?, at(3)?, call.int(4) as u32)),
            SYS_linkat => or_kernel(&mut || self.link(call, at(1)?, at(3)?, call.int(4))),
            SYS_symlinkat => or_kernel(&mut || self.symlink(call, call.path(0)?, at(2)?)),
            SYS_truncate => self.truncate(call, plain(0)?, call.arguments[1]),
            SYS_ftruncate => or_kernel(&mut || self.truncate_open_file(call, descriptor(), call.arguments[1])),
            SYS_fchmod => self.change_mode(call, descriptor(), mode(1)),
            SYS_fchmodat => self.change_mode(call, named(at(1)?, 0)?, mode(2)),
            SYS_fchown => self.change_owner(call, descriptor(), 1, 0),
            SYS_fchownat => self.change_owner(call, named(at(1)?, call.int(4))?, 2, call.int(4)),
            SYS_utimensat if call.arguments[1] == 0 => self.change_times(call, descriptor()),
            SYS_utimensat => self.change_times(call, named(at(1)?, call.int(3))?),
            SYS_kill | SYS_tkill | SYS_tgkill | SYS_rt_sigqueueinfo | SYS_rt_tgsigqueueinfo => self.signal(call),
            SYS_prlimit64 if call.arguments[2] == 0 => Ok(Answer::LeaveToKernel),
            SYS_prlimit64 => Err(Errno::EPERM),
            SYS_setpriority | SYS_ioprio_set => self.change_priority(call),
            SYS_sched_setaffinity | SYS_sched_setattr | SYS_sched_setparam | SYS_sched_setscheduler => {
                self.allow_if_inside(call.int(0))
            }
            SYS_socket if call.int(0) == AF_UNIX => self.make_unix_socket(call),
            SYS_socket => self.refuse_datagrams(call),
            SYS_bind | SYS_listen | SYS_connect => match (call.number, self.unix.find(call)) {
                (SYS_bind, Some(socket)) => self.bind_unix(call, socket),
                (SYS_listen, Some(socket)) => self.unix.listen(call, socket),
                (_, Some(socket)) => self.connect_unix(call, socket),
                _ if self.policy.hosts.is_none() => network::use_open_network(call),
                (SYS_bind, None) => self.network.bind(call),
                (SYS_listen, None) => self.listen(call),
                (_, None) => self.connect(call),
            },
            SYS_getsockname | SYS_getpeername => self.unix.tell_name(call),
            #[cfg(target_arch = "x86_64")]
            older => match older {
                SYS_open => or_kernel(&mut || self.open(call, plain(0)?, call.int(1), mode(2))),
                SYS_creat => or_kernel(&mut || self.open(call, plain(0)?, O_CREAT | O_WRONLY | O_TRUNC, mode(1))),
                SYS_mkdir => or_kernel(&mut || self.make_folder(call, plain(0)?, mode(1))),
                SYS_mknod => or_kernel(&mut || self.make_node(call, plain(0)?, mode(1))),
                SYS_unlink => or_kernel(&mut || self.remove(call, plain(0)?, 0)),
                SYS_rmdir => or_kernel(&mut || self.remove(call, plain(0)?, AT_REMOVEDIR)),
                SYS_rename => or_kernel(&mut || self.rename(call, plain(0)?, plain(1)?, 0)),
                SYS_link => or_kernel(&mut || self.link(call, plain(0)?, plain(1)?, 0)),
                SYS_symlink => or_kernel(&mut || self.symlink(call, call.path(0)?, plain(1)?)),
                SYS_chmod => self.change_mode(call, named(plain(0)?, 0)?, mode(1)),
                SYS_chown => self.change_owner(call, named(plain(0)?, 0)?, 1, 0),
                SYS_lchown => self.change_owner(call, named(plain(0)?, 0)?, 1, AT_SYMLINK_NOFOLLOW),
                _ => Err(Errno::ENOSYS),
            },
            #[cfg(not(target_arch = "x86_64"))]
            _ => Err(Errno::ENOSYS),
        }
    }

    fn recorder(&mut self, call: &Call, places: &[&Path]) -> Option<Recorder<'_>> {
        for place in places {
            self.report_use(call, RefusalKind::Changed, place);
        }
        self.journal.recorder(&self.policy, call.thread, places)
    }

    fn report_use(&self, call: &Call, kind: RefusalKind, place: &Path) {
        if self.policy.reports_use {
            self.report(call, kind, place.to_string_lossy().into_owned());
        }
    }

    fn record_edit(&mut self, call: &Call, found: &Found, edit: Edit) {
        if let Some(mut recorder) = self.recorder(call, &[&found.place])
            && let Ok(status) = found.status()
        {
            recorder.edit(&found.place, (status.st_dev, status.st_ino), edit);
        }
    }

    fn report(&self, call: &Call, kind: RefusalKind, subject: String) {
        let session = getsid(Some(call.thread)).map_or(0, |session| session.as_raw() as u32);
        self.observer.on_refusal(Refusal {
            kind,
            subject,
            action: action_of(call),
            session,
            compartment: self.compartment,
        });
    }

    /// Reports a refusal unless the file's own permissions forbid the same, in which case no flag would help. `needed` is
    /// the path that those are checked on.
    fn vet(&self, call: &Call, place: &Path, needed: &Path, verdict: Result<(), RefusalKind>) -> nix::Result<()> {
        verdict.map_err(|kind| {
            let right = if kind == RefusalKind::Read { AccessFlags::R_OK } else { AccessFlags::W_OK };
            if place.is_absolute() && access(needed, right).is_ok() {
                self.report(call, kind, place.to_string_lossy().into_owned());
            }
            Errno::EACCES
        })
    }
}

#[allow(non_upper_case_globals)]
fn action_of(call: &Call) -> FileAction {
    match call.number {
        SYS_mkdirat => FileAction::MakeFolder,
        SYS_unlinkat | SYS_renameat | SYS_renameat2 => FileAction::Remove,
        #[cfg(target_arch = "x86_64")]
        SYS_mkdir => FileAction::MakeFolder,
        #[cfg(target_arch = "x86_64")]
        SYS_unlink | SYS_rmdir | SYS_rename => FileAction::Remove,
        _ => FileAction::Other,
    }
}

/// A panic in one thread must not stop the others.
fn lock<Inner>(shared: &Mutex<Inner>) -> MutexGuard<'_, Inner> {
    shared.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// An empty path is an error, unless the flags say that it stands for the descriptor.
fn named(given: Given, flags: c_int) -> nix::Result<Given> {
    if given.path.as_os_str().is_empty() && flags & AT_EMPTY_PATH == 0 { Err(Errno::ENOENT) } else { Ok(given) }
}

/// The parent sets the modes of its own files itself, so it can take on the caller's mask.
fn adopt_umask(call: &Call) -> nix::Result<()> {
    umask(Mode::from_bits_truncate(call.field("status", "Umask", 8)?));
    Ok(())
}

/// A program that ran with its owner's rights would let other users of the machine act as this one.
fn harmless(mode: mode_t) -> Mode {
    Mode::from_bits_truncate(mode) - Mode::S_ISUID - Mode::S_ISGID
}
