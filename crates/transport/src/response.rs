//! The bytes of HTTP responses, queued until the client takes them. The status is 200 whatever the body says.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::mem;

/// Shorter pieces are joined, so that a small response is one write.
const JOINED_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Outbox {
    /// A large response stays in the pieces that it came in, so that it is never copied as a whole.
    unsent: VecDeque<Vec<u8>>,
    /// How much of the first piece has been written.
    written: usize,
    length: usize,
    /// The start of the reply's body, which can't be sent until its length is known.
    staged: Vec<Vec<u8>>,
    /// The head of a response in several parts has been queued, and its last part hasn't.
    streaming: bool,
}

impl Outbox {
    pub fn len(&self) -> usize {
        self.length
    }

    pub fn queue_continue(&mut self) {
        self.push(b"HTTP/1.1 100 Continue\r\n\r\n".into());
    }

    /// Adds to the start of the reply's body, or with `None` drops what has been added.
    pub fn stage(&mut self, piece: Option<Vec<u8>>) {
        match piece {
            Some(piece) => self.staged.push(piece),
            None => self.staged = Vec::new(),
        }
    }

    /// Queues one line of a streamed response. Without keep-alive, closing marks the end, so chunks aren't needed.
    pub fn queue_line(&mut self, line: Vec<Vec<u8>>, keep_alive: bool) {
        if !self.streaming {
            self.streaming = true;
            let framing = if keep_alive { "Transfer-Encoding: chunked\r\n" } else { "" };
            self.queue_head("200 OK", &format!("Content-Type: application/x-ndjson\r\n{framing}"), keep_alive);
        }
        if keep_alive {
            self.push(format!("{:x}\r\n", length_of(&line) + 1).into());
        }
        line.into_iter().for_each(|piece| self.push(piece));
        self.push(if keep_alive { b"\n\r\n".into() } else { b"\n".into() });
    }

    /// Queues a whole response, or the last line of one. Its body is what was staged, and then `end`.
    pub fn queue_last(&mut self, end: Vec<u8>, keep_alive: bool) {
        let mut body = mem::take(&mut self.staged);
        body.push(end);
        if self.streaming {
            self.queue_line(body, keep_alive);
            self.streaming = false;
            if keep_alive {
                self.push(b"0\r\n\r\n".into());
            }
        } else if length_of(&body) == 0 {
            self.queue_head("204 No Content", "", keep_alive);
        } else {
            let headers = format!("Content-Type: application/json\r\nContent-Length: {}\r\n", length_of(&body));
            self.queue_head("200 OK", &headers, keep_alive);
            body.into_iter().for_each(|piece| self.push(piece));
        }
    }

    /// Writes until the queue is empty or the stream is full.
    pub fn flush(&mut self, stream: &mut impl Write) -> io::Result<()> {
        while let Some(piece) = self.unsent.front() {
            let count = match stream.write(&piece[self.written..]) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(()),
                written => written?,
            };
            self.length -= count;
            self.written += count;
            if self.written == piece.len() {
                self.written = 0;
                self.unsent.pop_front();
            }
        }
        Ok(())
    }

    fn queue_head(&mut self, status: &str, headers: &str, keep_alive: bool) {
        let connection = if keep_alive { "" } else { "Connection: close\r\n" };
        self.push(format!("HTTP/1.1 {status}\r\n{headers}{connection}\r\n").into());
    }

    fn push(&mut self, piece: Vec<u8>) {
        self.length += piece.len();
        match self.unsent.back_mut() {
            Some(last) if last.len() + piece.len() <= JOINED_BYTES || piece.is_empty() => last.extend(piece),
            _ => self.unsent.push_back(piece),
        }
    }
}

fn length_of(pieces: &[Vec<u8>]) -> usize {
    pieces.iter().map(Vec::len).sum()
}
