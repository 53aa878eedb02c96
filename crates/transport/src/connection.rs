//! One client. It has one request in hand at a time, so replies keep their order and a client that never reads stops
//! being read.

use std::io::{self, Read};
use std::mem;
use std::time::Instant;

use crate::framing::{Decoder, Refusal, Step};
use crate::platform::{self, Stream};
use crate::response::Outbox;

/// Reads in one turn, so that a fast sender can't starve the others.
const READS_PER_TURN: usize = 16;

#[derive(PartialEq)]
enum Phase {
    Reading,
    /// A request has been handed over and its reply isn't complete.
    Answering,
    /// The last reply is queued.
    Finishing,
    /// The last reply is sent. Closing on unread input would make the client lose it, so input is thrown away first.
    Lingering,
}

pub enum Turn {
    Waiting,
    /// There is more to read, and no event will say so.
    Unfinished,
    Request(Vec<u8>),
    Refused(Refusal),
    /// A reply in several parts had a backlog, and has none now.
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

    pub fn send_line(&mut self, line: &[u8]) {
        self.outbox.queue_line(line, self.keep_alive);
        self.flush();
        self.backlogged = self.outbox.len() > 0;
    }

    /// Returns whether the connection needs a turn, for which no event may come.
    pub fn send_last(&mut self, body: &[u8]) -> bool {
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
            Phase::Lingering if platform::CAN_END_OUTPUT => self.discard_input(scratch),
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
                    (self.phase, self.keep_alive, self.decoder) = (Phase::Answering, false, Decoder::new(0));
                    return Turn::Refused(refusal);
                }
            }
        }
        Turn::Unfinished
    }

    /// Whether the client left before its request was handed over, so that no further event will tell of it.
    pub fn has_hung_up(&self) -> bool {
        self.hung_up
    }

    fn discard_input(&mut self, scratch: &mut [u8]) -> Turn {
        for _ in 0..READS_PER_TURN {
            match self.read(scratch) {
                None => return Turn::Waiting,
                Some(0) => return Turn::Closed,
                Some(_) => {}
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
                // A short read has emptied the socket, which saves asking again.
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
