//! The hashes of large blocks of memory, remembered for as long as the kernel shows that nothing has written to them.
//!
//! A fork shares every page with its parent, and a write gives the writer a page of its own. So a page that is still
//! shared has not been written since the latest fork. Each fork wipes out that evidence, and so the hashes of written
//! blocks are dropped just before a checkpoint, and all hashes at any other fork. A page can also stop being shared
//! without a write, as when its checkpoint ends. Its block is then read again, and gives the same hash.
//!
//! `unsafe`: `pthread_atfork`.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use nix::libc;

use super::Hash;
use crate::pages::{BLOCK_PAGES, PAGE_BYTES, Page, PageMap};

/// It is quicker to read a smaller vector, or a few samples of a larger one, than to ask about its pages.
const LEAST_BYTES: usize = 256 << 10;
const LARGEST_BLOCK_BYTES: usize = 512 << 10;
/// Each checkpoint has to ask about all the memory whose hashes are remembered.
const MOST_BYTES: usize = 4 << 30;

/// A vector's memory, and how it is cut into blocks.
#[derive(PartialEq, Eq, Hash)]
struct Span {
    address: usize,
    bytes: usize,
    block_bytes: usize,
}

#[derive(Default)]
struct Known {
    hashes: HashMap<Span, Vec<Option<Hash>>>,
    /// In a sandbox this is slow to open, so it stays open until the end of a survey.
    page_map: Option<PageMap>,
    /// No R code has run since a checkpoint dropped the hashes of written blocks, so the kernel has nothing new to tell.
    is_checked: bool,
}

static HAS_FORKED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// It is `None` until the first checkpoint, since no page is shared before that.
    static KNOWN: RefCell<Option<Known>> = const { RefCell::new(None) };
}

/// Returns the hash of each block, and calls `hash` only for those that may have been written. Returns `None` if nothing
/// could be saved that way.
pub(super) fn hash_blocks(bytes: &[u8], block_bytes: usize, hash: impl Fn(&[u8]) -> Hash) -> Option<Vec<Hash>> {
    if bytes.len() <= LEAST_BYTES || block_bytes > LARGEST_BLOCK_BYTES {
        return None;
    }
    KNOWN.with_borrow_mut(|known| {
        let Known { hashes, page_map, is_checked } = known.as_mut()?.without_spoiled_hashes();
        let span = Span { address: bytes.as_ptr() as usize, bytes: bytes.len(), block_bytes };
        let mut blocks = hashes.remove(&span).unwrap_or_else(|| vec![None; bytes.len().div_ceil(block_bytes)]);
        if !*is_checked {
            drop_written(&span, &mut blocks, page_map);
        }
        let found = blocks.iter_mut().zip(bytes.chunks(block_bytes));
        let found = found.map(|(known, block)| *known.get_or_insert_with(|| hash(block))).collect();
        hashes.insert(span, blocks);
        Some(found)
    })
}

pub(super) fn expect_writes() {
    KNOWN.with_borrow_mut(|known| {
        if let Some(known) = known {
            (known.page_map, known.is_checked) = (None, false);
        }
    });
}

/// No R code may run between this and the checkpoint's fork.
pub fn before_checkpoint() {
    KNOWN.with_borrow_mut(|known| {
        let Known { hashes, page_map, is_checked } = known.get_or_insert_with(Known::new).without_spoiled_hashes();
        hashes.retain(|span, blocks| {
            drop_written(span, blocks, page_map);
            blocks.iter().any(Option::is_some)
        });
        (*page_map, *is_checked) = (None, true);
    });
}

impl Known {
    fn new() -> Self {
        extern "C" fn note_fork() {
            HAS_FORKED.store(true, SeqCst);
        }
        // A checkpoint runs no fork handlers, so this hears only of the forks that R and its packages make.
        // SAFETY: the handler only stores to an atomic.
        unsafe { libc::pthread_atfork(Some(note_fork), None, None) };
        Self::default()
    }

    fn without_spoiled_hashes(&mut self) -> &mut Self {
        if HAS_FORKED.swap(false, SeqCst) || self.hashes.keys().map(|span| span.bytes).sum::<usize>() > MOST_BYTES {
            self.hashes.clear();
        }
        self
    }
}

/// Where the kernel won't tell, every block counts as written.
fn drop_written(span: &Span, blocks: &mut [Option<Hash>], page_map: &mut Option<PageMap>) {
    if blocks.iter().all(Option::is_none) {
        return;
    }
    let first_page = span.address / *PAGE_BYTES;
    let page_at = |offset: usize| (span.address + offset.min(span.bytes - 1)) / *PAGE_BYTES - first_page;
    let Some(pages) = read_pages(first_page..=first_page + page_at(span.bytes), page_map) else {
        return blocks.fill(None);
    };
    for (index, block) in blocks.iter_mut().enumerate() {
        let start = index * span.block_bytes;
        if pages[page_at(start)..=page_at(start + span.block_bytes - 1)].iter().any(|page| *page != Page::Shared) {
            *block = None;
        }
    }
}

fn read_pages(numbers: RangeInclusive<usize>, page_map: &mut Option<PageMap>) -> Option<Vec<Page>> {
    if page_map.is_none() {
        *page_map = PageMap::open().ok();
    }
    let (mut pages, end) = (Vec::new(), numbers.end() + 1);
    for first in numbers.step_by(BLOCK_PAGES) {
        let range = first * *PAGE_BYTES..end.min(first + BLOCK_PAGES) * *PAGE_BYTES;
        pages.extend(page_map.as_ref()?.read(&range).ok()?);
    }
    Some(pages)
}
