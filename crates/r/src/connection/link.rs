//! The part of the channel for messages that can't wait until R is free. On Unix it is a socket, which can also carry
//! descriptors.

use std::fs::File;
use std::io::{self, Read};

use arf_process::frame::{self, HEADER_LENGTH};

use super::or_leave;
use crate::messages::Urgent;
use crate::platform;

pub struct Link(pub File);

impl Link {
    /// Blocks until a message has arrived, and returns it with the descriptors that came with it.
    pub fn receive(&self) -> (Urgent, Vec<File>) {
        or_leave(self.try_receive())
    }

    pub fn try_receive(&self) -> io::Result<(Urgent, Vec<File>)> {
        let mut header = [0; HEADER_LENGTH];
        // Descriptors come with a message's first byte.
        let descriptors = platform::read_with_descriptors(&self.0, &mut header[0])?;
        (&self.0).read_exact(&mut header[1..])?;
        let mut payload = vec![0; frame::read_header(&header[..])?.1];
        (&self.0).read_exact(&mut payload)?;
        Ok((serde_json::from_slice(&payload)?, descriptors))
    }
}
