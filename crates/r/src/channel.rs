//! Reading the owner's frames.

use std::fs::File;
use std::io::{self, Read};
use std::sync::OnceLock;

use arf_process::frame;
use serde::de::DeserializeOwned;

use crate::lifeline;

static REQUESTS: OnceLock<File> = OnceLock::new();

pub fn open(requests: File) {
    REQUESTS.get_or_init(|| requests);
}

pub fn requests() -> &'static File {
    REQUESTS.get().expect("the channel is opened before R starts")
}

/// Blocks until a message has arrived. Without an owner there is nothing to live for, so an error ends the process.
pub fn receive<T: DeserializeOwned>(pipe: &File) -> T {
    read_message(pipe).unwrap_or_else(|_| lifeline::abandon())
}

fn read_message<T: DeserializeOwned>(mut pipe: &File) -> io::Result<T> {
    let mut header = [0; frame::HEADER_LENGTH];
    pipe.read_exact(&mut header)?;
    let mut payload = vec![0; frame::parse_header(header).1];
    pipe.read_exact(&mut payload)?;
    Ok(serde_json::from_slice(&payload)?)
}
