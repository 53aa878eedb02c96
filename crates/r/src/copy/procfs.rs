//! Reading `/proc` without `malloc`, which can't be called while threads are stopped.
//!
//! `unsafe`: `getdents64`, which has no wrapper but the `opendir` that allocates.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fs::{self, File};
use std::io;
use std::mem::offset_of;
use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::libc::{self, dirent64};

/// The entries of a folder such as `/proc/self/fd`.
pub fn numbers_in(folder: &str) -> io::Result<Vec<i32>> {
    let folder = File::open(folder)?;
    let (mut buffer, mut numbers) = ([0u8; 4096], Vec::new());
    loop {
        // SAFETY: the kernel writes no more than the buffer holds.
        let count = unsafe { libc::syscall(libc::SYS_getdents64, folder.as_raw_fd(), &raw mut buffer, buffer.len()) };
        let mut entries = &buffer[..Errno::result(count)? as usize];
        if entries.is_empty() {
            return Ok(numbers);
        }
        while !entries.is_empty() {
            let name = CStr::from_bytes_until_nul(&entries[offset_of!(dirent64, d_name)..]).unwrap_or_default();
            numbers.extend(name.to_string_lossy().parse::<i32>());
            let at = offset_of!(dirent64, d_reclen);
            entries = &entries[u16::from_ne_bytes([entries[at], entries[at + 1]]).into()..];
        }
    }
}

pub fn read(path: &str) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned())
}

/// The word that follows a label such as `SigPnd:`.
pub fn field<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    text.split_once(label)?.1.split_whitespace().next()
}

pub fn hexadecimal(word: &str) -> Option<u64> {
    u64::from_str_radix(word.trim_start_matches("0x"), 16).ok()
}
