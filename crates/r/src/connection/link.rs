//! The part of the channel for messages that can't wait until R is free. On Unix it is a socket, which can also carry
//! descriptors.

use std::fs::File;
use std::io::{self, Read};

use arf_process::frame;

use super::or_leave;
use crate::messages::Urgent;

pub struct Link(pub File);

impl Link {
    /// Blocks until a message has arrived.
    pub fn receive(&self) -> Urgent {
        or_leave(self.try_receive())
    }

    fn try_receive(&self) -> io::Result<Urgent> {
        let (_, length) = frame::read_header(&self.0)?;
        let mut payload = vec![0; length];
        (&self.0).read_exact(&mut payload)?;
        Ok(serde_json::from_slice(&payload)?)
    }
}
