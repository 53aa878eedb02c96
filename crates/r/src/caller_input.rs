//! The stdin of a script that runs in a fork. It is a pipe, which a thread fills with what the script's caller sends.

use std::io::{self, PipeWriter, Write};
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, channel};
use std::thread;

use crate::connection::{CALLER_INPUT, InputPiece};
use crate::libr::{self, Object};
use crate::messages::Event;
use crate::{connection, platform};

/// What the thread works with, on its way to that thread.
static ENDS: Mutex<Option<(Receiver<InputPiece>, PipeWriter)>> = Mutex::new(None);

/// Does nothing the second time. Returns why it failed, or NULL.
pub extern "C-unwind" fn connect() -> Object {
    let failure = CALLER_INPUT.get().is_none().then(start).and_then(Result::err);
    failure.map_or(libr::null(), |error| libr::string(&error.to_string()))
}

fn start() -> io::Result<()> {
    let ((reader, writer), (sender, receiver)) = (io::pipe()?, channel());
    platform::replace_stdin(reader)?;
    *ENDS.lock().expect("a panic aborts") = Some((receiver, writer));
    let _ = CALLER_INPUT.set(sender);
    platform::spawn_thread(|| {
        fill_pipe();
        loop {
            platform::while_idle(thread::park);
        }
    })
}

/// It asks for a piece only once the pipe has taken the last, so the caller is held back by a script that reads slowly.
fn fill_pipe() {
    let Some((arrivals, mut pipe)) = ENDS.lock().expect("a panic aborts").take() else { return };
    loop {
        connection::current().output.post(Event::WantsInput);
        let Ok(Some(piece)) = platform::while_idle(|| arrivals.recv()) else { return };
        let bytes: Vec<u8> = piece.chars().map(|character| character as u8).collect();
        if platform::while_idle(|| pipe.write_all(&bytes)).is_err() {
            return;
        }
    }
}
