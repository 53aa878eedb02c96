//! What R is told when running code asks for input.

use std::ffi::CStr;

use crate::libr;

/// Returns the line for R. `is_code` marks the browser's prompt. May jump.
pub fn answer(prompt: &CStr, is_code: bool) -> &'static [u8] {
    if is_code {
        return b"c\n";
    }
    libr::raise(c"R asked for input, and no one is there to answer. The prompt was \"%s\"", prompt)
}
