//! Describing variables without holding on to their values, so that a later survey can tell which have changed.
//!
//! Keeping the old values would be simpler, but R would then copy each value that the code modifies.
//!
//! `unsafe`: R's C API. Nothing here runs R code, forces a promise or expands a compact vector.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::collections::HashSet;

use super::Object;
use super::fingerprint::{Fingerprint, find, is_foreign, item_bytes};
use super::items::{items_mut, string_bytes};
use super::sys::*;
use crate::hashing;

const NO_LENGTH: isize = -1;

thread_local! {
    static IS_OUT_OF_DATE: Cell<bool> = const { Cell::new(true) };
}

/// Call when R may run code that no survey follows. The next request then can't start from the last one's survey.
pub fn mark_out_of_date() {
    IS_OUT_OF_DATE.set(true);
    hashing::expect_writes();
}

pub extern "C-unwind" fn take_is_out_of_date() -> Object {
    super::logical(IS_OUT_OF_DATE.replace(false))
}

/// Takes the symbols of global variables, and how many bytes of each may be read. Returns a complex number for each: the
/// real part is its fingerprint's `content`, and the imaginary part its `addresses`. May jump.
pub extern "C-unwind" fn fingerprint_variables(Object(symbols): Object, Object(budget): Object) -> Object {
    // SAFETY: the R code passes the symbols of variables that exist. The result is protected, and holds two doubles for each.
    unsafe {
        let (count, budget) = (Rf_xlength(symbols), Rf_asReal(budget) as usize);
        let result = Rf_protect(Rf_allocVector(SEXPTYPE::CPLXSXP, count));
        let numbers = items_mut(DATAPTR_OR_NULL(result).cast::<[f64; 2]>().cast_mut(), count as usize);
        for (index, number) in numbers.iter_mut().enumerate() {
            let held = find(R_GlobalEnv, VECTOR_ELT(symbols, index as isize));
            let found = held.map_or_else(Fingerprint::default, |held| Fingerprint::of(held, budget));
            // A double holds 53 bits exactly.
            *number = [found.content, found.addresses].map(|hash| (hash.0 >> 11) as f64);
        }
        hashing::expect_writes();
        Rf_unprotect(1);
        Object(result)
    }
}

/// Hashes the whole of a raw vector, in the same way in every process. May jump.
pub extern "C-unwind" fn hash_bytes(Object(bytes): Object) -> Object {
    super::number((Fingerprint::of(bytes, usize::MAX).content.0 >> 11) as f64)
}

/// Takes the symbols of global variables. Returns a list of their classes, lengths and dimensions. May jump.
pub extern "C-unwind" fn describe_variables(Object(symbols): Object) -> Object {
    // SAFETY: the R code passes the symbols of variables that exist. The result is protected, and each of its parts is
    // stored in it before R next allocates.
    unsafe {
        let count = Rf_xlength(symbols);
        let kinds = Rf_protect(Rf_allocVector(SEXPTYPE::VECSXP, 3));
        let [classes, lengths, dimensions] = [(0, SEXPTYPE::STRSXP), (1, SEXPTYPE::REALSXP), (2, SEXPTYPE::VECSXP)]
            .map(|(place, kind)| SET_VECTOR_ELT(kinds, place, Rf_allocVector(kind, count)));
        for index in 0..count {
            let held = find(R_GlobalEnv, VECTOR_ELT(symbols, index));
            SET_STRING_ELT(classes, index, held.map_or_else(|| Rf_mkChar(c"active binding".as_ptr()), class_of));
            let shape = held.map_or((R_NilValue, NO_LENGTH), shape_of);
            SET_VECTOR_ELT(dimensions, index, shape.0);
            *REAL(lengths).offset(index) = shape.1 as f64;
        }
        Rf_unprotect(1);
        Object(kinds)
    }
}

/// Returns whether each of the names is a word of the code. May jump.
pub extern "C-unwind" fn are_named_in(Object(names): Object, Object(code): Object) -> Object {
    // SAFETY: the R code passes plain character vectors. R allocates, and so may jump, only before the set is made.
    unsafe {
        let count = Rf_xlength(names);
        let result = Rf_allocVector(SEXPTYPE::LGLSXP, count);
        let code = String::from_utf8_lossy(string_bytes(STRING_ELT(code, 0)));
        let words = code.split(|letter: char| !letter.is_alphanumeric() && !matches!(letter, '.' | '_'));
        let words: HashSet<_> = words.map(str::as_bytes).collect();
        for (index, is_named) in items_mut(INTEGER(result), count as usize).iter_mut().enumerate() {
            *is_named = words.contains(string_bytes(STRING_ELT(names, index as isize))).into();
        }
        Object(result)
    }
}

pub extern "C-unwind" fn has_foreign_rows(Object(table): Object) -> Object {
    super::logical(are_rows_foreign(table))
}

/// Whether a package makes a data frame's row names on demand. For duckplyr's, asking for them runs a query.
fn are_rows_foreign(table: SEXP) -> bool {
    // SAFETY: the table is live. Its attributes are a list of pairs.
    unsafe {
        let row_names = Rf_install(c"row.names".as_ptr());
        let mut attribute = ATTRIB(table);
        while attribute != R_NilValue && TAG(attribute) != row_names {
            attribute = CDR(attribute);
        }
        attribute != R_NilValue && is_foreign(CAR(attribute))
    }
}

fn forced(held: SEXP) -> SEXP {
    // SAFETY: the object is live.
    unsafe { if TYPEOF(held) == SEXPTYPE::PROMSXP && PRVALUE(held) != R_UnboundValue { PRVALUE(held) } else { held } }
}

/// The first class, or else the type.
fn class_of(held: SEXP) -> SEXP {
    // SAFETY: the object is live, and a class attribute is a character vector with at least one string.
    unsafe {
        let value = forced(held);
        let class = Rf_getAttrib(value, Rf_install(c"class".as_ptr()));
        if class == R_NilValue { Rf_mkChar(Rf_type2char(TYPEOF(value))) } else { STRING_ELT(class, 0) }
    }
}

/// The dimensions, or else the length. A list with a class, such as a model, gets neither, since its length means little.
fn shape_of(held: SEXP) -> (SEXP, isize) {
    // SAFETY: the object is live, and the new vector is filled before R next allocates.
    unsafe {
        let value = forced(held);
        let attribute = |name: &std::ffi::CStr| match ATTRIB(value) == R_NilValue {
            true => R_NilValue,
            false => Rf_getAttrib(value, Rf_install(name.as_ptr())),
        };
        let is_list = TYPEOF(value) == SEXPTYPE::VECSXP;
        if is_list && Rf_inherits(value, c"data.frame".as_ptr()) == Rboolean::TRUE {
            if are_rows_foreign(value) {
                return (R_NilValue, NO_LENGTH);
            }
            let sizes = [Rf_xlength(attribute(c"row.names")), Rf_xlength(value)].map(|size| size as f64);
            let shape = Rf_allocVector(SEXPTYPE::REALSXP, 2);
            REAL(shape).cast::<[f64; 2]>().write(sizes);
            return (shape, NO_LENGTH);
        }
        let has_length = item_bytes(value).is_some() || is_list && attribute(c"class") == R_NilValue;
        let dimensions = attribute(c"dim");
        (dimensions, if has_length && dimensions == R_NilValue { Rf_xlength(value) } else { NO_LENGTH })
    }
}
