//! The stdin of a script that runs in a fork. It is a pipe, which a thread fills with what the script's caller sends.

use std::io::{self, PipeWriter, Write};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, OnceLock};
use std::thread;

use crate::libr::{self, Object};
use crate::messages::Event;
use crate::{connection, platform};

/// Each character of a piece stands for one byte, and no piece means the end.
type Piece = Option<String>;

static ARRIVALS: OnceLock<Sender<Piece>> = OnceLock::new();
/// What the thread works with, on its way to that thread.
static ENDS: Mutex<Option<(Receiver<Piece>, PipeWriter)>> = Mutex::new(None);

/// Does nothing the second time. Returns why it failed, or NULL.
pub extern "C-unwind" fn connect() -> Object {
    let failure = ARRIVALS.get().is_none().then(start).and_then(Result::err);
    failure.map_or(libr::null(), |error| libr::string(&error.to_string()))
}

pub fn deliver(piece: Piece) {
    let _ = ARRIVALS.get().map(|arrivals| arrivals.send(piece));
}

fn start() -> io::Result<()> {
    let ((reader, writer), (sender, receiver)) = (io::pipe()?, channel());
    platform::replace_stdin(reader)?;
    *ENDS.lock().expect("a panic aborts") = Some((receiver, writer));
    let _ = ARRIVALS.set(sender);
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
