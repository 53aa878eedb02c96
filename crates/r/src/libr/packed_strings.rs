//! Reading a character vector that the owner has packed. `src/data/packed-strings.ts` describes the layout.
//!
//! `unsafe`: R's C API.
#![allow(unsafe_code)]

use std::ffi::c_int;

use super::Object;
use super::items::items_mut;
use super::sys::*;

const NA: i32 = -1;

/// `source` fills each buffer that it is given. May jump.
pub(super) fn read(source: fn(&mut [u8])) -> Object {
    let read_size = || {
        let mut bytes = [0; 4];
        source(&mut bytes);
        u32::from_le_bytes(bytes) as usize
    };
    let (length, largest_block) = (read_size(), read_size());
    // SAFETY: both vectors are protected, R checks each index, and it copies a string's bytes. The buffer is R's, so that a
    // jump leaks nothing.
    unsafe {
        let strings = Rf_protect(Rf_allocVector(SEXPTYPE::STRSXP, length as isize));
        let buffer = Rf_protect(Rf_allocVector(SEXPTYPE::RAWSXP, largest_block as isize));
        let buffer = items_mut(RAW(buffer), largest_block);
        let mut at = 0;
        while at < length as isize {
            let (count, size) = (read_size(), read_size());
            source(&mut buffer[..size]);
            let (tags, mut text) = buffer[..size].split_at(count * size_of::<i32>());
            let is_ascii = text.is_ascii();
            for tag in tags.as_chunks().0 {
                let string = match i32::from_le_bytes(*tag) {
                    NA => R_NaString,
                    repeat @ ..NA => STRING_ELT(strings, (NA - 1 - repeat) as isize),
                    units => {
                        let bytes;
                        let units = units as usize;
                        (bytes, text) = text.split_at(if is_ascii { units } else { count_bytes(text, units) });
                        Rf_mkCharLenCE(bytes.as_ptr().cast(), bytes.len() as c_int, cetype_t::CE_UTF8)
                    }
                };
                SET_STRING_ELT(strings, at, string);
                at += 1;
            }
        }
        Rf_unprotect(2);
        Object(strings)
    }
}

/// How many bytes at the start of this UTF-8 text make up so many UTF-16 code units.
fn count_bytes(text: &[u8], units: usize) -> usize {
    let (mut bytes, mut counted) = (0, 0);
    while counted < units {
        let width = text[bytes].leading_ones().max(1) as usize;
        bytes += width;
        counted += if width == 4 { 2 } else { 1 };
    }
    bytes
}
