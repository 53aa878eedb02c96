//! The terminal's modes, apart from the raw mode that crossterm sets for each read.

use std::io;
use std::sync::{Arc, Mutex};

use nix::sys::signal::{Signal, raise};
use nix::sys::termios::{InputFlags, LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};

/// The modes as they were when arf started.
#[derive(Clone)]
pub struct Terminal(Arc<Mutex<Termios>>);

impl Terminal {
    pub fn save() -> io::Result<Self> {
        Ok(Self(Arc::new(Mutex::new(tcgetattr(io::stdin())?))))
    }

    pub fn restore(&self) {
        let _ = tcsetattr(io::stdin(), SetArg::TCSANOW, &self.0.lock().expect("nothing panics under this lock"));
    }

    /// Whether the terminal gathers input into lines, as programs that R runs expect.
    pub fn set_line_mode(&self, on: bool) {
        if let Ok(mut modes) = tcgetattr(io::stdin()) {
            modes.local_flags.set(LocalFlags::ICANON, on);
            modes.input_flags.set(InputFlags::ICRNL, on);
            let _ = tcsetattr(io::stdin(), SetArg::TCSANOW, &modes);
        }
    }

    /// R code asks for a password by turning the echo off and then prompting.
    pub fn is_echo_off(&self) -> bool {
        tcgetattr(io::stdin()).is_ok_and(|modes| !modes.local_flags.contains(LocalFlags::ECHO))
    }
}

/// Wakes crossterm's reader with an event that is not a key: it reports SIGWINCH as a resize.
pub fn wake_reader() {
    let _ = raise(Signal::SIGWINCH);
}
