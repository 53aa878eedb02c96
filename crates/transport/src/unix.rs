//! A Unix socket that only its own user can reach.

use std::fs;
use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use mio::net::UnixListener;
use mio::{Interest, Registry, Token};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::socket::{self, AddressFamily, Backlog, SockFlag, SockType, UnixAddr};
use nix::sys::stat::Mode;
use nix::unistd::geteuid;

pub type Stream = mio::net::UnixStream;

pub const CAN_END_OUTPUT: bool = true;

/// Dropping it removes the socket's file.
pub struct Listener {
    socket: UnixListener,
    path: PathBuf,
    /// The file's device and inode. The open socket keeps the inode in use, so no other file can be given its number.
    identity: (u64, u64),
}

impl Listener {
    pub fn bind(path: &Path, registry: &Registry, token: Token) -> io::Result<Self> {
        let address = UnixAddr::new(path).map_err(|_| too_long(path))?;
        let socket = match bind_privately(&address) {
            Err(Errno::EADDRINUSE) => {
                remove_dead_socket(path)?;
                bind_privately(&address)
            }
            other => other,
        }?;
        let socket = std::os::unix::net::UnixListener::from(socket);
        socket.set_nonblocking(true)?;
        let identity = identity_of(path)?;
        let mut listener = Self { socket: UnixListener::from_std(socket), path: path.to_owned(), identity };
        socket::listen(&listener.socket, Backlog::MAXCONN)?;
        registry.register(&mut listener.socket, token, Interest::READABLE)?;
        Ok(listener)
    }

    /// Returns `None` for a peer that was dropped because it is another user.
    pub fn accept(&mut self, _: &Registry) -> io::Result<Option<Stream>> {
        let (stream, _) = self.socket.accept()?;
        Ok((peer_uid(&stream) == Ok(geteuid().as_raw())).then_some(stream))
    }

    /// Whether the path still leads to this socket.
    pub fn is_reachable(&self) -> bool {
        identity_of(&self.path).is_ok_and(|identity| identity == self.identity)
    }

    /// Whether a client is waiting. `accept` can't tell us when descriptors have run out, since it then fails either
    /// way.
    pub fn has_waiting(&self) -> bool {
        poll(&mut [PollFd::new(self.socket.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // Someone may have removed the file and put a socket of their own there.
        if self.is_reachable() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

pub fn most_descriptors() -> usize {
    getrlimit(Resource::RLIMIT_NOFILE).map_or(usize::MAX, |(soft, _)| soft as usize)
}

pub fn watch(registry: &Registry, stream: &mut Stream, token: Token, interest: Interest) -> io::Result<()> {
    registry.register(stream, token, interest)
}

pub fn end_output(stream: &mut Stream) {
    let _ = stream.shutdown(Shutdown::Write);
}

/// A client that has only shut its writing side is still there.
pub fn has_hung_up(_: &Stream, event: &mio::event::Event) -> bool {
    event.is_write_closed() || event.is_error()
}

fn identity_of(path: &Path) -> io::Result<(u64, u64)> {
    fs::symlink_metadata(path).map(|file| (file.dev(), file.ino()))
}

fn too_long(path: &Path) -> io::Error {
    let most = size_of::<nix::libc::sockaddr_un>() - std::mem::offset_of!(nix::libc::sockaddr_un, sun_path) - 1;
    let message = format!("the path is too long for a socket: {} bytes, at most {most}", path.as_os_str().len());
    io::Error::new(ErrorKind::InvalidInput, message)
}

fn remove_dead_socket(path: &Path) -> io::Result<()> {
    let in_the_way = |cause| Err(io::Error::new(ErrorKind::AddrInUse, cause));
    let file = fs::symlink_metadata(path)?;
    if !file.file_type().is_socket() {
        return in_the_way("something that is not a socket is already there");
    }
    if file.uid() != geteuid().as_raw() {
        return in_the_way("another user's socket is already there");
    }
    match Stream::connect(path) {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path),
        _ => in_the_way("it is already in use by a running server"),
    }
}

/// On Linux the file takes the mode that the socket had before `bind`, so the process-wide umask needn't change.
#[cfg(target_os = "linux")]
fn bind_privately(address: &UnixAddr) -> nix::Result<OwnedFd> {
    let socket = socket::socket(AddressFamily::Unix, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?;
    nix::sys::stat::fchmod(&socket, Mode::S_IRUSR | Mode::S_IWUSR)?;
    socket::bind(socket.as_raw_fd(), address)?;
    Ok(socket)
}

#[cfg(not(target_os = "linux"))]
fn bind_privately(address: &UnixAddr) -> nix::Result<OwnedFd> {
    use nix::fcntl::{FcntlArg, FdFlag, fcntl};
    let socket = socket::socket(AddressFamily::Unix, SockType::Stream, SockFlag::empty(), None)?;
    fcntl(&socket, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    let previous = nix::sys::stat::umask(Mode::S_IXUSR | Mode::S_IRWXG | Mode::S_IRWXO);
    let bound = socket::bind(socket.as_raw_fd(), address);
    nix::sys::stat::umask(previous);
    bound.map(|()| socket)
}

#[cfg(target_os = "linux")]
fn peer_uid(stream: &Stream) -> nix::Result<u32> {
    Ok(socket::getsockopt(stream, socket::sockopt::PeerCredentials)?.uid())
}

#[cfg(not(target_os = "linux"))]
fn peer_uid(stream: &Stream) -> nix::Result<u32> {
    Ok(nix::unistd::getpeereid(stream)?.0.as_raw())
}

pub fn peer_pid(stream: &Stream) -> Option<u32> {
    #[cfg(target_os = "linux")]
    let pid = socket::getsockopt(stream, socket::sockopt::PeerCredentials).ok()?.pid();
    #[cfg(not(target_os = "linux"))]
    let pid = socket::getsockopt(stream, socket::sockopt::LocalPeerPid).ok()?;
    pid.try_into().ok()
}
