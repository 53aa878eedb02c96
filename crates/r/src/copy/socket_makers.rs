//! Which library made each connection.
//!
//! To the kernel, an idle connection that is only kept for reuse is like an idle one to a database. Only its owner knows
//! whether it matters. libcurl, which R and its packages use for the web, checks a kept connection and makes another.
//!
//! `unsafe`: `dladdr`.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::mem;
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use nix::libc;

const SLOTS: usize = 1024;

/// For each descriptor, the inode of the last socket that was connected under its number, and the address of the code that did so.
/// A socket that has lost its slot to another has no known maker.
static MADE: [[AtomicU64; 2]; SLOTS] = [const { [const { AtomicU64::new(0) }; 2] }; SLOTS];

#[derive(Clone, Copy)]
pub struct Maker(u64);

/// This takes no lock, since `connect` may be called in a signal handler or while threads are stopped.
pub fn note(socket: RawFd, inode: u64, caller: usize) {
    let [noted_inode, noted_caller] = &MADE[socket as usize % SLOTS];
    noted_inode.store(inode, SeqCst);
    noted_caller.store(caller as u64, SeqCst);
}

impl Maker {
    pub fn of(socket: RawFd, inode: u64) -> Option<Self> {
        let [noted_inode, caller] = &MADE[socket as usize % SLOTS];
        (noted_inode.load(SeqCst) == inode).then(|| Self(caller.load(SeqCst)))
    }

    /// The curl package may have libcurl built in. Don't call this while threads are stopped.
    pub fn is_curl(self) -> bool {
        // SAFETY: `dladdr` accepts any address, and after a success the name is a string.
        let path = unsafe {
            let mut found: libc::Dl_info = mem::zeroed();
            if libc::dladdr(self.0 as _, &mut found) == 0 || found.dli_fname.is_null() {
                return false;
            }
            CStr::from_ptr(found.dli_fname).to_string_lossy()
        };
        path.rsplit('/').next().is_some_and(|name| name.starts_with("libcurl") || name == "curl.so")
    }
}
