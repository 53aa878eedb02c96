//! Asking the kernel which pages this process shares with a fork, and having it copy them. Neither changes a byte of memory.
//!
//! `unsafe`: `madvise` and `sysconf`.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use nix::libc;

/// The pages of a block. With pages of 4 KiB, a block is a huge page.
pub const BLOCK_PAGES: usize = 512;

/// The bits of an entry, as in the kernel's `Documentation/admin-guide/mm/pagemap.rst`.
const PRESENT: u64 = 1 << 63;
const FROM_FILE: u64 = 1 << 61;
const EXCLUSIVE: u64 = 1 << 56;
/// The `libc` crate has this for only some targets.
const MADV_COLLAPSE: libc::c_int = 25;

// SAFETY: the call only returns a number.
pub static PAGE_BYTES: LazyLock<usize> = LazyLock::new(|| unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize);

pub fn block_bytes() -> usize {
    BLOCK_PAGES * *PAGE_BYTES
}

#[derive(Clone, Copy, PartialEq)]
pub enum Page {
    /// It has never been written, or has been given back to the kernel.
    Absent,
    /// A fork has it too, so the next write will copy it.
    Shared,
    /// It has been written or copied since the last fork.
    Own,
}

pub struct PageMap(File);

impl PageMap {
    pub fn open() -> io::Result<Self> {
        File::open("/proc/self/pagemap").map(Self)
    }

    /// The range must be whole pages of one block.
    pub fn read(&self, range: &Range<usize>) -> io::Result<Vec<Page>> {
        let mut entries = [[0; size_of::<u64>()]; BLOCK_PAGES];
        let entries = &mut entries[..range.len() / *PAGE_BYTES];
        self.0.read_exact_at(entries.as_flattened_mut(), (range.start / *PAGE_BYTES * size_of::<u64>()) as u64)?;
        let page = |entry: &[u8; 8]| match u64::from_ne_bytes(*entry) {
            bits if bits & (PRESENT | FROM_FILE) != PRESENT => Page::Absent,
            bits if bits & EXCLUSIVE == 0 => Page::Shared,
            _ => Page::Own,
        };
        Ok(entries.iter().map(page).collect())
    }
}

/// Does what a write to each page would. Before Linux 5.14 it does nothing.
pub fn copy(range: Range<usize>) {
    advise(range, libc::MADV_POPULATE_WRITE);
}

/// Copies a block into a new huge page, which is several times quicker than copying its pages, and leaves the next fork
/// one entry to copy for them all. Returns false if the kernel won't, as before Linux 6.1.
pub fn copy_as_huge_page(start: usize) -> bool {
    // The kernel leaves alone what is a huge page already, even a shared one. A write splits that.
    copy(start..start + *PAGE_BYTES);
    advise(start..start + block_bytes(), MADV_COLLAPSE)
}

fn advise(range: Range<usize>, advice: libc::c_int) -> bool {
    // SAFETY: the kernel checks the range, which another thread may have unmapped, and keeps its contents.
    unsafe { libc::madvise(range.start as _, range.len(), advice) == 0 }
}
