//! The listener and its connections. When connections or memory run out, the connection that has been idle longest is
//! closed. That bounds what idle, trickling and never-reading clients can hold, with no timer.

use std::collections::HashMap;
use std::io;
use std::mem;
use std::path::Path;

use mio::{Events, Interest, Registry, Token, Waker};

use crate::connection::{Connection, Turn};
use crate::framing::Refusal;
use crate::platform::{self, Listener};

const LISTENER: Token = Token(0);
const WAKER: Token = Token(1);
const FIRST_CONNECTION: u32 = 2;
const READ_SIZE: usize = 64 << 10;
/// How many descriptors idle connections must leave free for the rest of the process, such as history and restarting R.
const SPARE_DESCRIPTORS: usize = 96;

pub struct Limits {
    pub request_bytes: usize,
    pub connections: usize,
    /// The most memory that all connections together may hold, in unfinished requests and unread replies.
    pub held_bytes: usize,
}

pub enum Event {
    /// Needs one [`Server::reply`].
    Request(u32, Vec<u8>),
    /// Needs one [`Server::reply`], after which the connection closes.
    Refused(u32, Refusal),
    /// The client has read all that [`Server::send_line`] queued.
    Drained(u32),
    /// The client left while its request was being answered.
    Left(u32),
}

pub struct Server {
    listener: Option<Listener>,
    registry: Registry,
    waker: Waker,
    limits: Limits,
    /// From this many connections on, a new one displaces an idle one.
    crowded_at: usize,
    connections: HashMap<u32, Connection>,
    next_id: u32,
    /// Connections that get a turn in the next `advance`, whether or not the poll reports them.
    due: Vec<u32>,
    /// Clients may be waiting in the listener's backlog.
    accept_due: bool,
    events: Vec<Event>,
    scratch: Box<[u8]>,
}

impl Server {
    pub fn bind(path: &Path, limits: Limits, registry: Registry) -> io::Result<Self> {
        Ok(Self {
            listener: Some(Listener::bind(path, &registry, LISTENER)?),
            waker: Waker::new(&registry, WAKER)?,
            registry,
            limits,
            crowded_at: platform::most_descriptors().saturating_sub(SPARE_DESCRIPTORS),
            connections: HashMap::new(),
            next_id: FIRST_CONNECTION,
            due: Vec::new(),
            accept_due: false,
            events: Vec::new(),
            scratch: vec![0; READ_SIZE].into(),
        })
    }

    /// Does the work that a poll's events allow.
    pub fn advance(&mut self, ready: &Events) -> Vec<Event> {
        for event in ready {
            let id = event.token().0 as u32;
            if event.token() == LISTENER {
                self.accept_due = true;
            } else if let Some(connection) = self.connections.get_mut(&id) {
                connection.note(event);
                self.due.push(id);
            }
        }
        for id in mem::take(&mut self.due) {
            self.give_turn(id);
        }
        self.accept_waiting();
        mem::take(&mut self.events)
    }

    /// Sends a line ahead of the reply. Returns how many bytes the client has yet to read.
    pub fn send_line(&mut self, id: u32, line: Vec<u8>) -> usize {
        let Some(connection) = self.connections.get_mut(&id) else { return 0 };
        connection.send_line(line);
        connection.unsent()
    }

    /// Adds a piece to the start of the reply's body, or with `None` drops those that were added.
    pub fn stage(&mut self, id: u32, piece: Option<Vec<u8>>) {
        if let Some(connection) = self.connections.get_mut(&id) {
            connection.stage(piece);
        }
    }

    /// An empty body is sent as "no content".
    pub fn reply(&mut self, id: u32, body: Vec<u8>) {
        let Some(connection) = self.connections.get_mut(&id) else { return };
        if connection.send_last(body) || self.accept_due {
            self.schedule(id);
        }
        self.keep_within_budget(id);
    }

    /// Whether a new client can connect, which it can't once the socket's file has been deleted or replaced.
    pub fn is_reachable(&self) -> bool {
        self.listener.as_ref().is_some_and(Listener::is_reachable)
    }

    /// Replaces the socket with a new one, or changes nothing if that fails. Open connections go on.
    pub fn listen_at(&mut self, path: &Path) -> io::Result<()> {
        let listener = Listener::bind(path, &self.registry, LISTENER)?;
        // Clients that are waiting in the old socket's backlog are accepted first, or closing it would drop them.
        self.accept_due = true;
        self.accept_waiting();
        self.listener = Some(listener);
        // Their requests are handed over by the next `advance`.
        let _ = self.waker.wake();
        Ok(())
    }

    /// Removes the socket. Open connections go on.
    pub fn stop_listening(&mut self) {
        self.listener = None;
    }

    /// The process that made the connection, if the system can name it.
    pub fn peer_pid(&self, id: u32) -> Option<u32> {
        platform::peer_pid(&self.connections.get(&id)?.stream).filter(|pid| *pid != 0)
    }

    pub fn has_unsent(&self) -> bool {
        self.connections.values().any(|connection| connection.unsent() > 0)
    }

    fn accept_waiting(&mut self) {
        while self.accept_due {
            let Some(listener) = &mut self.listener else { return };
            match listener.accept(&self.registry) {
                Ok(Some(stream)) => self.admit(stream),
                Ok(None) => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.accept_due = false,
                // The process is out of descriptors. If no idle connection can be closed, the next reply tries again.
                Err(_) if listener.has_waiting() => {
                    if !self.evict_idle() {
                        return;
                    }
                }
                Err(_) => self.accept_due = false,
            }
        }
    }

    fn admit(&mut self, stream: platform::Stream) {
        if self.connections.len() >= self.crowded_at {
            self.evict_idle();
        }
        if self.connections.len() >= self.limits.connections && !self.evict(|_, other| !other.is_answering()) {
            return;
        }
        let id = self.next_id;
        self.next_id = id.checked_add(1).unwrap_or(FIRST_CONNECTION);
        let mut connection = Connection::new(stream, self.limits.request_bytes);
        let interest = Interest::READABLE | Interest::WRITABLE;
        if platform::watch(&self.registry, &mut connection.stream, Token(id as usize), interest).is_ok() {
            self.connections.insert(id, connection);
            self.give_turn(id);
        }
    }

    fn give_turn(&mut self, id: u32) {
        let Some(connection) = self.connections.get_mut(&id) else { return };
        match connection.turn(&mut self.scratch) {
            Turn::Waiting => {}
            Turn::Unfinished => self.schedule(id),
            Turn::Request(body) => {
                self.events.push(Event::Request(id, body));
                if connection.has_hung_up() {
                    self.schedule(id);
                }
            }
            Turn::Refused(refusal) => self.events.push(Event::Refused(id, refusal)),
            Turn::Drained => self.events.push(Event::Drained(id)),
            Turn::Closed => self.close(id),
        }
        self.keep_within_budget(id);
    }

    fn schedule(&mut self, id: u32) {
        self.due.push(id);
        let _ = self.waker.wake();
    }

    fn evict_idle(&mut self) -> bool {
        self.evict(|_, connection| !connection.is_answering() && connection.unsent() == 0)
    }

    /// Closes connections that hold much memory until the total is within the limit. The one that has just grown is
    /// spared, so that any single request or reply gets through.
    fn keep_within_budget(&mut self, grown: u32) {
        if self.connections.get(&grown).is_none_or(|connection| connection.held() < READ_SIZE) {
            return;
        }
        while self.connections.values().map(Connection::held).sum::<usize>() > self.limits.held_bytes
            && self.evict(|id, connection| id != grown && connection.held() >= READ_SIZE && !connection.is_answering())
        {
        }
    }

    fn evict(&mut self, eligible: impl Fn(u32, &Connection) -> bool) -> bool {
        let candidates = self.connections.iter().filter(|(id, connection)| eligible(**id, connection));
        let longest_idle = candidates.min_by_key(|(_, connection)| connection.last_active).map(|(id, _)| *id);
        longest_idle.inspect(|id| self.close(*id)).is_some()
    }

    fn close(&mut self, id: u32) {
        if self.connections.remove(&id).is_some_and(|connection| connection.is_answering()) {
            self.events.push(Event::Left(id));
        }
    }
}
