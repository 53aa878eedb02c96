//! Reading the owner's frames. Without an owner there is nothing to live for, so any failure ends the process.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufReader, Read, Take};
use std::sync::OnceLock;

use arf_process::{frame, memory};
use serde::de::DeserializeOwned;

use crate::lifeline;
use crate::messages::Kind;

static REQUESTS: OnceLock<File> = OnceLock::new();

/// Smaller reads of an object are served from a buffer, and larger ones go straight to their place.
const BUFFER: usize = 16 << 10;

thread_local! {
    /// What is left of the frame of an object that is being read. It never reads past that frame.
    static DATA: RefCell<Option<BufReader<Take<&'static File>>>> = const { RefCell::new(None) };
}

pub fn open(requests: File) {
    REQUESTS.get_or_init(|| requests);
}

pub fn requests() -> &'static File {
    REQUESTS.get().expect("the channel is opened before R starts")
}

/// Blocks until a frame has arrived. Returns `None` for what is left of an object whose request ended early.
pub fn receive<T: DeserializeOwned>(pipe: &File) -> Option<T> {
    try_receive(pipe).unwrap_or_else(|_| lifeline::abandon())
}

/// Fills `target` with the next bytes of the object that follows a request.
pub fn read_data(target: &mut [u8]) {
    DATA.with_borrow_mut(|frame| {
        let frame = frame.get_or_insert_with(|| BufReader::with_capacity(BUFFER, requests().take(0)));
        fill(frame, target).unwrap_or_else(|_| lifeline::abandon())
    });
}

fn fill(frame: &mut BufReader<Take<&File>>, mut target: &mut [u8]) -> io::Result<()> {
    while !target.is_empty() {
        let count = match frame.read(target) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            read => read?,
        };
        if count == 0 {
            let (kind, length) = read_header(requests())?;
            assert_eq!(kind, Kind::Data as u8, "the object is whole");
            frame.get_mut().set_limit(length as u64);
            // A large array is a frame of its own, so its place in R begins here.
            memory::prefer_huge_pages(target.as_ptr(), length);
        }
        target = &mut target[count..];
    }
    Ok(())
}

fn try_receive<T: DeserializeOwned>(mut pipe: &File) -> io::Result<Option<T>> {
    if let Some(mut frame) = DATA.take()
        && io::copy(frame.get_mut(), &mut io::sink())? > 0
    {
        return Ok(None);
    }
    let (kind, length) = read_header(pipe)?;
    if kind != Kind::Message as u8 {
        return io::copy(&mut pipe.take(length as u64), &mut io::sink()).map(|_| None);
    }
    let mut payload = vec![0; length];
    pipe.read_exact(&mut payload)?;
    Ok(Some(serde_json::from_slice(&payload)?))
}

fn read_header(mut pipe: &File) -> io::Result<(u8, usize)> {
    let mut header = [0; frame::HEADER_LENGTH];
    pipe.read_exact(&mut header).map(|()| frame::parse_header(header))
}
