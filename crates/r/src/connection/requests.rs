//! The part of the channel that R's own thread reads: requests, the objects that follow them, and answers.

use std::fs::File;
use std::io::{self, BufReader, Read, Take};
use std::sync::{Mutex, MutexGuard};

use arf_process::{frame, memory};

use super::or_leave;
use crate::messages::{Kind, Message};

/// Smaller reads of an object are served from a buffer, and larger ones go straight to their place.
const BUFFER: usize = 16 << 10;

pub struct Requests {
    #[cfg(unix)]
    pub(super) descriptors: [std::os::fd::RawFd; 2],
    pipe: File,
    /// What is left of the frame of an object that is being read. It never reads past that frame.
    object: Mutex<BufReader<Take<File>>>,
}

impl Requests {
    pub fn new(pipe: File) -> io::Result<Self> {
        let twin = pipe.try_clone()?;
        Ok(Self {
            #[cfg(unix)]
            descriptors: [&pipe, &twin].map(std::os::fd::AsRawFd::as_raw_fd),
            object: Mutex::new(BufReader::with_capacity(BUFFER, twin.take(0))),
            pipe,
        })
    }

    pub fn pipe(&self) -> &File {
        &self.pipe
    }

    /// Blocks until a frame has arrived. Returns `None` for what is left of an object whose request ended early.
    pub fn receive(&self) -> Option<Message> {
        or_leave(self.try_receive())
    }

    /// Fills `target` with the next bytes of the object that follows a request.
    pub fn read_object(&self, target: &mut [u8]) {
        or_leave(self.try_read_object(target));
    }

    fn try_receive(&self) -> io::Result<Option<Message>> {
        let mut object = self.object();
        let buffered = object.buffer().len();
        io::BufRead::consume(&mut *object, buffered);
        if object.get_ref().limit() > 0 {
            return io::copy(object.get_mut(), &mut io::sink())
                .and_then(|count| if count > 0 { Ok(None) } else { Err(io::ErrorKind::UnexpectedEof.into()) });
        }
        let (kind, length) = frame::read_header(&self.pipe)?;
        if kind != Kind::Message as u8 {
            return io::copy(&mut (&self.pipe).take(length as u64), &mut io::sink()).map(|_| None);
        }
        let mut payload = vec![0; length];
        (&self.pipe).read_exact(&mut payload)?;
        Ok(Some(serde_json::from_slice(&payload)?))
    }

    fn try_read_object(&self, mut target: &mut [u8]) -> io::Result<()> {
        let mut object = self.object();
        while !target.is_empty() {
            let count = match object.read(target) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read?,
            };
            if count == 0 {
                let (kind, length) = frame::read_header(&self.pipe)?;
                assert_eq!(kind, Kind::Data as u8, "the object is whole");
                object.get_mut().set_limit(length as u64);
                // A large array is a frame of its own, so its place in R begins here.
                memory::prefer_huge_pages(target.as_ptr(), length);
            }
            target = &mut target[count..];
        }
        Ok(())
    }

    fn object(&self) -> MutexGuard<'_, BufReader<Take<File>>> {
        self.object.lock().expect("a panic aborts")
    }
}
