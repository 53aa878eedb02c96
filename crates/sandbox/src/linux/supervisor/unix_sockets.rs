//! Unix sockets among confined processes.
//!
//! The supervisor makes each socket, and keeps a copy until it is connected or listening, since not every system lets it
//! borrow a descriptor. It never gives the kernel a name that the caller chose. It binds the socket to a file that it
//! removes at once and holds open, and notes which name stands for that file. So a connection can lead only to a socket
//! that was bound here, no program outside can connect to one, and descriptors that are passed stay in the sandbox.
//!
//! The kernel takes the supervisor for the peer of each connection: `SO_PEERCRED` has the right user, and the guard's pid.
//!
//! There are no datagram sockets. `sendmsg` can send from one to any path, and has the path where seccomp can't see it.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use nix::errno::Errno;
use nix::fcntl::AtFlags;
use nix::libc;
use nix::sys::stat::{Mode, SFlag, fstat, fstatat, mknodat};
use socket2::{Domain, SockAddr, Socket, Type};

use super::call::{Answer, Call};
use super::network::{connect_within_limit, done, to_errno};
use super::paths::{Found, Given};
use super::{Supervisor, adopt_umask, lock};
use crate::RefusalKind;

/// The supervisor doesn't see a socket being closed, so it looks for closed ones once it has this many copies.
const USUAL_IDLE: usize = 16;
/// Each of these costs the supervisor a descriptor.
const MOST_IDLE: usize = 256;
const MOST_BOUND: usize = 256;
/// `getpeername` gives the name that was connected to for this many of the latest connections.
const MOST_PEER_NAMES: usize = 1024;
const FAMILY: [u8; 2] = (libc::AF_UNIX as libc::sa_family_t).to_ne_bytes();

/// A device and an inode.
type Identity = (u64, u64);

#[derive(Default)]
pub struct UnixSockets {
    /// A thread that connects a socket takes it out, and puts it back if that fails.
    idle: Arc<Mutex<HashMap<Identity, Idle>>>,
    bound: HashMap<Identity, Bound>,
    peer_names: VecDeque<(Identity, Name)>,
}

/// A socket that is neither connected nor listening.
struct Idle {
    socket: Socket,
    /// The process that asked for it.
    maker: u32,
}

struct Bound {
    name: Name,
    /// For a path, the file that was made there. It only marks the place, and so works after it is renamed or linked.
    marker: Option<Identity>,
    /// The removed file that the socket is really bound to.
    file: Arc<Found>,
}

#[derive(Clone, PartialEq)]
enum Name {
    Abstract(Vec<u8>),
    Path(PathBuf),
}

impl Supervisor {
    pub(super) fn make_unix_socket(&mut self, call: &Call) -> nix::Result<Answer> {
        let kind = call.int(1) & !libc::SOCK_CLOEXEC;
        if ![libc::SOCK_STREAM, libc::SOCK_SEQPACKET].contains(&(kind & !libc::SOCK_NONBLOCK)) {
            self.report(call, RefusalKind::UnixDatagram, String::new());
            return Err(Errno::EACCES);
        }
        if self.unix.idle().len() >= USUAL_IDLE {
            self.unix.forget_closed();
        }
        let mut idle = self.unix.idle();
        if idle.len() >= MOST_IDLE {
            return Err(Errno::EMFILE);
        }
        let socket = Socket::new(Domain::UNIX, kind.into(), None).map_err(to_errno)?;
        let (status, file) = (fstat(&socket)?, socket.try_clone().map_err(to_errno)?.into());
        idle.insert((status.st_dev, status.st_ino), Idle { socket, maker: call.process()? });
        Ok(Answer::Opened { file, closes_on_exec: call.int(1) & libc::SOCK_CLOEXEC != 0 })
    }

    pub(super) fn bind_unix(&mut self, call: &Call, id: Identity) -> nix::Result<Answer> {
        if self.unix.bound.contains_key(&id) {
            return Err(Errno::EINVAL);
        }
        // A socket that is bound to no name gets five hexadecimal digits.
        let name = Name::read(call)?.unwrap_or_else(|| Name::Abstract(format!("{:05x}", id.1 & 0xfffff).into()));
        let is_taken = |unix: &UnixSockets| matches!(name, Name::Abstract(_)) && unix.named(&name).is_some();
        if is_taken(&self.unix) {
            self.unix.forget_closed();
        }
        self.unix.bound.retain(|_, bound| is_bound_to(&bound.file));
        if is_taken(&self.unix) {
            return Err(Errno::EADDRINUSE);
        }
        if self.unix.bound.len() >= MOST_BOUND {
            return Err(Errno::ENOBUFS);
        }

        let marker = match &name {
            Name::Path(path) => Some(self.make_marker(call, path)?),
            Name::Abstract(_) => None,
        };
        // A new file can have the inode of a marker that was removed.
        for bound in self.unix.bound.values_mut().filter(|bound| bound.marker == marker) {
            bound.marker = None;
        }
        let file = self.bind_privately(&self.unix.idle().get(&id).ok_or(Errno::EINVAL)?.socket)?;
        self.unix.bound.insert(id, Bound { name, marker, file: Arc::new(file) });
        Ok(Answer::Done(Ok(())))
    }

    pub(super) fn connect_unix(&mut self, call: &Call, id: Identity) -> nix::Result<Answer> {
        let target = self.find_listener(call, &Name::read(call)?.ok_or(Errno::EINVAL)?)?;
        let (name, file) = (target.name.clone(), target.file.clone());
        let taken = self.unix.idle().remove(&id).ok_or(Errno::EISCONN)?;
        self.unix.peer_names.truncate(MOST_PEER_NAMES - 1);
        self.unix.peer_names.push_front((id, name));
        let idle = self.unix.idle.clone();
        // A connection waits while the listener's backlog is full.
        Ok(Answer::Later(Box::new(move |_| {
            let connected = connect_within_limit(&taken.socket, &Name::Path(file.link()).address());
            if connected.is_err() {
                lock(&idle).insert(id, taken);
            }
            done(connected)
        })))
    }

    fn find_listener(&self, call: &Call, name: &Name) -> nix::Result<&Bound> {
        let is_outside = match name {
            Name::Abstract(_) => match self.unix.named(name) {
                Some(bound) => return Ok(bound),
                None => is_on_machine(name),
            },
            Name::Path(path) => {
                let found = Given::new(call, libc::AT_FDCWD, path.clone()).find(true)?;
                let marker = found.status().map(|status| Some((status.st_dev, status.st_ino)))?;
                if is_bound_to(&found) {
                    true
                } else {
                    return self.unix.bound.values().find(|bound| bound.marker == marker).ok_or(Errno::ECONNREFUSED);
                }
            }
        };
        if !is_outside {
            return Err(Errno::ECONNREFUSED);
        }
        self.report(call, RefusalKind::UnixSocket, name.text());
        Err(Errno::EACCES)
    }

    fn make_marker(&mut self, call: &Call, path: &Path) -> nix::Result<Identity> {
        let in_use = |errno| if errno == Errno::EEXIST { Errno::EADDRINUSE } else { errno };
        let entry = self.new_entry(call, Given::new(call, libc::AT_FDCWD, path.to_owned())).map_err(in_use)?;
        adopt_umask(call)?;
        let (name, mode) = (entry.name.as_os_str(), Mode::from_bits_truncate(0o777));
        mknodat(&entry.folder, name, SFlag::S_IFSOCK, mode, 0).map_err(in_use)?;
        self.record_made(call, &entry, Ok(()))?;
        let status = fstatat(&entry.folder, name, AtFlags::AT_SYMLINK_NOFOLLOW)?;
        Ok((status.st_dev, status.st_ino))
    }

    /// The file is made beside the sandbox's temp folder, where no confined process can put another in its place.
    fn bind_privately(&self, socket: &Socket) -> nix::Result<Found> {
        let folder = Found::at(self.policy.journal.temp_root.parent().ok_or(Errno::ENOENT)?)?;
        // The folder's own path may be too long for an address.
        let path = folder.link().join(format!("arf-socket-{:016x}", RandomState::new().hash_one(())));
        SockAddr::unix(&path).and_then(|address| socket.bind(&address)).map_err(to_errno)?;
        let file = Found::at(&path);
        fs::remove_file(&path).map_err(to_errno)?;
        // The supervisor has the mask of its last caller, and connecting takes the right to write.
        let file = file?;
        fs::set_permissions(file.link(), Permissions::from_mode(0o600)).map_err(to_errno)?;
        Ok(file)
    }
}

impl UnixSockets {
    /// Identifies the socket in the call's first argument, if it is one of these and is idle or bound.
    pub fn find(&self, call: &Call) -> Option<Identity> {
        identify(call).filter(|id| self.bound.contains_key(id) || self.idle().contains_key(id))
    }

    pub fn listen(&self, call: &Call, id: Identity) -> nix::Result<Answer> {
        if !self.bound.contains_key(&id) {
            return Err(Errno::EINVAL);
        }
        // A socket that is listening already keeps its backlog.
        done(self.idle().remove(&id).map_or(Ok(()), |idle| idle.socket.listen(call.int(1))))
    }

    /// Answers `getsockname` and `getpeername`, for which the kernel knows only the removed file's name.
    pub fn tell_name(&self, call: &Call) -> nix::Result<Answer> {
        let name = identify(call).and_then(|id| match call.number {
            libc::SYS_getsockname => self.bound.get(&id).map(|bound| &bound.name),
            _ if self.idle().contains_key(&id) => None,
            _ => self.peer_names.iter().find(|(known, _)| *known == id).map(|(_, name)| name),
        });
        let Some(address) = name.map(Name::address) else { return Ok(Answer::LeaveToKernel) };
        let mut room = [0; size_of::<libc::socklen_t>()];
        call.read(call.arguments[2], &mut room)?;
        call.write(call.arguments[1], &address[..address.len().min(u32::from_ne_bytes(room) as usize)])?;
        Ok(Answer::Done(call.write(call.arguments[2], &(address.len() as u32).to_ne_bytes())))
    }

    fn named(&self, name: &Name) -> Option<&Bound> {
        self.bound.values().find(|bound| bound.name == *name)
    }

    fn idle(&self) -> MutexGuard<'_, HashMap<Identity, Idle>> {
        lock(&self.idle)
    }

    fn forget_closed(&self) {
        let mut open = HashMap::new();
        self.idle().retain(|(_, inode), Idle { maker, .. }| {
            open.entry(*maker)
                .or_insert_with(|| descriptors_of(*maker))
                .contains(Path::new(&format!("socket:[{inode}]")))
        });
    }
}

impl Name {
    fn read(call: &Call) -> nix::Result<Option<Self>> {
        let mut bytes = [0; size_of::<libc::sockaddr_un>()];
        let bytes = bytes.get_mut(..call.int(2) as usize).ok_or(Errno::EINVAL)?;
        call.read(call.arguments[1], bytes)?;
        Ok(match bytes.strip_prefix(&FAMILY).ok_or(Errno::EINVAL)? {
            [] => None,
            [0, name @ ..] => Some(Self::Abstract(name.to_vec())),
            path => path.split(|byte| *byte == 0).next().map(|path| Self::Path(OsStr::from_bytes(path).into())),
        })
    }

    fn address(&self) -> Vec<u8> {
        match self {
            Self::Abstract(name) => [&FAMILY[..], &[0], name].concat(),
            Self::Path(path) => [&FAMILY[..], path.as_os_str().as_bytes(), &[0]].concat(),
        }
    }

    /// As `/proc/net/unix` has it, with `@` for each NUL.
    fn text(&self) -> String {
        match self {
            Self::Abstract(name) => format!("@{}", String::from_utf8_lossy(name).replace('\0', "@")),
            Self::Path(path) => path.to_string_lossy().into_owned(),
        }
    }
}

fn identify(call: &Call) -> Option<Identity> {
    let status = fs::metadata(format!("/proc/{}/fd/{}", call.thread, call.int(0))).ok()?;
    call.confirm().ok().map(|()| (status.dev(), status.ino()))
}

fn descriptors_of(process: u32) -> HashSet<PathBuf> {
    let entries = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
    entries.filter_map(|entry| fs::read_link(entry.path()).ok()).collect()
}

/// Whether an open socket is bound to the file. Naming it as a datagram socket's peer sends it nothing.
fn is_bound_to(file: &Found) -> bool {
    let probe = || Socket::new(Domain::UNIX, Type::DGRAM, None)?.connect(&SockAddr::unix(file.link())?);
    !probe().is_err_and(|error| error.raw_os_error() == Some(libc::ECONNREFUSED))
}

/// This only tells a refusal from a name that nothing has.
fn is_on_machine(name: &Name) -> bool {
    let (table, ending) = (fs::read("/proc/self/net/unix").unwrap_or_default(), format!(" {}", name.text()));
    String::from_utf8_lossy(&table).lines().any(|line| line.ends_with(&ending))
}
