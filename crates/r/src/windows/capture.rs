//! Stdout and stderr, replaced by pipes that the worker reads itself. Windows keeps two records of them: the C
//! runtime's descriptors, which C code writes to, and the standard handles, which children inherit.
//!
//! `unsafe`: the Windows API and the C runtime.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::fs::File;
use std::io::{self, Read};
use std::os::windows::io::{AsHandle, IntoRawHandle, OwnedHandle};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use arf_process::pipe;
use windows_sys::Win32::System::Console::{STD_ERROR_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle};

use crate::messages::Kind;

/// How often the pipes are checked for text. A blocking read would hold up every other use of the same handle.
const LOOK_AGAIN: Duration = Duration::from_millis(15);

unsafe extern "C" {
    fn _open_osfhandle(handle: isize, flags: c_int) -> c_int;
    fn _get_osfhandle(descriptor: c_int) -> isize;
    fn _dup2(from: c_int, to: c_int) -> c_int;
}

pub struct Capture {
    streams: [(Kind, File); 2],
    /// The pipes' write ends. These and `originals` are descriptors of the C runtime, and are never closed.
    writers: [c_int; 2],
    originals: [c_int; 2],
    woken: Mutex<bool>,
    wake: Condvar,
}

impl Capture {
    pub fn new() -> io::Result<Self> {
        let (stdout, stderr) = (pipe::pair(false)?, pipe::pair(false)?);
        let originals =
            [io::stdout().as_handle().try_clone_to_owned()?, io::stderr().as_handle().try_clone_to_owned()?];
        Ok(Self {
            streams: [(Kind::Stdout, stdout.0.into()), (Kind::Stderr, stderr.0.into())],
            writers: [stdout.1, stderr.1].map(to_descriptor),
            originals: originals.map(to_descriptor),
            woken: Mutex::new(false),
            wake: Condvar::new(),
        })
    }

    /// Points the streams at the pipes, or back at what they were.
    pub fn set_direct(&self, direct: bool) {
        let [stdout, stderr] = if direct { self.originals } else { self.writers };
        for (source, number, standard) in [(stdout, 1, STD_OUTPUT_HANDLE), (stderr, 2, STD_ERROR_HANDLE)] {
            // SAFETY: the source is open, and the copy is open until it is next replaced here.
            unsafe {
                _dup2(source, number);
                SetStdHandle(standard, _get_osfhandle(number) as _);
            }
        }
    }

    /// Hands over what has been written so far.
    pub fn drain(&self, mut take: impl FnMut(Kind, &[u8])) {
        for (kind, reader) in &self.streams {
            let mut bytes = vec![0; pipe::waiting(reader).unwrap_or(0)];
            if !bytes.is_empty() && (&*reader).read_exact(&mut bytes).is_ok() {
                take(*kind, &bytes);
            }
        }
    }

    /// Sleeps until there may be text, a [`Capture::wake`], or the limit. Returns whether there is text.
    pub fn wait(&self, limit: Option<Duration>) -> bool {
        let has_text = || self.streams.iter().any(|(_, reader)| pipe::waiting(reader).unwrap_or(0) > 0);
        if !has_text() {
            let woken = self.woken.lock().expect("a panic aborts");
            let limit = limit.map_or(LOOK_AGAIN, |limit| limit.min(LOOK_AGAIN));
            *self.wake.wait_timeout_while(woken, limit, |woken| !*woken).expect("a panic aborts").0 = false;
        }
        has_text()
    }

    pub fn wake(&self) {
        *self.woken.lock().expect("a panic aborts") = true;
        self.wake.notify_one();
    }
}

fn to_descriptor(handle: OwnedHandle) -> c_int {
    // SAFETY: the C runtime takes the handle over.
    unsafe { _open_osfhandle(handle.into_raw_handle() as isize, 0) }
}
