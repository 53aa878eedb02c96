//! A branch must not run the finalizers that it has inherited. They tidy up after objects that the original still has,
//! by deleting a temp file or dropping a table.
//!
//! `unsafe`: R's list of weak references, which is the same in every R from 4.2 to 4.6.
#![allow(unsafe_code)]

use crate::libr::sys::*;

/// The fields of a weak reference, from R's `memory.c`.
const FINALIZER: isize = 2;
const NEXT: isize = 3;

pub fn forget_all() {
    // SAFETY: this is R's thread. R puts a new weak reference at the head of its list, and the walk allocates nothing.
    unsafe {
        let mut reference = R_MakeWeakRef(R_GlobalEnv, R_NilValue, R_NilValue, Rboolean::FALSE);
        while reference != R_NilValue {
            SET_VECTOR_ELT(reference, FINALIZER, R_NilValue);
            reference = VECTOR_ELT(reference, NEXT);
        }
    }
}
