//! How much memory R is using, or is about to.
//!
//! `unsafe`: asking the kernel which pages of a block are in memory.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::fs;

use nix::libc;

/// The start and size of each.
type Blocks = [(usize, usize); 8];

thread_local! {
    /// The latest large blocks. R often allocates several before it fills any, and until then the kernel doesn't count them.
    static RECENT: Cell<Blocks> = const { Cell::new([(0, 0); 8]) };
}

pub fn note_large_block(start: usize, size: usize) {
    let mut blocks = RECENT.get();
    blocks.rotate_right(1);
    blocks[0] = (start, size);
    RECENT.set(blocks);
}

pub fn forget_block(start: usize) {
    RECENT.set(RECENT.get().map(|block| if block.0 == start { (0, 0) } else { block }));
}

/// What is resident and what the recent blocks will add. It is exact only if it is above `of_interest`, which saves time.
pub fn used_bytes(of_interest: u64) -> u64 {
    // The numbers are pages: all that is mapped, those that are resident, and those of them that files hold.
    let text = fs::read_to_string("/proc/self/statm").unwrap_or_default();
    let mut pages = text.split(' ').skip(1).map(|count| count.parse::<u64>().unwrap_or(0));
    let resident = pages.next().unwrap_or(0).saturating_sub(pages.next().unwrap_or(0)) * page_size() as u64;
    let blocks = RECENT.get();
    if resident + blocks.iter().map(|(_, size)| *size as u64).sum::<u64>() <= of_interest {
        return resident;
    }
    resident + blocks.into_iter().filter(|(_, size)| *size > 0).map(unfilled_bytes).sum::<u64>()
}

fn unfilled_bytes((start, size): (usize, usize)) -> u64 {
    let mut pages = vec![1_u8; size / page_size()];
    let first_page = start / page_size() * page_size();
    // SAFETY: the kernel only looks at the addresses, and writes a byte for each page.
    unsafe { libc::mincore(first_page as *mut _, pages.len() * page_size(), pages.as_mut_ptr()) };
    let unfilled = pages.iter().filter(|state| *state & 1 == 0).count();
    if unfilled == 0 {
        forget_block(start);
    }
    (unfilled * page_size()) as u64
}

pub fn page_size() -> usize {
    // SAFETY: it only returns a number.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}
