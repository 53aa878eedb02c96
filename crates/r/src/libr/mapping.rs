//! Finding the first part of a value that isn't plain data. The owner would meet it too, but before the names that say where.
//!
//! `unsafe`: R's C API.
#![allow(unsafe_code)]

use std::slice;

use super::sys::*;
use super::{Object, null};

/// The owner refuses deeper nesting itself.
const DEEPEST_NESTING: usize = 501;

/// One step into a value: an item's place from 1, or an attribute's place from -1.
type Step = i32;

/// Returns the steps to that part, or NULL. With `is_strict`, anything that has a class counts too. May jump.
pub extern "C-unwind" fn find_unmapped(Object(value): Object, is_strict: Object) -> Object {
    let mut steps = [0; DEEPEST_NESTING];
    let Some(count) = find(value, is_strict.is_true(), &mut steps) else { return null() };
    // SAFETY: the new vector has room for the steps.
    unsafe {
        let found = Rf_allocVector(SEXPTYPE::INTSXP, count as isize);
        INTEGER(found).copy_from(steps.as_ptr(), count);
        Object(found)
    }
}

/// Returns how many steps it has written.
fn find(value: SEXP, is_strict: bool, steps: &mut [Step]) -> Option<usize> {
    let (step, further) = steps.split_first_mut()?;
    // SAFETY: the value is live, and each accessor is used only for its own type and within the length.
    unsafe {
        let mut within = |place: isize, part: SEXP, is_strict: bool| {
            *step = place as Step;
            find(part, is_strict, further).map(|count| count + 1)
        };
        let found = match TYPEOF(value) {
            _ if Rf_isS4(value) != 0 || is_strict && Rf_isObject(value) == Rboolean::TRUE => Some(0),
            SEXPTYPE::NILSXP | SEXPTYPE::LGLSXP | SEXPTYPE::INTSXP | SEXPTYPE::REALSXP | SEXPTYPE::RAWSXP => None,
            SEXPTYPE::STRSXP => (0..Rf_xlength(value)).any(|at| !is_text(STRING_ELT(value, at))).then_some(0),
            SEXPTYPE::VECSXP => (0..Rf_xlength(value)).find_map(|at| within(at + 1, VECTOR_ELT(value, at), is_strict)),
            _ => Some(0),
        };
        let attributes = std::iter::successors(Some(ATTRIB(value)), |cell| Some(CDR(*cell)));
        found.or_else(|| {
            (1..).zip(attributes.take_while(|cell| *cell != R_NilValue)).find_map(|(place, cell)| {
                // Such an attribute is left out as the value is sent.
                let is_pointer = matches!(TYPEOF(CAR(cell)), SEXPTYPE::EXTPTRSXP | SEXPTYPE::ENVSXP);
                if is_pointer && !is_strict { None } else { within(-place, CAR(cell), is_strict) }
            })
        })
    }
}

fn is_text(string: SEXP) -> bool {
    let bytes = bytes_of(string);
    // SAFETY: the string is live.
    bytes.is_ascii()
        || match unsafe { Rf_getCharCE(string) } {
            // R reads Latin-1 as Windows-1252, and the two differ in this range.
            cetype_t::CE_LATIN1 => !bytes.iter().any(|byte| (0x80..0xa0).contains(byte)),
            cetype_t::CE_BYTES => false,
            _ => str::from_utf8(bytes).is_ok(),
        }
}

fn bytes_of<'a>(string: SEXP) -> &'a [u8] {
    // SAFETY: the string is live, and callers are done with its bytes before R could collect it.
    unsafe { slice::from_raw_parts(R_CHAR(string).cast(), Rf_xlength(string) as usize) }
}

/// Returns a character vector as Arrow holds it: a list of its bytes, the offsets, and which are NA. Returns NULL unless all
/// of it is UTF-8 of under 2 GiB. May jump.
pub extern "C-unwind" fn pack_strings(Object(strings): Object) -> Object {
    // SAFETY: the R code passes a character vector. Each new vector is stored in the protected list before R next allocates,
    // and the bytes have the room that the offsets add up to.
    unsafe {
        let count = Rf_xlength(strings);
        let packed = Rf_protect(Rf_allocVector(SEXPTYPE::VECSXP, 3));
        let offsets = INTEGER(SET_VECTOR_ELT(packed, 1, Rf_allocVector(SEXPTYPE::INTSXP, count + 1)));
        let missing = RAW(SET_VECTOR_ELT(packed, 2, Rf_allocVector(SEXPTYPE::RAWSXP, count)));
        *offsets = 0;
        for at in 0..count {
            let string = STRING_ELT(strings, at);
            let is_missing = string == R_NaString;
            let bytes = if is_missing { &[] } else { bytes_of(string) };
            let is_utf8 = bytes.is_ascii() || Rf_getCharCE(string) != cetype_t::CE_LATIN1 && is_text(string);
            let Some(end) = (*offsets.offset(at)).checked_add(bytes.len() as i32).filter(|_| is_utf8) else {
                Rf_unprotect(1);
                return null();
            };
            (*offsets.offset(at + 1), *missing.offset(at)) = (end, is_missing.into());
        }
        let bytes = RAW(SET_VECTOR_ELT(packed, 0, Rf_allocVector(SEXPTYPE::RAWSXP, *offsets.offset(count) as isize)));
        for at in 0..count {
            let (start, end) = (*offsets.offset(at) as usize, *offsets.offset(at + 1) as usize);
            bytes.add(start).copy_from_nonoverlapping(R_CHAR(STRING_ELT(strings, at)).cast(), end - start);
        }
        Rf_unprotect(1);
        Object(packed)
    }
}
