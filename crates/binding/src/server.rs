use arf_transport::{self as transport, Event, Limits, Refusal};
use mio::Poll;
use napi::bindgen_prelude::{Buffer, Either, Function};
use napi::{Env, Result};
use napi_derive::napi;

use crate::watcher::Watcher;

#[napi(object)]
pub struct ServerLimits {
    pub request_bytes: u32,
    pub connections: u32,
    pub held_bytes: u32,
}

#[napi(discriminant = "type", discriminant_case = "camelCase")]
pub enum ServerEvent {
    Request { connection: u32, body: Buffer },
    TooLarge { connection: u32 },
    Malformed { connection: u32, cause: String },
    Drained { connection: u32 },
    Left { connection: u32 },
}

/// A private local socket that yields request bodies. Once disposed of, it ignores every call.
#[napi]
pub struct Server {
    open: Option<(Watcher, transport::Server)>,
}

#[napi]
impl Server {
    #[napi(constructor)]
    pub fn new(env: &Env, path: String, limits: ServerLimits, on_ready: Function<(), ()>) -> Result<Self> {
        let limits = Limits {
            request_bytes: limits.request_bytes as usize,
            connections: limits.connections as usize,
            held_bytes: limits.held_bytes as usize,
        };
        let poll = Poll::new()?;
        let server = transport::Server::bind(path.as_ref(), limits, poll.registry().try_clone()?)?;
        Ok(Self { open: Some((Watcher::new(env, poll, on_ready)?, server)) })
    }

    #[napi]
    pub fn poll(&mut self) -> Vec<ServerEvent> {
        let Some((watcher, server)) = &mut self.open else { return Vec::new() };
        let convert = |event| match event {
            Event::Request(connection, body) => ServerEvent::Request { connection, body: Buffer::from(body) },
            Event::Refused(connection, Refusal::TooLarge) => ServerEvent::TooLarge { connection },
            Event::Refused(connection, Refusal::Malformed(cause)) => ServerEvent::Malformed { connection, cause },
            Event::Drained(connection) => ServerEvent::Drained { connection },
            Event::Left(connection) => ServerEvent::Left { connection },
        };
        server.advance(watcher.ready()).into_iter().map(convert).collect()
    }

    /// Sends a line ahead of the reply. If it returns false, a `drained` or `left` event follows.
    #[napi]
    pub fn send_line(&mut self, connection: u32, line: String) -> bool {
        self.server().is_none_or(|server| server.send_line(connection, line.into_bytes()) == 0)
    }

    /// Adds a piece to the start of the reply's body, or with null drops those that were added.
    #[napi]
    pub fn stage(&mut self, connection: u32, piece: Option<Either<String, &[u8]>>) {
        let piece = piece.map(|piece| match piece {
            Either::A(text) => text.into_bytes(),
            Either::B(bytes) => bytes.to_vec(),
        });
        if let Some(server) = self.server() {
            server.stage(connection, piece);
        }
    }

    #[napi]
    pub fn reply(&mut self, connection: u32, body: String) {
        if let Some(server) = self.server() {
            server.reply(connection, body.into_bytes());
        }
    }

    /// Whether clients can still connect, which they can't once the socket's file is deleted or replaced.
    #[napi]
    pub fn is_reachable(&mut self) -> bool {
        self.server().is_some_and(|server| server.is_reachable())
    }

    /// Replaces the socket with a new one. Open connections go on.
    #[napi]
    pub fn listen_at(&mut self, path: String) -> Result<()> {
        Ok(self.server().map_or(Ok(()), |server| server.listen_at(path.as_ref()))?)
    }

    #[napi]
    pub fn stop_listening(&mut self) {
        if let Some(server) = self.server() {
            server.stop_listening();
        }
    }

    #[napi]
    pub fn peer_pid(&mut self, connection: u32) -> Option<u32> {
        self.server()?.peer_pid(connection)
    }

    #[napi]
    pub fn has_unsent(&mut self) -> bool {
        self.server().is_some_and(|server| server.has_unsent())
    }

    #[napi]
    pub fn dispose(&mut self) {
        self.open = None;
    }

    fn server(&mut self) -> Option<&mut transport::Server> {
        self.open.as_mut().map(|(_, server)| server)
    }
}
