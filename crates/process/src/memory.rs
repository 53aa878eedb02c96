//! Advice for the memory that a large object is about to be read into.
//!
//! `unsafe`: `madvise` takes a bare address.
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
