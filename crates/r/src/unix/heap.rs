//! Giving the free parts of the C library's heap back to the kernel, so that they don't count against the memory cap.
//!
//! `unsafe`: these calls are the C library's, and one takes a bare address.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nix::libc;

static START: AtomicUsize = AtomicUsize::new(0);

/// Call before R starts, so that all its small objects come after this address.
pub fn mark_start() {
    // SAFETY: the call only returns a number.
    let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    START.store(end() / page_size * page_size, Relaxed);
}

/// Releasing pages leaves gaps among R's objects. In the next minutes the kernel would fill the gaps again to make huge pages,
/// which could take an idle R past the cap. So this also turns huge pages off for the heap, as far as it reaches now.
pub fn release_free_pages() {
    let start = START.load(Relaxed);
    // SAFETY: the kernel checks the range, and neither call changes a byte that is in use.
    unsafe {
        libc::madvise(start as *mut _, end().saturating_sub(start), libc::MADV_NOHUGEPAGE);
        libc::malloc_trim(0);
    }
}

fn end() -> usize {
    // SAFETY: with 0 it only says where the heap ends.
    unsafe { libc::sbrk(0) as usize }
}
