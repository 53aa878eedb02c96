//! Measures a value before it is sent or saved, so that one which would be refused costs nothing.
//!
//! For the owner, R's serializer can't be stopped halfway, and it expands a compact vector such as `1:3e9` in memory,
//! which can get R killed. Only lengths are read here, so the sizes are lower bounds: the owner counts strings and
//! attributes as they arrive. See `WriteItem()` in R's `src/main/serialize.c`.
//!
//! `unsafe`: R's C API.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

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

/// Takes a value and a double vector of limits. Returns whether the value is within them. If not, it has overwritten the
/// limits with the sizes that it had reached.
pub extern "C-unwind" fn measure(value: Object, Object(limits): Object) -> Object {
    // SAFETY: the R code passes a double for each field, in a vector that belongs to this request.
    let limits = unsafe { &mut *REAL(limits).cast::<Sizes>() };
    let mut sizes = Sizes::default();
    let fits = sizes.add(value, limits, 0);
    if !fits {
        *limits = sizes;
    }
    super::logical(fits)
}

/// Takes a value, and the most bytes and pieces that `serialize()` may write for it. Returns TRUE, or jumps with an error as soon
/// as a limit is passed. R hands over a vector's memory as it lies, so counting a large one takes no time.
pub extern "C-unwind" fn count_serialized(value: Object, Object(limits): Object) -> Object {
    unsafe extern "C-unwind" fn count(stream: *mut R_outpstream_st, _: *mut c_void, length: c_int) {
        // SAFETY: `data` is `left`, below.
        let [bytes, pieces] = unsafe { &mut *(*stream).data.cast::<[f64; 2]>() };
        (*bytes, *pieces) = (*bytes - f64::from(length), *pieces - 1.0);
        if *bytes < 0.0 || *pieces < 0.0 {
            super::raise(c"%s", c"the value is too large");
        }
    }
    type Write = unsafe extern "C" fn(*mut R_outpstream_st, *mut c_void, c_int);

    let mut stream = MaybeUninit::<R_outpstream_st>::uninit();
    let format = R_pstream_format_t::R_pstream_binary_format;
    // SAFETY: the R code passes two doubles. R uses the stream and `left` only during `R_Serialize`, and the binary format never
    // writes by the character. The two ABIs differ only in whether a jump may pass, and no frame here has a destructor.
    unsafe {
        let mut left = *REAL(limits).cast::<[f64; 2]>();
        let write = std::mem::transmute::<unsafe extern "C-unwind" fn(_, _, _), Write>(count);
        R_InitOutPStream(stream.as_mut_ptr(), (&raw mut left).cast(), format, 3, None, Some(write), None, R_NilValue);
        R_Serialize(value.0, stream.as_mut_ptr());
    }
    super::logical(true)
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
