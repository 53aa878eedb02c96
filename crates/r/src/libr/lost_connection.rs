//! Putting an R connection out of use, in a copy of R that must not touch its file or socket.
//!
//! Closing it would free its number, and old code would then write to whatever is opened next. Leaving it would lose
//! writes in silence, since R buffers them and ignores a failed flush.
//!
//! `unsafe`: R's structure for a connection, which is the same in every R from 4.2 to 4.6.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_void};

use super::Object;
use super::sys::*;

type Method = extern "C-unwind" fn(*mut Connection);

/// The start of `struct Rconn`, from `R_ext/Connections.h`.
#[repr(C)]
struct Connection {
    class: *mut c_char,
    description: *mut c_char,
    encoding: c_int,
    mode: [c_char; 5],
    is_text: c_int,
    is_open: c_int,
    other_flags: [c_int; 6],
    open: Method,
    close: Method,
    destroy: Method,
    /// From `vfprintf` to `write`, which all take different arguments.
    uses: [extern "C-unwind" fn() -> !; 8],
}

/// May jump, if the object is no connection.
pub extern "C-unwind" fn put_out_of_use(connection: Object) -> Object {
    // SAFETY: R returns its live structure. A function that takes no argument and never returns can stand for any method.
    unsafe {
        let found: *mut c_void = R_GetConnection(connection.0);
        let found = &mut *found.cast::<Connection>();
        (found.open, found.close, found.destroy) = (reopen, mark_closed, mark_closed);
        found.uses = [refuse; 8];
    }
    connection
}

extern "C-unwind" fn refuse() -> ! {
    super::raise(
        c"%s",
        c"this connection was lost when the workspace went back or was copied; close it, and make a new one",
    )
}

extern "C-unwind" fn reopen(_: *mut Connection) {
    refuse()
}

extern "C-unwind" fn mark_closed(connection: *mut Connection) {
    // SAFETY: R passes the connection's own structure.
    unsafe { (*connection).is_open = 0 };
}
