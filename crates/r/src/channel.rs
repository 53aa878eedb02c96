//! Reading the owner's frames. Without an owner there is nothing to live for, so any failure ends the process.

use std::cell::RefCell;
use std::fs::File;
use std::io::{Cursor, Read};
use std::sync::OnceLock;

use arf_process::frame;
use serde::de::DeserializeOwned;

use crate::lifeline;
use crate::messages::Kind;

static REQUESTS: OnceLock<File> = OnceLock::new();

thread_local! {
    /// The frame of an object that is being read.
    static DATA: RefCell<Cursor<Vec<u8>>> = const { RefCell::new(Cursor::new(Vec::new())) };
}

pub fn open(requests: File) {
    REQUESTS.get_or_init(|| requests);
}

pub fn requests() -> &'static File {
    REQUESTS.get().expect("the channel is opened before R starts")
}

/// Blocks until a frame has arrived. Returns `None` for what is left of an object whose request ended early.
pub fn receive<T: DeserializeOwned>(pipe: &File) -> Option<T> {
    DATA.take();
    let mut payload = Vec::new();
    let is_message = read_frame(pipe, &mut payload) == Kind::Message as u8;
    is_message.then(|| serde_json::from_slice(&payload).unwrap_or_else(|_| lifeline::abandon()))
}

/// Fills `target` with the next bytes of the object that follows a request.
pub fn read_data(target: &mut [u8]) {
    DATA.with_borrow_mut(|frame| {
        let mut target = target;
        while !target.is_empty() {
            let count = frame.read(target).expect("memory can be read");
            if count == 0 {
                frame.set_position(0);
                assert_eq!(read_frame(requests(), frame.get_mut()), Kind::Data as u8, "the object is whole");
            }
            target = &mut target[count..];
        }
    });
}

fn read_frame(mut pipe: &File, payload: &mut Vec<u8>) -> u8 {
    let mut header = [0; frame::HEADER_LENGTH];
    pipe.read_exact(&mut header).unwrap_or_else(|_| lifeline::abandon());
    let (kind, length) = frame::parse_header(header);
    payload.resize(length, 0);
    pipe.read_exact(payload).unwrap_or_else(|_| lifeline::abandon());
    kind
}
