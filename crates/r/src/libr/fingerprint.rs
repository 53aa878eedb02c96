//! Hashing an R object, within a budget of bytes to read.
//!
//! `unsafe`: R's C API. Nothing here runs R code, forces a promise or expands a compact vector.
#![allow(unsafe_code)]

use super::items::{items, string_bytes};
use super::sys::*;
use crate::hashing::{self, Hash, SAMPLE_BYTES};

const DEEPEST_NESTING: usize = 16;
/// A longer character vector is hashed by the addresses of its strings. A short one is hashed by their text, because R
/// reuses addresses, and a change to a few strings could then go unnoticed.
const MOST_STRINGS_READ: usize = 8;

#[derive(Default)]
pub(super) struct Fingerprint {
    /// Of what was read. If this differs, so do the objects.
    pub content: Hash,
    /// Of the addresses of the parts that were too large to read whole. An equal copy of such a part differs in this alone.
    pub addresses: Hash,
}

impl Fingerprint {
    /// Visiting an object takes one sample's bytes from the budget. May jump.
    pub fn of(object: SEXP, budget: usize) -> Self {
        let mut fingerprint = Self::default();
        fingerprint.add_object(object, budget, 0);
        fingerprint
    }

    fn add_object(&mut self, object: SEXP, budget: usize, depth: usize) {
        // SAFETY: the object is live, and each accessor is used only for its own type and within the length.
        unsafe {
            let kind = TYPEOF(object);
            self.content.add(kind as u64);
            match (kind, item_bytes(object)) {
                _ if depth > DEEPEST_NESTING || budget < SAMPLE_BYTES => return self.addresses.add(object as u64),
                (_, Some(_)) if is_foreign(object) => self.content.add(object as u64),
                (_, Some(item_bytes)) => self.add_vector(object, item_bytes, budget),
                (SEXPTYPE::VECSXP, _) if ALTREP(object) == 0 => {
                    self.add_items(object, Rf_xlength(object), budget, depth, |index| Some(VECTOR_ELT(object, index)));
                }
                // A deeper environment, such as a formula's, can reach the whole workspace.
                (SEXPTYPE::ENVSXP, _) if depth == 0 && object != R_GlobalEnv => {
                    let names = Rf_protect(R_lsInternal3(object, Rboolean::TRUE, Rboolean::FALSE));
                    self.content.add(object as u64);
                    self.add_items(object, Rf_xlength(names), budget, depth, |at| {
                        find(object, Rf_installTrChar(STRING_ELT(names, at)))
                    });
                    Rf_unprotect(1);
                }
                _ => self.content.add(object as u64),
            }
            let mut attribute = ATTRIB(object);
            while attribute != R_NilValue {
                // data.table notes an index in an empty vector when a table is only read.
                let value = CAR(attribute);
                if TYPEOF(value) != SEXPTYPE::INTSXP || is_foreign(value) || Rf_xlength(value) > 0 {
                    self.content.add(TAG(attribute) as u64);
                    self.add_object(value, budget / 4, depth + 1);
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
        self.content.add(count as u64);
        if stride > 1 {
            self.addresses.add(holder as u64);
        }
        for item in (0..count).step_by(stride).filter_map(at) {
            self.add_object(item, budget * stride / count as usize, depth + 1);
        }
    }

    fn add_vector(&mut self, mut vector: SEXP, item_bytes: usize, budget: usize) {
        // SAFETY: the vector is live. A plain one has its items in one piece of memory, and nothing allocates meanwhile.
        unsafe {
            let (kind, length) = (TYPEOF(vector), Rf_xlength(vector) as usize);
            self.content.add(length as u64);
            while ALTREP(vector) != 0 {
                // R wraps a vector to note that it is sorted, and can change it in place there. See `wrap_meta()` in
                // R's `src/main/altclasses.c`.
                let inner = R_altrep_data1(vector);
                // A sequence such as `1:10` is three numbers, and is copied before any change.
                if TYPEOF(inner) == SEXPTYPE::REALSXP && Rf_xlength(inner) == 3 && ALTREP(inner) == 0 {
                    return self.add_vector(inner, size_of::<f64>(), budget);
                }
                if TYPEOF(inner) != kind || Rf_xlength(inner) as usize != length {
                    return self.content.add(vector as u64);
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
        if stride > 1 {
            self.addresses.add(bytes.as_ptr() as u64);
        }
        self.content.add(hashing::hash_samples(bytes, stride).0);
    }
}

/// Whether a package makes the vector's items on demand. DuckDB's run their query even to tell their length.
pub(super) fn is_foreign(mut vector: SEXP) -> bool {
    // SAFETY: the vector is live, and so is what an ALTREP object holds. None of its methods is called.
    unsafe {
        while ALTREP(vector) != 0 {
            vector = R_altrep_data1(vector);
        }
        TYPEOF(vector) == SEXPTYPE::EXTPTRSXP
    }
}

/// Returns `None` for an active binding.
pub(super) fn find(place: SEXP, symbol: SEXP) -> Option<SEXP> {
    // SAFETY: the variable exists, and is read only if that runs no code.
    unsafe { (R_BindingIsActive(symbol, place) == Rboolean::FALSE).then(|| Rf_findVarInFrame(place, symbol)) }
}

/// The size of one item, or `None` if the value is no atomic vector.
pub(super) fn item_bytes(value: SEXP) -> Option<usize> {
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
