//! Describing variables without holding on to their values, so that a later survey can tell which have changed.
//!
//! Keeping the old values would be simpler, but R would then copy each value that the code modifies.
//!
//! `unsafe`: R's C API. Nothing here runs R code, forces a promise or expands a compact vector.
#![allow(unsafe_code)]

use super::Object;
use super::items::{items, string_bytes};
use super::sys::*;

const NO_LENGTH: isize = -1;
const DEEPEST_NESTING: usize = 16;
/// The size of one sample of a vector. Visiting an object takes as many bytes from the budget.
const SAMPLE_BYTES: usize = 64;
/// A longer character vector is hashed by the addresses of its strings. A short one is hashed by their text, because R
/// reuses addresses, and a change to a few strings could then go unnoticed.
const MOST_STRINGS_READ: usize = 8;

/// Takes the symbols of global variables, and how many bytes of each may be read. Returns a list of their fingerprints,
/// classes, lengths and dimensions. May jump.
pub extern "C-unwind" fn survey_variables(Object(symbols): Object, Object(budgets): Object) -> Object {
    // SAFETY: the R code passes the symbols of variables that exist, and a double for each. The result is protected, and
    // each of its parts is stored in it before R next allocates.
    unsafe {
        let count = Rf_xlength(symbols);
        let survey = Rf_protect(Rf_allocVector(SEXPTYPE::VECSXP, 4));
        let [fingerprints, classes, lengths, dimensions] =
            [(0, SEXPTYPE::REALSXP), (1, SEXPTYPE::STRSXP), (2, SEXPTYPE::REALSXP), (3, SEXPTYPE::VECSXP)]
                .map(|(place, kind)| SET_VECTOR_ELT(survey, place, Rf_allocVector(kind, count)));
        for index in 0..count {
            let held = find(R_GlobalEnv, VECTOR_ELT(symbols, index));
            let mut fingerprint = Fingerprint(0);
            if let Some(held) = held {
                fingerprint.add_object(held, *REAL(budgets).offset(index) as usize, 0);
            }
            // A double holds 53 bits exactly.
            *REAL(fingerprints).offset(index) = (fingerprint.0 >> 11) as f64;
            SET_STRING_ELT(classes, index, held.map_or_else(|| Rf_mkChar(c"active binding".as_ptr()), class_of));
            let shape = held.map_or((R_NilValue, NO_LENGTH), shape_of);
            SET_VECTOR_ELT(dimensions, index, shape.0);
            *REAL(lengths).offset(index) = shape.1 as f64;
        }
        Rf_unprotect(1);
        Object(survey)
    }
}

/// Returns `None` for an active binding.
fn find(place: SEXP, symbol: SEXP) -> Option<SEXP> {
    // SAFETY: the variable exists, and is read only if that runs no code.
    unsafe { (R_BindingIsActive(symbol, place) == Rboolean::FALSE).then(|| Rf_findVarInFrame(place, symbol)) }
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

/// The size of one item, or `None` if the value is no atomic vector.
fn item_bytes(value: SEXP) -> Option<usize> {
    // SAFETY: the object is live.
    match unsafe { TYPEOF(value) } {
        SEXPTYPE::RAWSXP => Some(1),
        SEXPTYPE::LGLSXP | SEXPTYPE::INTSXP => Some(4),
        SEXPTYPE::REALSXP => Some(8),
        SEXPTYPE::CPLXSXP => Some(16),
        SEXPTYPE::STRSXP => Some(size_of::<SEXP>()),
        _ => None,
    }
}

/// A hash of an object's content. For an object that is larger than its budget, the hash covers its address and samples.
struct Fingerprint(u64);

impl Fingerprint {
    fn add_object(&mut self, object: SEXP, budget: usize, depth: usize) {
        // SAFETY: the object is live, and each accessor is used only for its own type and within the length.
        unsafe {
            let kind = TYPEOF(object);
            self.add(kind as u64);
            match (kind, item_bytes(object)) {
                _ if depth > DEEPEST_NESTING || budget < SAMPLE_BYTES => return self.add(object as u64),
                (_, Some(item_bytes)) => self.add_vector(object, item_bytes, budget),
                (SEXPTYPE::VECSXP, _) if ALTREP(object) == 0 => {
                    self.add_items(object, Rf_xlength(object), budget, depth, |index| Some(VECTOR_ELT(object, index)));
                }
                // A deeper environment, such as a formula's, can reach the whole workspace.
                (SEXPTYPE::ENVSXP, _) if depth == 0 && object != R_GlobalEnv => {
                    let names = Rf_protect(R_lsInternal3(object, Rboolean::TRUE, Rboolean::FALSE));
                    self.add(object as u64);
                    self.add_items(object, Rf_xlength(names), budget, depth, |at| {
                        find(object, Rf_installTrChar(STRING_ELT(names, at)))
                    });
                    Rf_unprotect(1);
                }
                _ => self.add(object as u64),
            }
            let mut attribute = ATTRIB(object);
            while attribute != R_NilValue {
                // data.table notes an index in an empty vector when a table is only read.
                if TYPEOF(CAR(attribute)) != SEXPTYPE::INTSXP || Rf_xlength(CAR(attribute)) > 0 {
                    self.add(TAG(attribute) as u64);
                    self.add_object(CAR(attribute), budget / 4, depth + 1);
                }
                attribute = CDR(attribute);
            }
        }
    }

    fn add_items(
        &mut self,
        holder: SEXP,
        count: isize,
        budget: usize,
        depth: usize,
        at: impl Fn(isize) -> Option<SEXP>,
    ) {
        let stride = (count as usize * SAMPLE_BYTES).div_ceil(budget).max(1);
        self.add(count as u64);
        if stride > 1 {
            self.add(holder as u64);
        }
        for item in (0..count).step_by(stride).filter_map(at) {
            self.add_object(item, budget * stride / count as usize, depth + 1);
        }
    }

    fn add_vector(&mut self, mut vector: SEXP, item_bytes: usize, budget: usize) {
        // SAFETY: the vector is live. A plain one has its items in one piece of memory, and nothing allocates meanwhile.
        unsafe {
            let (kind, length) = (TYPEOF(vector), Rf_xlength(vector) as usize);
            self.add(length as u64);
            while ALTREP(vector) != 0 {
                // R wraps a vector to note that it is sorted, and can change it in place there. See `wrap_meta()` in
                // R's `src/main/altclasses.c`.
                let inner = R_altrep_data1(vector);
                // A sequence such as `1:10` is three numbers, and is copied before any change.
                if TYPEOF(inner) == SEXPTYPE::REALSXP && Rf_xlength(inner) == 3 && ALTREP(inner) == 0 {
                    return self.add_vector(inner, size_of::<f64>(), budget);
                }
                if TYPEOF(inner) != kind || Rf_xlength(inner) as usize != length {
                    return self.add(vector as u64);
                }
                vector = inner;
            }
            if kind == SEXPTYPE::STRSXP && length <= MOST_STRINGS_READ {
                for string in (0..length).map(|index| STRING_ELT(vector, index as isize)) {
                    self.add_bytes(string_bytes(string), budget);
                }
            } else {
                self.add_bytes(items(DATAPTR_OR_NULL(vector).cast(), length * item_bytes), budget);
            }
        }
    }

    fn add_bytes(&mut self, bytes: &[u8], budget: usize) {
        let stride = bytes.len().div_ceil(budget).max(1);
        self.add(if stride > 1 { bytes.as_ptr() as u64 } else { bytes.len() as u64 });
        // Separate lanes let the processor work on several words at once.
        let mut lanes = [0, 1, 2, 3, 4, 5, 6, 7].map(Fingerprint);
        let (pieces, rest) = bytes.as_chunks::<SAMPLE_BYTES>();
        for piece in pieces.iter().step_by(stride) {
            lanes.iter_mut().zip(piece.as_chunks().0).for_each(|(lane, word)| lane.add(u64::from_ne_bytes(*word)));
        }
        lanes.iter().for_each(|lane| self.add(lane.0));
        rest.iter().for_each(|byte| self.add(u64::from(*byte)));
    }

    fn add(&mut self, word: u64) {
        self.0 = (self.0.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
}
