//! Servers that an event loop runs, such as httpuv's. A copy that replaces the original listens on their ports again.
//!
//! The original is ended only once the copy has woken, and holds the ports until then. So the copy starts with sockets that
//! are not bound and that its event loops don't watch, and binds them as soon as it can.

use std::cell::RefCell;
use std::io;
use std::net::SocketAddr;
use std::os::fd::RawFd;
use std::time::{Duration, Instant};

use nix::sys::socket::{AddressFamily, Backlog, SockFlag, SockType, SockaddrStorage};
use nix::sys::socket::{bind, getsockname, getsockopt, listen, setsockopt, socket, sockopt};
use nix::sys::stat::fstat;

use super::events::Watch;
use super::{Descriptor, sockets};
use crate::copy::threads;

const TRY_EVERY: Duration = Duration::from_millis(10);
/// Longer than the owner takes to end the original. After this, some other program has the port.
const GIVE_UP_AFTER: Duration = Duration::from_secs(10);

thread_local! {
    static WAITING: RefCell<Vec<Waiting>> = const { RefCell::new(Vec::new()) };
}

pub struct Server {
    pub descriptor: Descriptor,
    pub address: SocketAddr,
    is_only_v6: bool,
}

struct Waiting {
    server: Server,
    /// This tells the socket from whatever takes its number if its owner closes it.
    inode: u64,
    watches: Vec<(RawFd, Watch)>,
    since: Instant,
}

impl Server {
    /// Returns `None` unless the socket listens on a TCP port.
    pub fn of(descriptor: Descriptor) -> Option<Self> {
        let address = sockets::internet_address(&getsockname(descriptor.number).ok()?)?;
        let is_only_v6 = getsockopt(&descriptor, sockopt::Ipv6V6Only) == Ok(true);
        getsockopt(&descriptor, sockopt::AcceptConn).ok()?.then_some(Self { descriptor, address, is_only_v6 })
    }

    pub fn make_own(&self) -> io::Result<()> {
        let family = if self.address.is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 };
        let unbound = socket(family, SockType::Stream, SockFlag::empty(), None)?;
        // The original's last connections linger on the port.
        setsockopt(&unbound, sockopt::ReuseAddr, &true)?;
        if self.address.is_ipv6() {
            setsockopt(&unbound, sockopt::Ipv6V6Only, &self.is_only_v6)?;
        }
        self.descriptor.replace_with(&unbound)
    }

    /// `watches` are the server's entries in epoll sets, each with its set.
    pub fn listen_when_free(self, watches: Vec<(RawFd, Watch)>) -> io::Result<()> {
        let inode = fstat(self.descriptor)?.st_ino;
        WAITING
            .with_borrow_mut(|waiting| waiting.push(Waiting { server: self, inode, watches, since: Instant::now() }));
        Ok(())
    }
}

/// For a new copy, whose sockets are not those that its original was waiting with.
pub fn forget_waiting() {
    WAITING.with_borrow_mut(Vec::clear);
}

/// How long R may wait before it calls [`resume_servers`] again.
pub fn time_until_next_try() -> Option<Duration> {
    WAITING.with_borrow(|waiting| !waiting.is_empty()).then_some(TRY_EVERY)
}

pub fn resume_servers() {
    WAITING.with_borrow_mut(|waiting| {
        if waiting.is_empty() {
            return;
        }
        // A server's own thread could close its socket at any moment.
        if let Ok(_stopped) = threads::stop_all() {
            waiting.retain(|server| server.is_open() && !server.try_to_listen());
        }
        for given_up in waiting.extract_if(.., |server| server.since.elapsed() > GIVE_UP_AFTER) {
            eprintln!(
                "The server on {} has stopped, since another program has taken its port.",
                given_up.server.address
            );
        }
    });
}

impl Waiting {
    fn is_open(&self) -> bool {
        Descriptor::of(self.server.descriptor.number)
            .and_then(|now| fstat(now).ok())
            .is_some_and(|now| now.st_ino == self.inode)
    }

    fn try_to_listen(&self) -> bool {
        let Server { descriptor, address, .. } = &self.server;
        let number = descriptor.number;
        // The socket is bound already if only `listen` failed the last time.
        let _ = bind(number, &SockaddrStorage::from(*address));
        let is_bound = getsockname(number).ok().and_then(|own| sockets::internet_address(&own)) == Some(*address);
        let is_listening = is_bound && listen(descriptor, Backlog::MAXCONN).is_ok();
        if is_listening {
            self.watches.iter().for_each(|(epoll, watch)| watch.add_to(*epoll));
        }
        is_listening
    }
}
