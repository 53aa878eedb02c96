//! Measures a value before it is sent, so that one which the owner would refuse costs nothing.
//!
//! R's serializer can't be stopped halfway, and it expands a compact vector such as `1:3e9` in memory, which can get R
//! killed. Only lengths are read here, so the sizes are lower bounds: the owner counts strings and attributes as they
//! arrive.
//!
//! `unsafe`: R's C API.
#![allow(unsafe_code)]

use super::Object;
use super::sys::*;

/// Deeper than the owner accepts, and shallow enough for the stack.
const DEEPEST_NESTING: usize = 1000;

/// The fields are those of `Sizes` in `src/data/capacity.ts`, in the same order.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Sizes {
    bytes: f64,
    longest_array: f64,
    largest_buffer: f64,
    vectors: f64,
}

/// A `.External` routine that takes a value and a double vector of limits. It returns the value if it is within them.
/// Otherwise it overwrites the limits with the sizes that it had reached, and returns that vector.
pub extern "C-unwind" fn unless_too_large(Object(arguments): Object) -> Object {
    // SAFETY: the R code passes both arguments. The second has a double for each field, and belongs to this request.
    unsafe {
        let (value, holder) = (CADR(arguments), CADDR(arguments));
        let limits = REAL(holder).cast::<Sizes>();
        let mut sizes = Sizes::default();
        if sizes.add(Object(value), &*limits, 0) {
            return Object(value);
        }
        *limits = sizes;
        Object(holder)
    }
}

impl Sizes {
    /// Returns false as soon as a limit is passed.
    fn add(&mut self, object: Object, limits: &Sizes, depth: usize) -> bool {
        // SAFETY: the object is live.
        let kind = unsafe { TYPEOF(object.0) };
        // The least that an item takes when serialized, and whether JavaScript holds the items in a plain array.
        let (item_bytes, is_array) = match kind {
            SEXPTYPE::RAWSXP => (1.0, false),
            SEXPTYPE::INTSXP => (4.0, false),
            SEXPTYPE::REALSXP => (8.0, false),
            SEXPTYPE::LGLSXP | SEXPTYPE::VECSXP => (4.0, true),
            SEXPTYPE::STRSXP => (8.0, true),
            _ => return true,
        };
        let length = object.length() as f64;
        self.vectors += 1.0;
        self.bytes += length * item_bytes;
        if is_array {
            self.longest_array = self.longest_array.max(length);
        } else {
            self.largest_buffer = self.largest_buffer.max(length * item_bytes);
        }
        if !self.are_within(limits) {
            return false;
        }
        let has_items_to_measure = kind == SEXPTYPE::VECSXP && depth < DEEPEST_NESTING;
        !has_items_to_measure
            || (0..).map_while(|index| object.element(index)).all(|item| self.add(item, limits, depth + 1))
    }

    fn are_within(&self, limits: &Sizes) -> bool {
        self.bytes <= limits.bytes
            && self.longest_array <= limits.longest_array
            && self.largest_buffer <= limits.largest_buffer
            && self.vectors <= limits.vectors
    }
}
