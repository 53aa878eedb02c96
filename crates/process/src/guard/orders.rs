//! Reading what the owner sends.

use std::io::{BufRead, BufReader, Read};

use serde::de::DeserializeOwned;

pub struct Orders<Source>(BufReader<Source>);

impl<Source: Read> Orders<Source> {
    pub fn new(source: Source) -> Self {
        Self(BufReader::new(source))
    }

    /// Blocks until a whole line has arrived. Returns `None` once the owner is done.
    pub fn next<Message: DeserializeOwned>(&mut self) -> Option<Message> {
        let mut line = String::new();
        self.0.read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok()
    }

    /// Whether more has been read already, in which case the source itself may not say that it is readable.
    #[cfg(unix)]
    pub fn has_unread(&self) -> bool {
        !self.0.buffer().is_empty()
    }
}
