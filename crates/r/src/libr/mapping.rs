//! Finding a class in a value, or the first part that isn't plain data, and packing columns for Arrow.
//!
//! The owner would find a part that isn't plain too, but could not say where it is, since R serializes a list's names after its items.
//!
//! `unsafe`: R's C API.
#![allow(unsafe_code)]

use std::ffi::c_char;

use super::items::{items, items_mut, string_bytes};
use super::sys::*;
use super::{Object, null};

/// The owner refuses deeper nesting itself.
const DEEPEST_NESTING: usize = 501;

/// One element of a path into a value: an item's position, counted from 1, or an attribute's, counted from -1.
type Position = i32;

/// Returns the path to the first part that isn't plain data, or NULL. With `is_strict`, nothing that has a class is plain.
/// May jump.
pub extern "C-unwind" fn find_unmapped(Object(value): Object, is_strict: Object) -> Object {
    let mut path = [0; DEEPEST_NESTING];
    let Some(count) = find(value, is_strict.is_true(), &mut path) else { return null() };
    // SAFETY: the new vector has room for the path.
    unsafe {
        let found = Rf_allocVector(SEXPTYPE::INTSXP, count as isize);
        items_mut(INTEGER(found), count).copy_from_slice(&path[..count]);
        Object(found)
    }
}

/// Returns the length of the path, which it has written to `path`.
fn find(value: SEXP, is_strict: bool, path: &mut [Position]) -> Option<usize> {
    let (first, rest) = path.split_first_mut()?;
    // SAFETY: the value is live, and each accessor is used only for its own type and within the length.
    unsafe {
        let mut within = |position: isize, part: SEXP, is_strict: bool| {
            *first = position as Position;
            // An ALTREP list can make its items on demand, and then nothing else keeps the item alive.
            let length = find(Rf_protect(part), is_strict, rest);
            Rf_unprotect(1);
            length.map(|length| length + 1)
        };
        let found = match TYPEOF(value) {
            _ if Rf_isS4(value) != 0 || is_strict && Rf_isObject(value) == Rboolean::TRUE => Some(0),
            SEXPTYPE::NILSXP | SEXPTYPE::LGLSXP | SEXPTYPE::INTSXP | SEXPTYPE::REALSXP | SEXPTYPE::RAWSXP => None,
            SEXPTYPE::STRSXP => (!is_all_text(value)).then_some(0),
            SEXPTYPE::VECSXP => (0..Rf_xlength(value)).find_map(|at| within(at + 1, VECTOR_ELT(value, at), is_strict)),
            _ => Some(0),
        };
        let attributes = std::iter::successors(Some(ATTRIB(value)), |cell| Some(CDR(*cell)));
        found.or_else(|| {
            (1..).zip(attributes.take_while(|cell| *cell != R_NilValue)).find_map(|(position, cell)| {
                // `serialize.rs` leaves pointers and environments out, so as attributes they do no harm.
                let is_pointer = matches!(TYPEOF(CAR(cell)), SEXPTYPE::EXTPTRSXP | SEXPTYPE::ENVSXP);
                if is_pointer && !is_strict { None } else { within(-position, CAR(cell), is_strict) }
            })
        })
    }
}

/// Its table would otherwise take room in each frame of `find`, which recurses.
#[inline(never)]
fn is_all_text(strings: SEXP) -> bool {
    // SAFETY: the vector is live. A plain one has its items in one piece of memory, and nothing allocates meanwhile.
    unsafe {
        let length = Rf_xlength(strings);
        if ALTREP(strings) != 0 {
            return (0..length).all(|at| is_text(STRING_ELT(strings, at)));
        }
        // R keeps one copy of each string, so a column's repeats have the same address, and need no second look.
        let mut checked = [R_NaString; 256];
        items(DATAPTR_OR_NULL(strings).cast::<SEXP>(), length as usize).iter().all(|&string| {
            let slot = &mut checked[string.addr() / size_of::<SEXP>() % 256];
            std::mem::replace(slot, string) == string || is_text(string)
        })
    }
}

fn is_text(string: SEXP) -> bool {
    // SAFETY: the string is live, and R allocates nothing here.
    let bytes = unsafe { string_bytes(string) };
    bytes.is_ascii()
        // SAFETY: the string is live.
        || match unsafe { Rf_getCharCE(string) } {
            // R reads Latin-1 as Windows-1252, and the two differ in this range. See `translateToNative()` in R's
            // `src/main/sysutils.c`.
            cetype_t::CE_LATIN1 => !bytes.iter().any(|byte| (0x80..0xa0).contains(byte)),
            cetype_t::CE_BYTES => false,
            _ => str::from_utf8(bytes).is_ok(),
        }
}

/// Returns whether the value, or any item of its lists at any depth, inherits from the class. May jump.
pub extern "C-unwind" fn holds_class(Object(value): Object, Object(class): Object) -> Object {
    // SAFETY: the R code passes one string, and a value that was just unserialized, which took a deeper stack than this does.
    unsafe { Object(Rf_ScalarLogical(has_part_of_class(value, R_CHAR(STRING_ELT(class, 0))).into())) }
}

unsafe fn has_part_of_class(value: SEXP, class: *const c_char) -> bool {
    // SAFETY: the caller passes a live value and a C string, and the list is read within its length.
    unsafe {
        Rf_inherits(value, class) == Rboolean::TRUE
            || TYPEOF(value) == SEXPTYPE::VECSXP
                && (0..Rf_xlength(value)).any(|at| has_part_of_class(VECTOR_ELT(value, at), class))
    }
}

/// Returns whether a list's items all have one type and the same attributes, apart from row names that are numbers. May jump.
pub extern "C-unwind" fn are_alike(Object(list): Object) -> Object {
    // SAFETY: the R code passes an ordinary list of its own making, which keeps its items alive.
    super::logical(unsafe {
        let row_names = Rf_install(c"row.names".as_ptr());
        (1..Rf_xlength(list)).all(|at| is_like(VECTOR_ELT(list, 0), VECTOR_ELT(list, at), row_names))
    })
}

unsafe fn is_like(first: SEXP, other: SEXP, row_names: SEXP) -> bool {
    // SAFETY: the caller passes live values, and each list of attributes is read only up to its end.
    unsafe {
        let (mut ours, mut theirs) = (ATTRIB(first), ATTRIB(other));
        while ours != R_NilValue && theirs != R_NilValue && TAG(ours) == TAG(theirs) {
            let values = [CAR(ours), CAR(theirs)];
            let are_row_numbers =
                TAG(ours) == row_names && values.iter().all(|&value| TYPEOF(value) == SEXPTYPE::INTSXP);
            if !are_row_numbers && R_compute_identical(values[0], values[1], 0) != Rboolean::TRUE {
                return false;
            }
            (ours, theirs) = (CDR(ours), CDR(theirs));
        }
        ours == theirs && TYPEOF(first) == TYPEOF(other)
    }
}

/// Returns a character vector as Arrow holds it: a list of its bytes, the offsets, and which strings are NA. Returns NULL
/// unless all the strings are UTF-8, and take under 2 GiB together. May jump.
pub extern "C-unwind" fn pack_strings(Object(strings): Object) -> Object {
    // SAFETY: the R code passes a character vector. Each new vector is stored in the protected list before R next allocates,
    // and each string's bytes are used before then too.
    unsafe {
        let count = Rf_xlength(strings) as usize;
        let packed = Rf_protect(Rf_allocVector(SEXPTYPE::VECSXP, 3));
        let allocate =
            |index, kind, length: usize| SET_VECTOR_ELT(packed, index, Rf_allocVector(kind, length as isize));
        let offsets = items_mut(INTEGER(allocate(1, SEXPTYPE::INTSXP, count + 1)), count + 1);
        let missing = items_mut(RAW(allocate(2, SEXPTYPE::RAWSXP, count)), count);
        offsets[0] = 0;
        for at in 0..count {
            let string = STRING_ELT(strings, at as isize);
            let is_missing = string == R_NaString;
            let bytes = if is_missing { &[] } else { string_bytes(string) };
            let is_utf8 = bytes.is_ascii() || Rf_getCharCE(string) != cetype_t::CE_LATIN1 && is_text(string);
            let Some(end) = offsets[at].checked_add(bytes.len() as i32).filter(|_| is_utf8) else {
                Rf_unprotect(1);
                return null();
            };
            (offsets[at + 1], missing[at]) = (end, is_missing.into());
        }
        let total = offsets[count] as usize;
        let bytes = items_mut(RAW(allocate(0, SEXPTYPE::RAWSXP, total)), total);
        for at in (0..count).filter(|at| missing[*at] == 0) {
            let target = &mut bytes[offsets[at] as usize..offsets[at + 1] as usize];
            let source = string_bytes(STRING_ELT(strings, at as isize));
            // An ALTREP vector may read a string anew each time, as vroom's does from its file.
            if source.len() != target.len() {
                super::raise(c"%s", c"a column's strings changed while they were being read");
            }
            target.copy_from_slice(source);
        }
        Rf_unprotect(1);
        Object(packed)
    }
}
