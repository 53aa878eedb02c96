//! Making an allocation that would pass the memory cap an ordinary R error, before the guard has to kill R.
//!
//! R's own limit covers only its vectors, and leaves no room to handle the error or to remove a variable afterwards. But
//! when `malloc` fails, R raises an error, and for a vector it first collects its garbage and tries once more. So libR, and
//! nothing else, is given a `malloc` that fails near the cap.
//!
//! `unsafe`: these functions stand in for the C library's.
#![allow(unsafe_code)]

mod caller;
mod heap;
mod redirect;
mod sort;
mod usage;

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{env, io, ptr};

use nix::libc;

use crate::copy;
use crate::libr::sys::R_curErrorBuf;

const VARIABLE: &str = "ARF_WORKER_MAX_MEMORY";
/// The share of the cap that R's objects may take it to. The rest is for native code, and for handling the error.
const SHARE: f64 = 0.95;
/// How much R may allocate between two looks at its size.
const STRIDE: u64 = 1 << 20;
/// Measuring R's children is slow, so only a block of this size has it done.
const HUGE: u64 = 32 << 20;

static CAP: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static UNCHECKED_BYTES: Cell<u64> = const { Cell::new(0) };
    /// After an error R may grow to this size, so that the error can be handled and a variable removed.
    static REPRIEVE: Cell<u64> = const { Cell::new(0) };
    /// The size that has just been refused for the first time, and that R may ask for again.
    static FIRST_REFUSAL: Cell<Option<u64>> = const { Cell::new(None) };
    static HAS_REFUSED: Cell<bool> = const { Cell::new(false) };
}

/// Call before any thread starts.
pub fn heed_cap() -> io::Result<()> {
    let Some(cap) = env::var(VARIABLE).ok().and_then(|bytes| bytes.parse().ok()) else { return Ok(()) };
    CAP.store(cap, Relaxed);
    heap::mark_start();
    caller::find_vector_allocator();
    let replacements = [
        (c"malloc", caller::malloc as *const c_void),
        (c"calloc", calloc as *const c_void),
        (c"realloc", realloc as *const c_void),
        (c"free", free as *const c_void),
    ];
    // SAFETY: there is one thread, and each replacement has its original's signature and ends by calling it.
    unsafe {
        env::remove_var(VARIABLE);
        // Refusing memory would not be safe, so the cap is left to the guard.
        if !sort::intercept() {
            return Ok(());
        }
        replacements.into_iter().try_for_each(|(name, ours)| redirect::redirect(R_curErrorBuf as *const _, name, ours))
    }
}

/// Call when a request ends. Returns whether R has been refused memory since the last call.
pub fn take_refusal() -> bool {
    sort::forget();
    HAS_REFUSED.take() | FIRST_REFUSAL.take().is_some()
}

extern "C" fn malloc_for(size: usize, return_address: usize) -> *mut c_void {
    let is_for_object = caller::is_for_object(size, return_address);
    // SAFETY: any size may be asked for.
    allocate(size, size, is_for_object, || unsafe { libc::malloc(size) })
}

extern "C" fn calloc(count: usize, size: usize) -> *mut c_void {
    let total = count.saturating_mul(size);
    // SAFETY: any size may be asked for.
    allocate(total, total, false, || unsafe { libc::calloc(count, size) })
}

unsafe extern "C" fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: R passes a block of the C library's, or null.
    unsafe {
        // A block that has no room behind it grows by being copied, and then the old one and the new one both take memory.
        let growth = if size > libc::malloc_usable_size(block) { size } else { 0 };
        allocate(size, growth, false, || {
            usage::forget_block(block as usize);
            libc::realloc(block, size)
        })
    }
}

unsafe extern "C" fn free(block: *mut c_void) {
    usage::forget_block(block as usize);
    // SAFETY: R passes a block of the C library's, or null.
    unsafe { libc::free(block) }
}

fn allocate(size: usize, growth: usize, is_for_object: bool, original: impl FnOnce() -> *mut c_void) -> *mut c_void {
    let growth = growth as u64;
    let unchecked = UNCHECKED_BYTES.get().saturating_add(growth);
    // The rest is working space. Its users don't collect garbage, and only of a large block do they expect a refusal.
    let may_refuse = (is_for_object || growth >= STRIDE) && !sort::is_running();
    let is_due = may_refuse && (unchecked >= STRIDE || FIRST_REFUSAL.get().is_some());
    UNCHECKED_BYTES.set(if is_due { 0 } else { unchecked });
    if is_due && !fits(growth) {
        return ptr::null_mut();
    }
    let block = original();
    if size as u64 >= STRIDE && !block.is_null() {
        usage::note_large_block(block as usize, size);
    }
    block
}

fn fits(size: u64) -> bool {
    let (cap, refused) = (CAP.load(Relaxed), FIRST_REFUSAL.take());
    if refused.is_some() {
        // What R has just collected would otherwise still count.
        heap::release_free_pages();
    }
    let share = (cap as f64 * SHARE) as u64;
    let of_children = if size >= HUGE { copy::children_bytes() } else { 0 };
    let used = of_children + usage::used_bytes(share.saturating_sub(size.saturating_add(of_children)));
    if used + 2 * STRIDE < share {
        REPRIEVE.set(0);
    }
    let reprieve = || {
        HAS_REFUSED.set(true);
        REPRIEVE.set(used + cap.saturating_sub(used) / 3);
    };
    // R has gone on to something else, so it took the refusal as final.
    if refused.is_some_and(|refused| refused != size) {
        reprieve();
    }
    if used.saturating_add(size) <= share.max(REPRIEVE.get()) {
        return true;
    }
    if refused == Some(size) {
        reprieve();
    } else {
        FIRST_REFUSAL.set(Some(size));
    }
    false
}
