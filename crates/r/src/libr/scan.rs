//! One pass over a column of numbers, for what R would need three.
//!
//! `unsafe`: R's C API.
#![allow(unsafe_code)]

use std::slice;

use super::sys::*;
use super::{Object, null};

/// Returns how many items are missing, and the places of the least and the greatest, from 1. Returns NULL for anything but
/// numbers that lie in memory. May jump.
pub extern "C-unwind" fn scan_numbers(Object(vector): Object) -> Object {
    // SAFETY: the items are read as their own type, before R next allocates. The result is filled at once.
    unsafe {
        let kind = TYPEOF(vector);
        let is_numeric = matches!(kind, SEXPTYPE::REALSXP | SEXPTYPE::INTSXP);
        if !is_numeric || Rf_xlength(vector) == 0 || DATAPTR_OR_NULL(vector).is_null() {
            return null();
        }
        let (start, length) = (DATAPTR_OR_NULL(vector), Rf_xlength(vector) as usize);
        let found = if kind == SEXPTYPE::REALSXP {
            scan(slice::from_raw_parts(start.cast::<f64>(), length), f64::is_nan)
        } else {
            scan(slice::from_raw_parts(start.cast::<i32>(), length), |item| item == i32::MIN)
        };
        let result = Rf_allocVector(SEXPTYPE::REALSXP, 3);
        REAL(result).cast::<[f64; 3]>().write(found.map(|count| count as f64));
        Object(result)
    }
}

fn scan<Item: Copy + PartialOrd>(items: &[Item], is_missing: impl Fn(Item) -> bool) -> [usize; 3] {
    let first = items.iter().position(|item| !is_missing(*item)).unwrap_or(0);
    let (mut missing, mut least, mut greatest) = (0, (first, items[first]), (first, items[first]));
    for (place, &item) in items.iter().enumerate() {
        if is_missing(item) {
            missing += 1;
        } else if item < least.1 {
            least = (place, item);
        } else if item > greatest.1 {
            greatest = (place, item);
        }
    }
    [missing, least.0 + 1, greatest.0 + 1]
}
