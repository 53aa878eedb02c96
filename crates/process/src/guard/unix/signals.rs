//! Waiting for a signal or an order from the owner. The guard sleeps nowhere else.

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::low_level::pipe;

#[derive(PartialEq)]
pub enum Wake {
    /// SIGCHLD arrived or the wait timed out, so a child may have exited.
    Look,
    /// The owner has sent something, or is done.
    Order,
    /// Someone asked the guard to end.
    Stop,
}

pub struct Signals {
    child_changed: UnixStream,
    stop_asked: UnixStream,
}

impl Signals {
    pub fn watch() -> io::Result<Self> {
        Ok(Self { child_changed: pipe_for(&[SIGCHLD])?, stop_asked: pipe_for(&[SIGTERM, SIGINT, SIGHUP, SIGQUIT])? })
    }

    pub fn wait(&mut self, control: Option<BorrowedFd>, limit: Option<Duration>) -> Wake {
        let watched = [self.child_changed.as_fd(), self.stop_asked.as_fd()].into_iter().chain(control);
        let mut watched: Vec<_> = watched.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        let timeout = limit.map_or(PollTimeout::NONE, |limit| limit.try_into().unwrap_or(PollTimeout::MAX));
        let _ = poll(&mut watched, timeout);
        let [stop, order] = [1, 2].map(|index| watched.get(index).and_then(PollFd::any) == Some(true));

        let _ = self.child_changed.read(&mut [0; 256]);
        if stop {
            let _ = self.stop_asked.read(&mut [0; 256]);
            return Wake::Stop;
        }
        if order { Wake::Order } else { Wake::Look }
    }
}

fn pipe_for(signals: &[i32]) -> io::Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    reader.set_nonblocking(true)?;
    for signal in signals {
        pipe::register(*signal, writer.try_clone()?)?;
    }
    Ok(reader)
}
