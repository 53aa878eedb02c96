//! Cuts a connection's bytes into request bodies.

mod head;
mod json_end;
#[cfg(test)]
mod tests;

use std::mem;

use head::Body;
use json_end::JsonEnd;

/// The limit on an HTTP head, a chunk's size line or a trailer line.
const MAX_HEAD: usize = 16 << 10;

#[derive(Debug, PartialEq)]
pub enum Refusal {
    TooLarge,
    Malformed(String),
}

#[derive(Debug, PartialEq)]
pub enum Step {
    /// The client waits for `100 Continue` before it sends the body.
    Continue,
    Request {
        body: Vec<u8>,
        keep_alive: bool,
    },
}

enum Expecting {
    Start,
    Json(JsonEnd),
    /// This many more bytes of a body of known length.
    Body(usize),
    ChunkSize,
    /// This many more bytes of a chunk.
    Chunk(usize),
    ChunkEnd,
    Trailer,
}

pub struct Decoder {
    /// After a refusal, how much of the request's stated length is still to come.
    pub refused_bytes: usize,
    max_body: usize,
    input: Vec<u8>,
    /// How much of `input` has been decoded. That part is removed at the next `push`, since removing it after each of
    /// many small chunks would take quadratic time.
    consumed: usize,
    expecting: Expecting,
    body: Vec<u8>,
    keep_alive: bool,
}

impl Decoder {
    pub fn new(max_body: usize) -> Self {
        Self {
            refused_bytes: 0,
            max_body,
            input: Vec::new(),
            consumed: 0,
            expecting: Expecting::Start,
            body: Vec::new(),
            keep_alive: false,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.input.drain(..mem::take(&mut self.consumed));
        self.input.extend_from_slice(bytes);
    }

    /// The bytes kept for requests that have not been handed over.
    pub fn held(&self) -> usize {
        self.input.len() - self.consumed + self.body.len()
    }

    /// Returns `None` when more bytes are needed.
    pub fn next(&mut self) -> Result<Option<Step>, Refusal> {
        loop {
            let rest = &self.input[self.consumed..];
            match &mut self.expecting {
                Expecting::Start => {
                    self.consumed += rest.len() - rest.trim_ascii_start().len();
                    let rest = rest.trim_ascii_start();
                    match head::is_http(rest) {
                        None => return Ok(None),
                        Some(false) => (self.expecting, self.keep_alive) = (Expecting::Json(JsonEnd::default()), false),
                        Some(true) => {
                            let Some(head) = head::parse(&rest[..rest.len().min(MAX_HEAD)])? else {
                                return need_more(rest);
                            };
                            self.consumed += head.length;
                            self.keep_alive = head.keep_alive;
                            self.expecting = match head.body {
                                Body::Length(length) if length > self.max_body => {
                                    if !head.expects_continue {
                                        self.refused_bytes = length.saturating_sub(self.input.len() - self.consumed);
                                    }
                                    return Err(Refusal::TooLarge);
                                }
                                Body::Length(length) => Expecting::Body(length),
                                Body::Chunked => Expecting::ChunkSize,
                                Body::Unstated => Expecting::Json(JsonEnd::default()),
                            };
                            if head.expects_continue {
                                return Ok(Some(Step::Continue));
                            }
                        }
                    }
                }
                Expecting::Json(end) => {
                    let length = end.find(rest);
                    if length.unwrap_or(rest.len()) > self.max_body {
                        return Err(Refusal::TooLarge);
                    }
                    return Ok(length.map(|length| {
                        self.take_body(length);
                        self.finish()
                    }));
                }
                Expecting::Body(0) => return Ok(Some(self.finish())),
                Expecting::Chunk(0) => self.expecting = Expecting::ChunkEnd,
                Expecting::Body(_) | Expecting::Chunk(_) if rest.is_empty() => return Ok(None),
                Expecting::Body(missing) | Expecting::Chunk(missing) => {
                    let length = rest.len().min(*missing);
                    *missing -= length;
                    self.take_body(length);
                }
                Expecting::ChunkSize => {
                    let parsed = httparse::parse_chunk_size(&rest[..rest.len().min(MAX_HEAD)]);
                    let parsed = parsed.map_err(|error| Refusal::Malformed(error.to_string()))?;
                    let httparse::Status::Complete((length, size)) = parsed else { return need_more(rest) };
                    if size > (self.max_body - self.body.len()) as u64 {
                        return Err(Refusal::TooLarge);
                    }
                    self.consumed += length;
                    self.expecting = if size == 0 { Expecting::Trailer } else { Expecting::Chunk(size as usize) };
                }
                Expecting::ChunkEnd | Expecting::Trailer => {
                    let Some(end) = rest.iter().take(MAX_HEAD).position(|byte| *byte == b'\n') else {
                        return need_more(rest);
                    };
                    let blank = rest[..end].trim_ascii().is_empty();
                    self.consumed += end + 1;
                    match (&self.expecting, blank) {
                        (Expecting::ChunkEnd, true) => self.expecting = Expecting::ChunkSize,
                        (Expecting::ChunkEnd, false) => {
                            return Err(Refusal::Malformed("a chunk overruns its size".into()));
                        }
                        (_, true) => return Ok(Some(self.finish())),
                        (_, false) => {}
                    }
                }
            }
        }
    }

    /// Call when the client will send no more. Unfinished JSON is handed over as it is, and unfinished HTTP is refused.
    pub fn end(&mut self) -> Result<Option<Step>, Refusal> {
        match self.expecting {
            Expecting::Start if self.held() == 0 => Ok(None),
            Expecting::Json(_) => {
                self.take_body(self.held());
                Ok(Some(self.finish()))
            }
            _ => Err(Refusal::Malformed("the request was cut short".into())),
        }
    }

    fn take_body(&mut self, length: usize) {
        self.body.extend_from_slice(&self.input[self.consumed..][..length]);
        self.consumed += length;
    }

    fn finish(&mut self) -> Step {
        self.expecting = Expecting::Start;
        if self.consumed == self.input.len() {
            (self.input, self.consumed) = (Vec::new(), 0);
        }
        Step::Request { body: mem::take(&mut self.body), keep_alive: self.keep_alive }
    }
}

fn need_more(unfinished: &[u8]) -> Result<Option<Step>, Refusal> {
    if unfinished.len() >= MAX_HEAD {
        return Err(Refusal::Malformed(format!("the headers are longer than {MAX_HEAD} bytes")));
    }
    Ok(None)
}
