//! What a socket is at a checkpoint, and what stands in for it in a copy.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{AddressFamily, MsgFlags, SockFlag, SockType, SockaddrStorage};
use nix::sys::socket::{getpeername, getsockname, getsockopt, recv, send, socketpair, sockopt};

use super::{Descriptor, Lost, MOST_UNREAD_BYTES, Maker};

/// Two sockets that lead to each other, by which a library wakes itself. Each end has its descriptors and its unread bytes.
pub struct Pair {
    kind: SockType,
    ends: [(Vec<Descriptor>, Vec<u8>); 2],
}

impl Pair {
    /// `sockets` have the same label, and each comes with its inode. Returns `None` unless both ends are among them.
    pub fn of(sockets: &[(u64, Descriptor)]) -> Option<Self> {
        let (first, second): (Vec<_>, Vec<_>) = sockets.iter().partition(|(inode, _)| *inode == sockets[0].0);
        let describe = |end: Vec<(u64, Descriptor)>| {
            let mut unread = vec![0; MOST_UNREAD_BYTES];
            let count = recv(end.first()?.1.number, &mut unread, MsgFlags::MSG_PEEK | MsgFlags::MSG_DONTWAIT);
            Some((end.iter().map(|(_, descriptor)| *descriptor).collect(), unread[..count.unwrap_or(0)].to_vec()))
        };
        Some(Self {
            kind: getsockopt(&sockets[0].1, sockopt::SockType).ok()?,
            ends: [describe(first)?, describe(second)?],
        })
    }

    pub fn descriptors(&self) -> impl Iterator<Item = &Descriptor> {
        self.ends.iter().flat_map(|(descriptors, _)| descriptors)
    }

    pub fn make_own(&self) -> io::Result<()> {
        let (first, second) = socketpair(AddressFamily::Unix, self.kind, None, SockFlag::empty())?;
        for ((descriptors, unread), (end, peer)) in self.ends.iter().zip([(&first, &second), (&second, &first)]) {
            if !unread.is_empty() {
                send(peer.as_raw_fd(), unread, MsgFlags::MSG_DONTWAIT)?;
            }
            descriptors.iter().try_for_each(|descriptor| descriptor.replace_with(end))?;
        }
        Ok(())
    }
}

pub fn describe(socket: &Descriptor, inode: u64) -> Lost {
    let name = |address: SockaddrStorage| match address.as_unix_addr() {
        Some(local) => local.path().map(|path| path.to_string_lossy().into_owned()),
        None => internet_address(&address).map(|address| address.to_string()),
    };
    if getsockopt(socket, sockopt::AcceptConn) == Ok(true) {
        return Lost::Server(getsockname(socket.number).ok().and_then(name).unwrap_or_default());
    }
    let mut state = [PollFd::new(socket.as_fd(), PollFlags::empty())];
    let has_hung_up = poll(&mut state, PollTimeout::ZERO) == Ok(1);
    match getpeername(socket.number) {
        Ok(peer) if !has_hung_up => {
            Lost::Socket { peer: name(peer).unwrap_or_default(), maker: Maker::of(socket.number, inode) }
        }
        _ => Lost::Unconnected,
    }
}

pub fn internet_address(address: &SockaddrStorage) -> Option<std::net::SocketAddr> {
    let v4 = address.as_sockaddr_in().map(|address| (*address).into());
    v4.or_else(|| address.as_sockaddr_in6().map(|address| (*address).into()))
}

/// A socket whose peer has closed it, which is a failure that every library with a connection is written to meet.
pub fn hung_up() -> io::Result<OwnedFd> {
    Ok(socketpair(AddressFamily::Unix, SockType::Stream, None, SockFlag::empty())?.0)
}
