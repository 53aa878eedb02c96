//! R's finalizers. A branch must not run those that it has inherited. They tidy up after objects that the original still
//! has, by deleting a temp file or dropping a table.
//!
//! `unsafe`: R's list of weak references, which is the same in every R from 4.2 to 4.6.
#![allow(unsafe_code)]

use super::Object;
use super::sys::*;

/// The fields of a weak reference, from R's `memory.c`.
const KEY: isize = 0;
const VALUE: isize = 1;
const FINALIZER: isize = 2;
const NEXT: isize = 3;

/// An R function that was an object's finalizer becomes the unused value of its reference, so that [`list`] still has it.
pub fn forget_all() {
    // SAFETY: this is R's thread.
    for_each_reference(|reference| unsafe {
        let finalizer = VECTOR_ELT(reference, FINALIZER);
        if TYPEOF(finalizer) == SEXPTYPE::CLOSXP && VECTOR_ELT(reference, VALUE) == R_NilValue {
            SET_VECTOR_ELT(reference, VALUE, finalizer);
        }
        SET_VECTOR_ELT(reference, FINALIZER, R_NilValue);
    });
}

/// Returns a pairlist with a pair for each object that was given an R function as its finalizer: the object, and the
/// function. An external pointer with a class is listed even if its finalizer is C code, with `NULL`. The list is kept.
pub fn list() -> Object {
    let mut found = Vec::new();
    // SAFETY: this is R's thread. R's own list keeps what was found alive, and the new list is protected as it grows.
    unsafe {
        for_each_reference(|reference| {
            let mut candidates = [FINALIZER, VALUE].into_iter().map(|field| VECTOR_ELT(reference, field));
            let finalizer = candidates.find(|function| TYPEOF(*function) == SEXPTYPE::CLOSXP);
            let key = VECTOR_ELT(reference, KEY);
            let has_class = TYPEOF(key) == SEXPTYPE::EXTPTRSXP && Rf_isObject(key) == Rboolean::TRUE;
            found.extend(finalizer.or(has_class.then_some(R_NilValue)).map(|finalizer| (key, finalizer)));
        });
        let prepend = |list, (object, finalizer)| {
            Rf_protect(list);
            let longer = Rf_cons(Rf_list2(object, finalizer), list);
            Rf_unprotect(1);
            longer
        };
        Object(found.into_iter().fold(R_NilValue, prepend)).keep()
    }
}

fn for_each_reference(mut visit: impl FnMut(SEXP)) {
    // SAFETY: this is R's thread, and R puts a new weak reference at the head of its list.
    unsafe {
        let mut reference = R_MakeWeakRef(R_NewEnv(R_BaseEnv, 0, 0), R_NilValue, R_NilValue, Rboolean::FALSE);
        while reference != R_NilValue {
            visit(reference);
            reference = VECTOR_ELT(reference, NEXT);
        }
    }
}
