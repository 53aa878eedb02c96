//! A guarded child that is spoken to on its stdin and stdout.

use std::io::{self, Read, Write};
use std::path::Path;

use mio::Registry;

use super::platform::{self, Reader, Writer};
use super::{Guard, PIPES, when_ready};
use crate::protocol::Launch;

/// Nothing is read until the owner asks, and then no more than this.
const READ_SIZE: usize = 16 << 10;

pub struct Child {
    pub guard: Guard,
    input: Option<Writer>,
    output: Reader,
    buffer: Box<[u8]>,
}

impl Child {
    /// Unless its stderr is merged into its stdout, the child shares the owner's.
    pub fn spawn(guard: &Path, launch: &Launch, merge_stderr: bool, registry: &Registry) -> io::Result<Self> {
        let (input, stdin) = platform::to_child(registry, PIPES)?;
        let (output, stdout) = platform::from_child(registry, PIPES)?;
        let [_, _, own_stderr] = platform::standard_streams()?;
        let stderr = if merge_stderr { stdout.try_clone()? } else { own_stderr };
        let guard = Guard::spawn(guard, launch, &[stdin, stdout, stderr], registry)?;
        Ok(Self { guard, input: Some(input), output, buffer: vec![0; READ_SIZE].into() })
    }

    /// Returns `None` if nothing is waiting, and no bytes at the end of the output.
    pub fn read(&mut self) -> io::Result<Option<&[u8]>> {
        Ok(when_ready(self.output.read(&mut self.buffer))?.map(|count| &self.buffer[..count]))
    }

    /// Returns how many bytes the pipe took.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let input = self.input.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        // On Windows, mio takes any amount into a buffer of its own, which would pass for the child having read it.
        #[cfg(windows)]
        let bytes = &bytes[..bytes.len().min(64 << 10)];
        Ok(when_ready(input.write(bytes))?.unwrap_or(0))
    }

    pub fn end_input(&mut self) {
        self.input = None;
    }
}
