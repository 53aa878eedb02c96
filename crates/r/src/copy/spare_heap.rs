//! A second heap, for the time in which the other threads are stopped. One of them may hold a lock of `malloc`'s, so R's
//! thread would wait for ever if it called `malloc` then.
//!
//! This covers Rust's allocations only. Code that runs in that time must not call a C function that allocates or takes a
//! lock, such as `opendir` (so `fs::read_dir`), `strerror` (so printing an `io::Error`), `dlsym` or any of R's.
//!
//! `unsafe`: the global allocator.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::{LazyLock, Mutex, MutexGuard};

use linked_list_allocator::Heap;

/// Far more than the lists of a process's mappings and descriptors take. Only the pages that are used cost memory.
const SIZE: usize = 64 << 20;

static mut SPACE: [u8; SIZE] = [0; SIZE];
// SAFETY: nothing else uses the space.
static HEAP: LazyLock<Mutex<Heap>> = LazyLock::new(|| Mutex::new(unsafe { Heap::new((&raw mut SPACE).cast(), SIZE) }));

thread_local! {
    static IS_IN_USE: Cell<bool> = const { Cell::new(false) };
    /// The last of the blocks that wait to be given back to `malloc`. Each holds the address of the one before it.
    static UNFREED: Cell<*mut u8> = const { Cell::new(ptr::null_mut()) };
}

/// This thread allocates from the spare heap while the value lives. What it allocated stays valid afterwards.
pub struct InUse(());

pub fn enter() -> InUse {
    IS_IN_USE.set(true);
    InUse(())
}

impl Drop for InUse {
    fn drop(&mut self) {
        IS_IN_USE.set(false);
        while let Some(block) = NonNull::new(UNFREED.get()) {
            // SAFETY: `dealloc` has linked the block, and the system's allocator is `malloc`.
            unsafe {
                UNFREED.set(block.cast().read());
                nix::libc::free(block.as_ptr().cast());
            }
        }
    }
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: each block goes back to the heap that it came from.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if IS_IN_USE.get() {
            return heap().allocate_first_fit(layout).map_or(ptr::null_mut(), NonNull::as_ptr);
        }
        // SAFETY: the layout is the caller's.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the layout is the caller's, and a block has its size.
        unsafe {
            if !IS_IN_USE.get() {
                return System.alloc_zeroed(layout);
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block's address says which heap it came from. The smallest of `malloc`'s blocks holds an address.
        unsafe {
            if is_spare(block) {
                heap().deallocate(NonNull::new_unchecked(block), layout);
            } else if IS_IN_USE.get() {
                block.cast::<*mut u8>().write(UNFREED.replace(block));
            } else {
                System.dealloc(block, layout);
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the arguments are the caller's, and no more is copied than both blocks hold.
        unsafe {
            if !IS_IN_USE.get() && !is_spare(block) {
                return System.realloc(block, layout, size);
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

fn is_spare(block: *mut u8) -> bool {
    (block as usize).wrapping_sub(&raw const SPACE as usize) < SIZE
}

fn heap() -> MutexGuard<'static, Heap> {
    HEAP.lock().expect("a panic aborts")
}
