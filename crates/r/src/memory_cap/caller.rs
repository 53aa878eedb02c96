//! Telling whether a call of `malloc` is for one of R's objects.
//!
//! R's allocator copes with a refusal. Other parts of libR may not: its regular expressions crash without a block of a few
//! kilobytes, and a vector can have the same size. So it is the caller that decides.
//!
//! `unsafe`: only assembly can read where a function was called from.
#![allow(unsafe_code)]

use std::arch::naked_asm;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::OnceLock;
use std::{mem, ptr};

use nix::libc;

/// Small objects come from pages of this size, in every R from 4.2 to 4.6. The function that gets one has no public name.
const PAGE_OF_OBJECTS: usize = 7960;

/// The machine code of the function that makes every vector.
static VECTOR_ALLOCATOR: OnceLock<Range<usize>> = OnceLock::new();

pub fn find_vector_allocator() {
    const RTLD_DL_SYMENT: libc::c_int = 1;
    // SAFETY: the loader gives an entry of libR's symbol table, and libR is never unloaded.
    unsafe {
        let start = libc::dlsym(libc::RTLD_DEFAULT, c"Rf_allocVector3".as_ptr());
        let mut symbol = ptr::null_mut();
        libc::dladdr1(start, &mut mem::zeroed(), &mut symbol, RTLD_DL_SYMENT);
        let length = symbol.cast::<libc::Elf64_Sym>().as_ref().map_or(0, |symbol| symbol.st_size as usize);
        VECTOR_ALLOCATOR.get_or_init(|| start.addr()..start.addr() + length);
    }
}

pub fn is_for_object(size: usize, return_address: usize) -> bool {
    size == PAGE_OF_OBJECTS || VECTOR_ALLOCATOR.get().is_some_and(|code| code.contains(&return_address))
}

/// Goes on to `malloc_for`, with the return address as a second argument.
#[unsafe(naked)]
pub extern "C" fn malloc(size: usize) -> *mut c_void {
    #[cfg(target_arch = "x86_64")]
    naked_asm!("mov rsi, [rsp]", "jmp {}", sym super::malloc_for);
    #[cfg(target_arch = "aarch64")]
    naked_asm!("mov x1, x30", "b {}", sym super::malloc_for);
}
