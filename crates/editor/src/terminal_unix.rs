//! The terminal's modes, apart from the raw mode that crossterm sets for each read, and waiting for its input.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nix::sys::select::{FdSet, select};
use nix::sys::signal::{Signal, raise};
use nix::sys::termios::{
    InputFlags, LocalFlags, SetArg, SpecialCharacterIndices::VTIME, Termios, tcgetattr, tcsetattr,
};
use nix::sys::time::{TimeVal, TimeValLike};

/// The value of `VTIME` that marks the line mode as turned off by us. It does nothing while reads wait for one byte. A
/// pager or an editor overwrites it as it takes the terminal, and a password prompt leaves it alone.
const HELD_OFF: u8 = 7;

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
            modes.control_chars[VTIME as usize] = if on { 0 } else { HELD_OFF };
            let _ = tcsetattr(io::stdin(), SetArg::TCSANOW, &modes);
        }
    }

    /// Whether the line mode is off by our doing, and not because a program that R runs wants single keys.
    pub fn is_line_mode_held_off(&self) -> bool {
        tcgetattr(io::stdin()).is_ok_and(|modes| modes.control_chars[VTIME as usize] == HELD_OFF)
    }

    /// R code asks for a password by turning the echo off and then prompting.
    pub fn is_echo_off(&self) -> bool {
        tcgetattr(io::stdin()).is_ok_and(|modes| !modes.local_flags.contains(LocalFlags::ECHO))
    }
}

/// A wait for the terminal that another thread can end.
pub struct Sleep {
    woken: UnixStream,
    waker: UnixStream,
}

impl Sleep {
    pub fn new() -> io::Result<Self> {
        let (woken, waker) = UnixStream::pair()?;
        woken.set_nonblocking(true)?;
        waker.set_nonblocking(true)?;
        Ok(Self { woken, waker })
    }

    /// Call after crossterm's first poll, so that crossterm has heard of a resize by the time that this wakes.
    pub fn wake_on_resize(&self) -> io::Result<()> {
        signal_hook::low_level::pipe::register(Signal::SIGWINCH as i32, self.waker.try_clone()?).map(drop)
    }

    /// Ends the wait that is in progress, or else the next one.
    pub fn wake(&self) {
        let _ = (&self.waker).write(&[0]);
    }

    /// Returns whether there is input. It uses `select`, since macOS's `poll` doesn't work on terminals.
    pub fn until_input(&self, limit: Option<Duration>) -> bool {
        let stdin = io::stdin();
        let mut readable = FdSet::new();
        readable.insert(stdin.as_fd());
        readable.insert(self.woken.as_fd());
        let mut limit = limit.map(|limit| TimeVal::microseconds(limit.as_micros() as i64));
        let is_ready = select(None, &mut readable, None, None, limit.as_mut()).is_ok();
        let _ = (&self.woken).read(&mut [0; 1024]);
        is_ready && readable.contains(stdin.as_fd())
    }
}

/// Gives crossterm's reader an event that is not a key: it reports SIGWINCH as a resize.
pub fn cause_event() {
    let _ = raise(Signal::SIGWINCH);
}
