//! Ways for a large object to move faster through a pipe.
//!
//! `unsafe`: `madvise` takes a bare address, and `vmsplice` could write to its slice.
#![allow(unsafe_code)]

/// Asks Linux for huge pages, since page faults take longer than the copy when fresh memory is filled. It helps only a
/// range that holds whole huge pages. The advice changes no byte, so any range is safe.
pub fn prefer_huge_pages(start: *const u8, length: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let (first, end) = (start.addr().next_multiple_of(HUGE_PAGE), (start.addr() + length) / HUGE_PAGE * HUGE_PAGE);
    if first < end {
        // SAFETY: the kernel checks the range, and this advice leaves its contents alone.
        #[cfg(target_os = "linux")]
        unsafe {
            nix::libc::madvise(start.with_addr(first).cast_mut().cast(), end - first, nix::libc::MADV_HUGEPAGE);
        }
    }
}

/// Puts references to the slice's pages in the pipe, and returns how many bytes they cover. It never waits.
#[cfg(target_os = "linux")]
pub(crate) fn lend_pages(write_end: std::os::fd::BorrowedFd, bytes: &[u8]) -> nix::Result<usize> {
    use nix::fcntl::{SpliceFFlags, vmsplice};
    // SAFETY: on a pipe's write end the kernel only reads the slice. The caller keeps it unchanged until it has been read.
    unsafe { vmsplice(write_end, &[std::io::IoSlice::new(bytes)], SpliceFFlags::SPLICE_F_NONBLOCK) }
}
