//! Refusing a sort before it starts, because it can't be stopped halfway.
//!
//! R's radix sort, which `sort()` and `order()` use, keeps its counts in static variables and clears them as it goes. If it
//! is refused memory on the way, the next sort starts from those counts, and crashes or gives a wrong order. So the most
//! that a sort can need is asked for first, and nothing is refused while it runs.
//!
//! `unsafe`: this changes R's table of internal functions, and stands in for one of them.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::Write;
use std::sync::OnceLock;
use std::{iter, ptr};

use nix::libc;

use crate::libr::{self, sys::*};

type Internal = unsafe extern "C-unwind" fn(call: SEXP, operation: SEXP, arguments: SEXP, environment: SEXP) -> SEXP;

/// `FUNTAB`, from `Defn.h`, which is the same in every R from 4.2 to 4.6.
#[repr(C)]
struct Entry {
    name: *const c_char,
    function: Option<Internal>,
    details: [c_int; 6],
}

/// The keys come after this many options.
const OPTIONS: usize = 4;
/// The place of the option with which `grouping()` asks for the groups of ties.
const RETURN_GROUPS: usize = 2;
/// What each row needs besides if ties are tracked: their groups, and a copy of the group that the next key is to sort.
const BYTES_FOR_TIES: u64 = 16;

static ORIGINAL: OnceLock<Internal> = OnceLock::new();

thread_local! {
    /// The R call that is sorting. An error jumps past the line that clears this, but R is in another call from then on.
    static SORTING_CALL: Cell<*mut c_void> = const { Cell::new(ptr::null_mut()) };
}

/// Returns false for an R that hides its table, which is no part of its API.
///
/// # Safety
/// R must not be running code.
pub unsafe fn intercept() -> bool {
    // SAFETY: the table is writable, and ends with an entry that has no name.
    unsafe {
        let mut entry = libc::dlsym(libc::RTLD_DEFAULT, c"R_FunTab".as_ptr()).cast::<Entry>();
        while let Some(Entry { name, function: Some(function), .. }) = entry.as_mut() {
            if CStr::from_ptr(*name) == c"radixsort" {
                ORIGINAL.get_or_init(|| *function);
                *function = sort_if_it_fits;
                return true;
            }
            entry = entry.add(1);
        }
    }
    false
}

pub fn is_running() -> bool {
    let call = SORTING_CALL.get();
    // SAFETY: only R's thread has a call that is not null, and it only compares the address.
    !call.is_null() && call == unsafe { R_GlobalContext }
}

/// Call between requests, since a later call could have the address of one whose sort failed.
pub fn forget() {
    SORTING_CALL.set(ptr::null_mut());
}

unsafe extern "C-unwind" fn sort_if_it_fits(call: SEXP, operation: SEXP, arguments: SEXP, environment: SEXP) -> SEXP {
    // SAFETY: R calls this as it would the original, and protects the arguments.
    unsafe {
        let bytes = most_bytes(arguments);
        if bytes >= super::STRIDE && !super::fits(bytes) {
            R_gc();
            if !super::fits(bytes) {
                refuse(bytes);
            }
        }
        SORTING_CALL.set(R_GlobalContext);
        let order = ORIGINAL.wait()(call, operation, arguments, environment);
        forget();
        order
    }
}

/// The result, and the sort's copies of the keys and of the order. May jump.
unsafe fn most_bytes(arguments: SEXP) -> u64 {
    // SAFETY: the arguments are a pairlist, and only vectors are asked for their data.
    unsafe {
        let mut cells =
            iter::successors(Some(arguments), |cell| Some(CDR(*cell))).take_while(|cell| *cell != R_NilValue);
        let (mut keys, mut rows, mut widest) = (0, 0, 0);
        for key in cells.clone().skip(OPTIONS).map(|cell| CAR(cell)) {
            widest = widest.max(match TYPEOF(key) {
                SEXPTYPE::LGLSXP | SEXPTYPE::INTSXP => 16,
                SEXPTYPE::REALSXP => 24,
                SEXPTYPE::STRSXP => 36,
                _ => continue,
            });
            // The sort would expand a compact vector such as `1:n`. Here that can still be refused.
            DATAPTR_RO(key);
            (keys, rows) = (keys + 1, Rf_xlength(key) as u64);
        }
        let tracks_ties = keys > 1 || cells.nth(RETURN_GROUPS).is_some_and(|cell| Rf_asInteger(CAR(cell)) == 1);
        rows * (widest + if tracks_ties { BYTES_FOR_TIES } else { 0 })
    }
}

fn refuse(bytes: u64) -> ! {
    // The jump would skip a string's destructor, so the digits are on the stack.
    let mut digits = [0; 24];
    let _ = write!(&mut digits[..], "{}", bytes.div_ceil(1 << 20));
    libr::raise(
        c"cannot allocate the %s Mb that this sort may need",
        CStr::from_bytes_until_nul(&digits).unwrap_or_default(),
    )
}
