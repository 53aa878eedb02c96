//! Binding, listening and connecting on the network.
//!
//! To reach an allowed host, the supervisor connects a socket of its own and puts it in the place of the caller's. The
//! process can also reach its own listeners. In a network namespace those are on a private loopback. Without one they are on
//! the machine's, and the supervisor remembers which are the process's.
//!
//! The compartments of a sandbox share a loopback. So each has an address of its own there, which the supervisor puts in
//! the place of any loopback address. Two of them can then use one port, and neither can connect to the other.

use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;
use std::{fs, io};

use nix::errno::Errno;
use nix::libc;
use nix::sys::stat::fstat;
use socket2::{Domain, Socket, Type};

use super::Supervisor;
use super::call::{Answer, Call, connect_as_given, namespace_of};
use crate::{CompartmentId, Host, RefusalKind};

/// The caller can't be interrupted while the supervisor connects for it.
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// The hosts that have names get stand-in addresses from here on, in a corner of the loopback range.
const FIRST_STAND_IN: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 1);
/// Compartments get addresses from the upper half of the loopback range.
const FIRST_PRIVATE: Ipv4Addr = Ipv4Addr::new(127, 128, 0, 1);
const PRIVATE_COUNT: u32 = (1 << 23) - 2;

pub struct Network {
    hosts: Vec<Host>,
    /// Identifies the machine's network namespace, if the process has another.
    outer_namespace: Option<u64>,
    /// The inodes of the process's listening sockets, unless it has a namespace to itself.
    listeners: HashSet<u64>,
    private_address: Option<Ipv4Addr>,
}

/// A process that may reach every port of the machine's loopback has to share it.
pub fn wants_private_loopback(hosts: &[Host]) -> bool {
    !hosts.iter().any(|host| host.port.is_none() && names(host, Ipv4Addr::LOCALHOST.into()))
}

/// With the whole network allowed, these calls are supervised only because the caller could put a Unix socket in the place
/// of the one that it names. Binding one gains it nothing, as it could then neither listen nor connect by that name.
pub fn use_open_network(call: &Call) -> nix::Result<Answer> {
    if call.number == libc::SYS_bind {
        return Ok(Answer::LeaveToKernel);
    }
    let socket = Socket::from(call.borrow(call.int(0))?);
    if ![Domain::IPV4, Domain::IPV6].contains(&socket.domain().map_err(to_errno)?) {
        return Err(Errno::EACCES);
    }
    if call.number == libc::SYS_listen {
        return done(socket.listen(call.int(1)));
    }
    let mut address = vec![0; (call.int(2) as usize).min(size_of::<libc::sockaddr_storage>())];
    call.read(call.arguments[1], &mut address)?;
    Ok(Answer::Later(Box::new(move |_| done(connect_within_limit(&socket, &address)))))
}

impl Supervisor {
    pub(super) fn connect(&self, call: &Call) -> nix::Result<Answer> {
        let mut address = read_address(call)?;
        let as_given = address;
        address.set_ip(to_loopback(address.ip().to_canonical()));
        let network = &self.network;
        let named = network.stand_ins().find(|(ip, _)| address.ip() == *ip).map(|(_, host)| host.name.clone());
        let is_allowed = network.hosts.iter().any(|host| {
            host.port.is_none_or(|port| port == address.port())
                && named.as_ref().map_or_else(|| names(host, address.ip()), |name| *name == host.name)
        });
        let is_local = named.is_none() && address.ip().is_loopback();
        let target = (named.unwrap_or_else(|| address.ip().to_string()), address.port());

        if let Some(private) = network.private_address.filter(|_| is_local && !is_allowed)
            && listeners_on(&call.thread.to_string(), address.port())
                .iter()
                .any(|inode| network.listeners.contains(inode))
        {
            if network.outer_namespace.is_none() {
                let target = (private.to_string(), address.port());
                return Ok(Answer::Later(Box::new(move |call| hand_over(call, connect_to(target).map_err(to_errno)?))));
            }
            let (socket, address) = (network.borrow(call)?, with_ip(as_given, private));
            return Ok(Answer::Later(Box::new(move |_| done(socket.connect(&address.into())))));
        }
        if is_local
            && !is_allowed
            && network.private_address.is_none()
            && is_listened_on(&call.thread.to_string(), address.port(), |inode| network.is_own(inode))
        {
            if network.outer_namespace.is_some() {
                let socket = network.borrow(call)?;
                return Ok(Answer::Later(Box::new(move |_| done(socket.connect(&as_given.into())))));
            }
        } else if !is_allowed {
            // With no listener on the machine either, the sandbox has made no difference.
            if is_local && !is_listened_on("self", address.port(), |_| true) {
                return Err(Errno::ECONNREFUSED);
            }
            let host = if target.0.contains(':') { format!("[{}]", target.0) } else { target.0 };
            self.report(call, RefusalKind::Connect, format!("{host}:{}", target.1));
            return Err(Errno::EACCES);
        }
        Ok(Answer::Later(Box::new(move |call| hand_over(call, connect_to(target).map_err(to_errno)?))))
    }

    /// On a socket that isn't bound, the kernel would listen on every interface.
    pub(super) fn listen(&self, call: &Call) -> nix::Result<Answer> {
        if self.network.outer_namespace.is_none() {
            let socket = fs::metadata(format!("/proc/{}/fd/{}", call.thread, call.int(0))).map_err(|_| Errno::EBADF)?;
            return if self.network.listeners.contains(&socket.ino()) {
                Ok(Answer::Done(Ok(())))
            } else {
                Err(Errno::EACCES)
            };
        }
        let socket = self.network.borrow(call)?;
        if self.network.private_address.is_some() && !self.network.listeners.contains(&fstat(&socket)?.st_ino) {
            return Err(Errno::EACCES);
        }
        socket.listen(call.int(1)).map_err(to_errno)?;
        if let Some(address) = socket.local_addr().ok().and_then(|address| address.as_socket()) {
            self.report(call, RefusalKind::Listen, address.port().to_string());
        }
        Ok(Answer::Done(Ok(())))
    }

    /// UDP could carry data to any host, if only in the names that it looks up.
    pub(super) fn refuse_datagrams(&self, call: &Call) -> nix::Result<Answer> {
        // A resolver's socket doesn't block. Those that do are mostly probes for IPv6 or for a route.
        if call.int(1) & libc::SOCK_NONBLOCK != 0 {
            self.report(call, RefusalKind::Lookup, String::new());
        }
        Err(Errno::EACCES)
    }
}

impl Network {
    pub fn new(hosts: Vec<Host>, has_namespace: bool, compartment: Option<CompartmentId>) -> io::Result<Self> {
        let outer_namespace =
            has_namespace.then(|| Ok::<_, io::Error>(namespace_of(&Socket::new(Domain::IPV4, Type::STREAM, None)?)?));
        let private_address = (compartment.filter(|_| wants_private_loopback(&hosts)))
            .map(|id| Ipv4Addr::from_bits(FIRST_PRIVATE.to_bits() + id % PRIVATE_COUNT));
        Ok(Self { hosts, outer_namespace: outer_namespace.transpose()?, listeners: HashSet::new(), private_address })
    }

    pub fn has_namespace(&self) -> bool {
        self.outer_namespace.is_some()
    }

    /// A name's stand-in address depends on its place in the list, so new hosts must come last.
    pub fn set_hosts(&mut self, hosts: Vec<Host>) {
        self.hosts = hosts;
    }

    pub fn has_names(&self) -> bool {
        self.stand_ins().next().is_some()
    }

    pub fn hosts_lines(&self) -> String {
        self.stand_ins().map(|(ip, host)| format!("{ip} {}\n", host.name)).collect()
    }

    pub fn bind(&mut self, call: &Call) -> nix::Result<Answer> {
        let mut address = read_address(call)?;
        if self.outer_namespace.is_some() && self.private_address.is_none() {
            return done(self.borrow(call)?.bind(&address.into()));
        }
        let as_given = address;
        address.set_ip(to_loopback(address.ip().to_canonical()));
        if !address.ip().is_loopback() {
            return Err(Errno::EADDRNOTAVAIL);
        }
        if let Some(private) = self.private_address {
            if self.outer_namespace.is_some() {
                let socket = self.borrow(call)?;
                socket.bind(&with_ip(as_given, private).into()).map_err(to_errno)?;
                self.listeners.insert(fstat(&socket)?.st_ino);
                return Ok(Answer::Done(Ok(())));
            }
            address.set_ip(private.into());
        }
        // It listens at once, since the supervisor can't get hold of the socket again.
        let listen = || {
            let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
            socket.set_reuse_address(true)?;
            socket.bind(&address.into())?;
            socket.listen(libc::SOMAXCONN).map(|()| socket)
        };
        let socket = listen().map_err(to_errno)?;
        self.listeners.insert(fstat(&socket)?.st_ino);
        hand_over(call, socket)
    }

    fn is_own(&self, inode: u64) -> bool {
        self.outer_namespace.is_some() || self.listeners.contains(&inode)
    }

    /// A socket that the supervisor handed over belongs to the machine's network, and must not be used again for another host.
    fn borrow(&self, call: &Call) -> nix::Result<Socket> {
        let socket = Socket::from(call.borrow(call.int(0))?);
        if Some(namespace_of(&socket)?) == self.outer_namespace { Err(Errno::EACCES) } else { Ok(socket) }
    }

    fn stand_ins(&self) -> impl Iterator<Item = (IpAddr, &Host)> {
        let named = self.hosts.iter().filter(|host| host.name != "localhost" && host.name.parse::<IpAddr>().is_err());
        (FIRST_STAND_IN.to_bits()..).map(|bits| Ipv4Addr::from_bits(bits).into()).zip(named)
    }
}

fn names(host: &Host, ip: IpAddr) -> bool {
    let is_usual = |ip: IpAddr| ip == Ipv4Addr::LOCALHOST || ip == Ipv6Addr::LOCALHOST;
    match host.name.parse() {
        Ok(named) => named == ip || (is_usual(named) && is_usual(ip)),
        Err(_) => host.name == "localhost" && ip.is_loopback(),
    }
}

fn to_loopback(ip: IpAddr) -> IpAddr {
    if ip.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { ip }
}

/// An IPv6 socket takes an IPv4 address in its mapped form.
fn with_ip(address: SocketAddr, ip: Ipv4Addr) -> SocketAddr {
    SocketAddr::new(if address.is_ipv4() { ip.into() } else { ip.to_ipv6_mapped().into() }, address.port())
}

fn read_address(call: &Call) -> nix::Result<SocketAddr> {
    let mut bytes = [0; size_of::<libc::sockaddr_in6>()];
    let length = (call.int(2) as usize).min(bytes.len());
    call.read(call.arguments[1], &mut bytes[..length])?;
    let port = u16::from_be_bytes([bytes[2], bytes[3]]);
    match u16::from_ne_bytes([bytes[0], bytes[1]]).into() {
        libc::AF_INET => Ok((std::array::from_fn::<_, 4, _>(|at| bytes[4 + at]), port).into()),
        libc::AF_INET6 => Ok((std::array::from_fn::<u8, 16, _>(|at| bytes[8 + at]), port).into()),
        // A Unix socket that `unix_sockets` doesn't hold is connected.
        libc::AF_UNIX => Err(Errno::EISCONN),
        _ => Err(Errno::EAFNOSUPPORT),
    }
}

/// Whether the port has listeners in this process's network, and all of them pass the test of their inodes.
fn is_listened_on(process: &str, port: u16, test: impl Fn(u64) -> bool) -> bool {
    let inodes = listeners_on(process, port);
    !inodes.is_empty() && inodes.into_iter().all(test)
}

fn listeners_on(process: &str, port: u16) -> Vec<u64> {
    const LISTENING: &str = "0A";
    let tables =
        ["tcp", "tcp6"].map(|name| fs::read_to_string(format!("/proc/{process}/net/{name}")).unwrap_or_default());
    let ending = format!(":{port:04X}");
    (tables.iter().flat_map(|table| table.lines()))
        .filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, local, _, LISTENING, _, _, _, _, _, inode, ..] if local.ends_with(&ending) => inode.parse().ok(),
            _ => None,
        })
        .collect()
}

fn connect_to(target: (String, u16)) -> io::Result<Socket> {
    let mut failure = io::Error::from(Errno::EHOSTUNREACH);
    for address in target.to_socket_addrs()? {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        // The options that the caller set on its own socket are lost, and these are the usual ones.
        socket.set_tcp_nodelay(true)?;
        socket.set_keepalive(true)?;
        match socket.connect_timeout(&address.into(), CONNECT_LIMIT) {
            Ok(()) => return Ok(socket),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// Connects a socket that the caller shares.
pub fn connect_within_limit(socket: &Socket, address: &[u8]) -> io::Result<()> {
    if socket.nonblocking()? {
        return Ok(connect_as_given(socket, address)?);
    }
    let callers_limit = socket.write_timeout()?;
    if callers_limit.is_some_and(|limit| limit <= CONNECT_LIMIT) {
        return Ok(connect_as_given(socket, address)?);
    }
    socket.set_write_timeout(Some(CONNECT_LIMIT))?;
    let connected = connect_as_given(socket, address);
    socket.set_write_timeout(callers_limit)?;
    match connected {
        Err(Errno::EAGAIN | Errno::EINPROGRESS) => Err(Errno::ETIMEDOUT.into()),
        connected => Ok(connected?),
    }
}

fn hand_over(call: &Call, socket: Socket) -> nix::Result<Answer> {
    let flags = call.field(&format!("fdinfo/{}", call.int(0)), "flags", 8)? as i32;
    socket.set_nonblocking(flags & libc::O_NONBLOCK != 0).map_err(to_errno)?;
    Ok(Answer::Done(call.replace_descriptor(call.int(0), &OwnedFd::from(socket), flags & libc::O_CLOEXEC != 0)))
}

pub fn done(result: io::Result<()>) -> nix::Result<Answer> {
    Ok(Answer::Done(result.map_err(to_errno)))
}

pub fn to_errno(error: io::Error) -> Errno {
    let unnumbered = if error.kind() == io::ErrorKind::TimedOut { Errno::ETIMEDOUT } else { Errno::EHOSTUNREACH };
    error.raw_os_error().map_or(unnumbered, Errno::from_raw)
}
