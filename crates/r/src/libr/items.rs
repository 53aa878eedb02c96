//! The items of R's vectors as slices.
//!
//! From R 4.5 on, the data pointer of an empty vector is the address 1 (`CHKZLN` in R's `src/main/memory.c`). Rust requires an
//! aligned pointer even to read or copy nothing, so code that may meet an empty vector goes through these functions.
//!
//! `unsafe`: R's C API.
#![allow(unsafe_code)]

use std::slice;

use super::Object;
use super::sys::*;

/// # Safety
/// Unless `length` is 0, `data` must point to that many items, which stay alive and unchanged while the slice is in use.
pub(super) unsafe fn items<'a, Item>(data: *const Item, length: usize) -> &'a [Item] {
    // SAFETY: the caller's promise.
    if length == 0 { &[] } else { unsafe { slice::from_raw_parts(data, length) } }
}

/// # Safety
/// As for [`items`], and nothing else may use the items meanwhile.
pub(super) unsafe fn items_mut<'a, Item>(data: *mut Item, length: usize) -> &'a mut [Item] {
    // SAFETY: the caller's promise.
    if length == 0 { &mut [] } else { unsafe { slice::from_raw_parts_mut(data, length) } }
}

/// # Safety
/// `string` must be a `CHARSXP`, and R must not collect it while the slice is in use.
pub(super) unsafe fn string_bytes<'a>(string: SEXP) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { items(R_CHAR(string).cast(), Rf_xlength(string) as usize) }
}

/// Makes a raw vector, and has `fill` write all its bytes. `fill` must not call R. May jump.
pub fn raw_vector(length: usize, fill: impl FnOnce(&mut [u8])) -> Object {
    // SAFETY: the vector has that length, and R can't collect it while it isn't running.
    unsafe {
        let vector = Rf_allocVector(SEXPTYPE::RAWSXP, length as _);
        fill(items_mut(RAW(vector), length));
        Object(vector)
    }
}

impl Object {
    /// Passes the bytes of a raw vector to `read`, which must not call R. May jump, if the object is no raw vector.
    pub fn read_raw<T>(self, read: impl FnOnce(&[u8]) -> T) -> T {
        // SAFETY: R checks the type, and can't collect or change the vector while it isn't running.
        read(unsafe { items(RAW(self.0), self.length()) })
    }
}
