//! Making an allocation that would pass the memory cap an ordinary R error, before the guard has to kill R.
//!
//! R's own limit covers only its vectors, and leaves no room to handle the error or to remove a variable afterwards. But
//! when `malloc` fails, R collects its garbage, tries once more and then raises an error. So libR, and nothing else, is
//! given a `malloc` that fails near the cap.
//!
//! `unsafe`: that means writing to the table through which libR calls other libraries.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{env, fs, io, mem, ptr};

use nix::libc::{self, Elf64_Sym};

use crate::libr::sys::R_curErrorBuf;

const VARIABLE: &str = "ARF_WORKER_MAX_MEMORY";
/// The share of the cap that R's objects may take it to. The rest is for native code, and for handling the error.
const SHARE: f64 = 0.95;
/// How much R may allocate between two looks at its size.
const STRIDE: u64 = 1 << 20;

static CAP: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static UNCHECKED_BYTES: Cell<u64> = const { Cell::new(0) };
    /// After an error R may grow to this size, so that the error can be handled and a variable removed.
    static REPRIEVE: Cell<u64> = const { Cell::new(0) };
    static IS_RETRY: Cell<bool> = const { Cell::new(false) };
    static HAS_REFUSED: Cell<bool> = const { Cell::new(false) };
}

/// Call before any thread starts.
pub fn heed_cap() -> io::Result<()> {
    let Some(cap) = env::var(VARIABLE).ok().and_then(|bytes| bytes.parse().ok()) else { return Ok(()) };
    CAP.store(cap, Relaxed);
    // SAFETY: there is one thread, and the replacement has `malloc`'s signature and returns what `free` takes.
    unsafe {
        env::remove_var(VARIABLE);
        redirect(R_curErrorBuf as *const c_void, c"malloc", capped_malloc as *const c_void)
    }
}

/// Whether R has been refused memory since this was last asked.
pub fn take_refusal() -> bool {
    HAS_REFUSED.take()
}

extern "C" fn capped_malloc(size: usize) -> *mut c_void {
    let unchecked = UNCHECKED_BYTES.get().saturating_add(size as u64);
    let is_due = unchecked >= STRIDE || IS_RETRY.get();
    UNCHECKED_BYTES.set(if is_due { 0 } else { unchecked });
    if is_due && !fits(size as u64) {
        return ptr::null_mut();
    }
    // SAFETY: any size may be asked for.
    unsafe { libc::malloc(size) }
}

fn fits(size: u64) -> bool {
    let (cap, is_retry) = (CAP.load(Relaxed), IS_RETRY.take());
    if is_retry {
        // SAFETY: it takes no pointer. What R has just collected would otherwise still count.
        unsafe { libc::malloc_trim(0) };
    }
    let (used, share) = (used_bytes(), (cap as f64 * SHARE) as u64);
    if used + 2 * STRIDE < share {
        REPRIEVE.set(0);
    }
    if used.saturating_add(size) <= share.max(REPRIEVE.get()) {
        return true;
    }
    IS_RETRY.set(!is_retry);
    if is_retry {
        HAS_REFUSED.set(true);
        REPRIEVE.set(used + cap.saturating_sub(used) / 3);
    }
    false
}

fn used_bytes() -> u64 {
    // The numbers are pages: all that is mapped, those that are resident, and those of them that files hold.
    let text = fs::read_to_string("/proc/self/statm").unwrap_or_default();
    let mut pages = text.split(' ').skip(1).map(|count| count.parse::<u64>().unwrap_or(0));
    pages.next().unwrap_or(0).saturating_sub(pages.next().unwrap_or(0)) * page_size() as u64
}

fn page_size() -> usize {
    // SAFETY: it only returns a number.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Has the library that holds the address `inside` call `replacement` wherever it imports `name`.
///
/// # Safety
/// The two functions must be interchangeable.
unsafe fn redirect(inside: *const c_void, name: &CStr, replacement: *const c_void) -> io::Result<()> {
    /// The start of `struct link_map`, from `link.h`. The tags of its dynamic section are in `elf.h`.
    #[repr(C)]
    struct Library {
        base: usize,
        path: *const c_char,
        dynamic: *const [usize; 2],
    }
    const RTLD_DL_LINKMAP: libc::c_int = 2;
    const DT_STRTAB: usize = 5;
    const DT_SYMTAB: usize = 6;
    /// `DT_JMPREL` and `DT_RELA`, each with the tag of its size.
    const RELOCATIONS: [(usize, usize); 2] = [(23, 2), (7, 8)];

    // SAFETY: the loader has checked these tables and made their addresses absolute, and libR is never unloaded.
    unsafe {
        let mut library: *mut c_void = ptr::null_mut();
        if libc::dladdr1(inside, &mut mem::zeroed(), &mut library, RTLD_DL_LINKMAP) == 0 {
            return Err(io::Error::other("libR is not among the loaded libraries"));
        }
        let Library { base, dynamic, .. } = *library.cast();
        let entries = || (0..).map(|index| *dynamic.add(index)).take_while(|[tag, _]| *tag != 0);
        let value = |wanted| entries().find(|[tag, _]| *tag == wanted).map_or(0, |[_, value]| value);
        let (names, symbols) = (value(DT_STRTAB) as *const c_char, value(DT_SYMTAB) as *const Elf64_Sym);
        for (table, size) in RELOCATIONS {
            for index in 0..value(size) / size_of::<[usize; 3]>() {
                let [offset, info, _] = *(value(table) as *const [usize; 3]).add(index);
                if info >> 32 != 0 && CStr::from_ptr(names.add((*symbols.add(info >> 32)).st_name as usize)) == name {
                    let page = (base + offset) / page_size() * page_size();
                    if libc::mprotect(page as *mut c_void, page_size(), libc::PROT_READ | libc::PROT_WRITE) != 0 {
                        return Err(io::Error::last_os_error());
                    }
                    *((base + offset) as *mut *const c_void) = replacement;
                }
            }
        }
    }
    Ok(())
}
