//! Keeping text on plots working in a fork that R makes, as for `mclapply()`.
//!
//! Pango, which draws text for R's cairo devices, looks fonts up on a thread of its own in newer versions. A fork has no
//! such thread, and would wait for it for ever. Without its default font map Pango makes another, with a new thread.
//!
//! `unsafe`: the function is looked up by name, since the worker doesn't link to Pango.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::{mem, ptr};

use nix::libc;

/// Call in the new process, right after a fork.
pub fn forget_font_thread() {
    // SAFETY: `RTLD_NOLOAD` only finds a library that is loaded already. The function takes one pointer, and Pango
    // documents NULL as the way to release the default font map.
    unsafe {
        let pango = libc::dlopen(c"libpangocairo-1.0.so.0".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if pango.is_null() {
            return;
        }
        let set_default = libc::dlsym(pango, c"pango_cairo_font_map_set_default".as_ptr());
        if let Some(set_default) = mem::transmute::<*mut c_void, Option<unsafe extern "C" fn(*mut c_void)>>(set_default)
        {
            set_default(ptr::null_mut());
        }
    }
}
