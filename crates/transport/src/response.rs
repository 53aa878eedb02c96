//! The bytes of HTTP responses, queued until the client takes them. The status is 200 whatever the body says.

use std::collections::VecDeque;
use std::io::{self, Write};

#[derive(Default)]
pub struct Outbox {
    unsent: VecDeque<u8>,
    /// The head of a response in several parts has been queued, and its last part hasn't.
    streaming: bool,
}

impl Outbox {
    pub fn len(&self) -> usize {
        self.unsent.len()
    }

    pub fn queue_continue(&mut self) {
        self.unsent.extend(b"HTTP/1.1 100 Continue\r\n\r\n");
    }

    /// Queues one line of a streamed response. Without keep-alive, closing marks the end, so chunks aren't needed.
    pub fn queue_line(&mut self, line: &[u8], keep_alive: bool) {
        if !self.streaming {
            self.streaming = true;
            let framing = if keep_alive { "Transfer-Encoding: chunked\r\n" } else { "" };
            self.queue_head("200 OK", &format!("Content-Type: application/x-ndjson\r\n{framing}"), keep_alive);
        }
        if keep_alive {
            self.unsent.extend(format!("{:x}\r\n", line.len() + 1).as_bytes());
        }
        self.unsent.extend(line);
        self.unsent.extend(if keep_alive { &b"\n\r\n"[..] } else { b"\n" });
    }

    /// Queues a whole response, or the last line of one.
    pub fn queue_last(&mut self, body: &[u8], keep_alive: bool) {
        if self.streaming {
            self.queue_line(body, keep_alive);
            self.streaming = false;
            if keep_alive {
                self.unsent.extend(b"0\r\n\r\n");
            }
        } else if body.is_empty() {
            self.queue_head("204 No Content", "", keep_alive);
        } else {
            let headers = format!("Content-Type: application/json\r\nContent-Length: {}\r\n", body.len());
            self.queue_head("200 OK", &headers, keep_alive);
            self.unsent.extend(body);
        }
    }

    /// Writes until the queue is empty or the stream is full.
    pub fn flush(&mut self, stream: &mut impl Write) -> io::Result<()> {
        while !self.unsent.is_empty() {
            match stream.write(self.unsent.as_slices().0) {
                Ok(count) => drop(self.unsent.drain(..count)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(()),
                Err(error) => return Err(error),
            }
        }
        // A connection that is kept alive must not keep the memory of its largest reply.
        self.unsent.shrink_to(4096);
        Ok(())
    }

    fn queue_head(&mut self, status: &str, headers: &str, keep_alive: bool) {
        let connection = if keep_alive { "" } else { "Connection: close\r\n" };
        self.unsent.extend(format!("HTTP/1.1 {status}\r\n{headers}{connection}\r\n").as_bytes());
    }
}
