//! Descriptors 1 and 2, replaced by pipes that the worker reads itself.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
#[cfg(target_os = "linux")]
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::{dup2_stderr, dup2_stdin, dup2_stdout};

#[cfg(target_os = "linux")]
use super::readiness::Readiness;
use crate::messages::Kind;

/// A pipe's usual capacity.
const READ_SIZE: usize = 64 << 10;
/// Enough to empty a pipe that a child has widened to Linux's limit. Reading until it is empty could last for ever.
const MOST_READS: usize = 16;

pub struct Capture {
    streams: [(Kind, PipeReader); 2],
    writers: [OwnedFd; 2],
    /// What descriptors 1 and 2 were at the start.
    originals: [OwnedFd; 2],
    wake: (PipeReader, PipeWriter),
    #[cfg(target_os = "linux")]
    readiness: Mutex<Readiness>,
}

impl Capture {
    pub fn new() -> io::Result<Self> {
        let (stdout, stderr, wake) = (pipe()?, pipe()?, pipe()?);
        let originals = [io::stdout().as_fd().try_clone_to_owned()?, io::stderr().as_fd().try_clone_to_owned()?];
        let streams = [(Kind::Stdout, stdout.0), (Kind::Stderr, stderr.0)];
        Ok(Self {
            #[cfg(target_os = "linux")]
            readiness: Mutex::new(Readiness::new(streams.each_ref().map(|(_, pipe)| pipe))?),
            streams,
            writers: [stdout.1.into(), stderr.1.into()],
            originals,
            wake,
        })
    }

    pub fn descriptors(&self) -> Vec<RawFd> {
        let readers = [&self.streams[0].1, &self.streams[1].1, &self.wake.0].map(AsRawFd::as_raw_fd);
        let others = self.writers.iter().chain(&self.originals).map(AsRawFd::as_raw_fd);
        #[cfg(target_os = "linux")]
        let others = others.chain([self.readiness().descriptor()]);
        readers.into_iter().chain(others).chain([self.wake.1.as_raw_fd()]).collect()
    }

    /// Points the descriptors at the pipes, or back at what they were.
    pub fn set_direct(&self, direct: bool) {
        let [stdout, stderr] = if direct { &self.originals } else { &self.writers };
        let _ = dup2_stdout(stdout).and_then(|()| dup2_stderr(stderr));
    }

    /// Hands over what has been written so far. This runs before every console write, so it must be quick when there is nothing.
    pub fn drain(&self, mut take: impl FnMut(Kind, &[u8])) {
        if self.is_empty() {
            return;
        }
        let mut bytes = vec![0; READ_SIZE];
        for (kind, pipe) in &self.streams {
            for _ in 0..MOST_READS {
                let Ok(count) = (&*pipe).read(&mut bytes) else { break };
                take(*kind, &bytes[..count]);
                if count < READ_SIZE {
                    break;
                }
            }
        }
    }

    /// Sleeps until there is text, a [`Capture::wake`], or the limit. Returns whether there is text.
    pub fn wait(&self, limit: Option<Duration>) -> bool {
        let mut watched = [&self.streams[0].1, &self.streams[1].1, &self.wake.0].map(readable);
        let rounded_up = |limit: Duration| PollTimeout::from(limit.as_micros().div_ceil(1000) as u16);
        let _ = super::while_idle(|| poll(&mut watched, limit.map_or(PollTimeout::NONE, rounded_up)));
        let [stdout, stderr, woken] = watched.map(|pipe| pipe.any() == Some(true));
        if woken {
            let _ = (&self.wake.0).read(&mut [0; 64]);
        }
        stdout || stderr
    }

    pub fn wake(&self) {
        let _ = (&self.wake.1).write(&[0]);
    }

    #[cfg(target_os = "linux")]
    fn is_empty(&self) -> bool {
        self.readiness().is_empty()
    }

    #[cfg(not(target_os = "linux"))]
    fn is_empty(&self) -> bool {
        poll(&mut self.streams.each_ref().map(|(_, pipe)| readable(pipe)), PollTimeout::ZERO) == Ok(0)
    }

    #[cfg(target_os = "linux")]
    fn readiness(&self) -> MutexGuard<'_, Readiness> {
        self.readiness.lock().expect("a panic aborts")
    }
}

pub fn replace_stdin(pipe: PipeReader) -> io::Result<()> {
    Ok(dup2_stdin(pipe)?)
}

fn pipe() -> io::Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok((reader, writer))
}

fn readable(pipe: &PipeReader) -> PollFd<'_> {
    PollFd::new(pipe.as_fd(), PollFlags::POLLIN)
}
