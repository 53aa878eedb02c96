//! One client's connection. Its next request is read only once the last reply has been sent, so replies keep their
//! order, and a client that never reads can't make them pile up.

use std::io::{self, Read};
use std::mem;
use std::time::Instant;

use crate::framing::{Decoder, Refusal, Step};
use crate::platform::{self, Stream};
use crate::response::Outbox;

/// The most reads from one connection in one turn, so that a fast sender can't starve the others.
const READS_PER_TURN: usize = 16;

#[derive(PartialEq)]
enum Phase {
    Reading,
    /// A request has been handed over and its reply isn't complete.
    Answering,
    /// The last reply is queued.
    Finishing,
    /// The last reply is sent. Closing a socket with unread input resets it, and the client could lose the reply, so
    /// the remaining input is read and discarded first.
    Lingering,
}

pub enum Turn {
    Waiting,
    /// There may be more to read. The poll reports only new input, so the server must schedule another turn.
    Unfinished,
    Request(Vec<u8>),
    Refused(Refusal),
    /// The client had fallen behind a streamed reply, and has now caught up.
    Drained,
    Closed,
}

pub struct Connection {
    pub stream: Stream,
    pub last_active: Instant,
    decoder: Decoder,
    outbox: Outbox,
    phase: Phase,
    keep_alive: bool,
    readable: bool,
    /// The client has shut its writing side, so the input must be read to its end.
    input_ending: bool,
    hung_up: bool,
    backlogged: bool,
    /// How much of a refused request the client has yet to send, if it stated its length.
    refused_bytes: usize,
}

impl Connection {
    pub fn new(stream: Stream, max_body: usize) -> Self {
        Self {
            stream,
            last_active: Instant::now(),
            decoder: Decoder::new(max_body),
            outbox: Outbox::default(),
            phase: Phase::Reading,
            keep_alive: false,
            readable: true,
            input_ending: false,
            hung_up: false,
            backlogged: false,
            refused_bytes: 0,
        }
    }

    pub fn note(&mut self, event: &mio::event::Event) {
        self.readable |= event.is_readable() || event.is_read_closed();
        self.input_ending |= event.is_read_closed();
        self.hung_up |= platform::has_hung_up(&self.stream, event);
    }

    pub fn is_answering(&self) -> bool {
        self.phase == Phase::Answering
    }

    pub fn unsent(&self) -> usize {
        self.outbox.len()
    }

    pub fn held(&self) -> usize {
        self.decoder.held() + self.outbox.len()
    }

    pub fn stage(&mut self, piece: Option<Vec<u8>>) {
        self.outbox.stage(piece);
    }

    pub fn send_line(&mut self, line: Vec<u8>) {
        self.outbox.queue_line(vec![line], self.keep_alive);
        self.flush();
        self.backlogged = self.outbox.len() > 0;
    }

    /// Queues the reply. Returns whether the server must schedule a turn, for input or a hang-up that the poll has
    /// reported already and won't report again.
    pub fn send_last(&mut self, body: Vec<u8>) -> bool {
        self.outbox.queue_last(body, self.keep_alive);
        self.phase = if self.keep_alive { Phase::Reading } else { Phase::Finishing };
        self.backlogged = false;
        self.flush();
        self.readable || self.hung_up || self.decoder.held() > 0
    }

    pub fn turn(&mut self, scratch: &mut [u8]) -> Turn {
        self.flush();
        let blocked = self.outbox.len() > 0;
        match self.phase {
            // A request that was sent whole still counts when its client has left.
            Phase::Reading if !blocked => self.read_request(scratch),
            _ if self.hung_up => Turn::Closed,
            Phase::Answering if !blocked && mem::take(&mut self.backlogged) => Turn::Drained,
            // A pipe has to be closed to end the reply, but not while the client is writing, since it would then read nothing.
            Phase::Lingering if platform::CAN_END_OUTPUT || self.refused_bytes > 0 => self.discard_input(scratch),
            Phase::Lingering => Turn::Closed,
            _ => Turn::Waiting,
        }
    }

    fn flush(&mut self) {
        let before = self.outbox.len();
        self.hung_up |= self.outbox.flush(&mut self.stream).is_err();
        if self.outbox.len() < before {
            self.last_active = Instant::now();
        }
        if self.phase == Phase::Finishing && self.outbox.len() == 0 {
            self.phase = Phase::Lingering;
            platform::end_output(&mut self.stream);
        }
    }

    fn read_request(&mut self, scratch: &mut [u8]) -> Turn {
        for _ in 0..READS_PER_TURN {
            let mut step = self.decoder.next();
            if step == Ok(None) {
                match self.read(scratch) {
                    None => return Turn::Waiting,
                    Some(0) => step = self.decoder.end(),
                    Some(count) => {
                        self.decoder.push(&scratch[..count]);
                        continue;
                    }
                }
            }
            match step {
                Ok(None) => return Turn::Closed,
                Ok(Some(Step::Continue)) => {
                    self.outbox.queue_continue();
                    self.flush();
                }
                Ok(Some(Step::Request { body, keep_alive })) => {
                    (self.phase, self.keep_alive) = (Phase::Answering, keep_alive);
                    return Turn::Request(body);
                }
                Err(refusal) => {
                    self.refused_bytes = self.decoder.refused_bytes;
                    (self.phase, self.keep_alive, self.decoder) = (Phase::Answering, false, Decoder::new(0));
                    return Turn::Refused(refusal);
                }
            }
        }
        Turn::Unfinished
    }

    /// Whether the client has left. If it left before its request was handed over, the poll won't report that again.
    pub fn has_hung_up(&self) -> bool {
        self.hung_up
    }

    fn discard_input(&mut self, scratch: &mut [u8]) -> Turn {
        for _ in 0..READS_PER_TURN {
            match self.read(scratch) {
                None => return Turn::Waiting,
                Some(0) => return Turn::Closed,
                Some(count) if count >= self.refused_bytes && !platform::CAN_END_OUTPUT => return Turn::Closed,
                Some(count) => self.refused_bytes = self.refused_bytes.saturating_sub(count),
            }
        }
        Turn::Unfinished
    }

    /// Returns `None` when nothing is waiting, and 0 at the end of the input.
    fn read(&mut self, scratch: &mut [u8]) -> Option<usize> {
        if !self.readable {
            return None;
        }
        match self.stream.read(scratch) {
            Ok(count) => {
                // A read that doesn't fill the buffer has emptied the socket, so no further call is needed to learn
                // that.
                self.readable = count == scratch.len() || count == 0 || self.input_ending;
                self.last_active = Instant::now();
                Some(count)
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.readable = false;
                None
            }
            Err(_) => Some(0),
        }
    }
}
