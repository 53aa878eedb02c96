//! R objects travel in R's own serialization format, so the worker needs no code for any type. The one addition is
//! that the owner packs a long character vector, for speed.
//!
//! `unsafe`: R's C API.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

use super::items::{items, items_mut};
use super::sys::*;
use super::{Object, packed_strings};

/// The last version in which a compact vector such as `1:10` is written out like any other. See `WriteItem()` in R's
/// `src/main/serialize.c`.
const FORMAT_VERSION: c_int = 2;

/// R writes a string in three small pieces, and the channel has a lock, so such pieces are gathered first.
const GATHERED_BYTES: usize = 32 << 10;

thread_local! {
    static GATHERED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Passes the bytes of the object to `sink`, in pieces. May jump.
pub fn serialize(object: Object, sink: &dyn Fn(&[u8])) {
    serialize_with(object, sink, FORMAT_VERSION, write, (leave_out, super::null()));
}

/// The same with the bytes that `serialize(object, xdr = FALSE, refhook = hook)` would write. `hook` is an R function. An
/// interrupt stops it. May jump.
pub fn serialize_whole(object: Object, hook: Object, sink: &dyn Fn(&[u8])) {
    // SAFETY: the ABIs differ only in whether a jump may pass, and no frame here has a destructor.
    let (write, call_hook) = unsafe {
        (
            std::mem::transmute::<unsafe extern "C-unwind" fn(_, _, _), Write>(write_unless_interrupted),
            std::mem::transmute::<unsafe extern "C-unwind" fn(_, _) -> _, Hook>(call_hook),
        )
    };
    serialize_with(object, sink, 3, write, (call_hook, hook));
}

type Write = unsafe extern "C" fn(*mut R_outpstream_st, *mut c_void, c_int);

fn serialize_with(object: Object, mut sink: &dyn Fn(&[u8]), version: c_int, write: Write, hook: (Hook, Object)) {
    GATHERED.with_borrow_mut(Vec::clear);
    let mut stream = MaybeUninit::<R_outpstream_st>::uninit();
    let (data, format) = ((&raw mut sink).cast(), R_pstream_format_t::R_pstream_binary_format);
    let (hook, Object(hook_data)) = hook;
    // SAFETY: R fills the stream in, and uses it and `sink` only during `R_Serialize`. The binary format never
    // writes by the character.
    unsafe {
        R_InitOutPStream(stream.as_mut_ptr(), data, format, version, None, Some(write), Some(hook), hook_data);
        R_Serialize(Rf_protect(object.0), stream.as_mut_ptr());
        Rf_unprotect(1);
    }
    GATHERED.with_borrow(|rest| sink(rest));
}

/// May jump.
unsafe extern "C-unwind" fn write_unless_interrupted(stream: *mut R_outpstream_st, bytes: *mut c_void, length: c_int) {
    if super::is_interrupt_pending() {
        super::check_for_interrupt();
    }
    // SAFETY: the arguments are R's own.
    unsafe { write(stream, bytes, length) }
}

/// May jump.
unsafe extern "C-unwind" fn call_hook(object: SEXP, hook: SEXP) -> SEXP {
    // SAFETY: R calls this on its own thread, with an environment or a pointer, which evaluates to itself.
    unsafe {
        let name = Rf_eval(Rf_protect(Rf_lcons(hook, Rf_cons(object, R_NilValue))), R_GlobalEnv);
        Rf_unprotect(1);
        name
    }
}

unsafe extern "C" fn write(stream: *mut R_outpstream_st, bytes: *mut c_void, length: c_int) {
    // SAFETY: `data` points to the sink given to `serialize`, and R passes `length` readable bytes.
    let (sink, bytes) = unsafe { (*(*stream).data.cast::<&dyn Fn(&[u8])>(), items(bytes.cast(), length as usize)) };
    GATHERED.with_borrow_mut(|gathered| {
        if gathered.len() + bytes.len() <= GATHERED_BYTES {
            return gathered.extend_from_slice(bytes);
        }
        for piece in [gathered, bytes] {
            sink(piece);
        }
        gathered.clear();
    });
}

/// R calls this hook for each environment and pointer, and writes the result in its place. Neither is data, and an
/// environment can reach the whole session. See `GetPersistentName()` in R's `src/main/serialize.c`.
unsafe extern "C" fn leave_out(_object: SEXP, _data: SEXP) -> SEXP {
    // SAFETY: R calls this on its own thread, and protects the result.
    unsafe { Rf_mkString(c"".as_ptr()) }
}

/// Reads an object from `source`, which fills each buffer that it is given. May jump.
pub fn unserialize(mut source: fn(&mut [u8])) -> Object {
    let mut stream = MaybeUninit::<R_inpstream_st>::uninit();
    let (data, format) = ((&raw mut source).cast(), R_pstream_format_t::R_pstream_binary_format);
    // SAFETY: R fills the stream in, and uses it and `source` only during `R_Unserialize`. The binary format never
    // reads by the character. R passes the hook's data on without looking at it. The hook's two ABIs differ only in whether
    // a jump may pass, and no frame here has a destructor.
    unsafe {
        let hook = std::mem::transmute::<unsafe extern "C-unwind" fn(_, _) -> _, Hook>(read_packed_strings);
        R_InitInPStream(stream.as_mut_ptr(), data, format, None, Some(read), Some(hook), data.cast());
        Object(R_Unserialize(stream.as_mut_ptr()))
    }
}

type Hook = unsafe extern "C" fn(SEXP, SEXP) -> SEXP;

/// R calls this hook for an object that the writer stored in a way of its own, and takes the result in its place. See
/// `PersistentRestore()` in R's `src/main/serialize.c`. May jump.
unsafe extern "C-unwind" fn read_packed_strings(_name: SEXP, source: SEXP) -> SEXP {
    // SAFETY: `source` points to the source given to `unserialize`.
    packed_strings::read(unsafe { *source.cast::<fn(&mut [u8])>() }).0
}

unsafe extern "C" fn read(stream: *mut R_inpstream_st, bytes: *mut c_void, length: c_int) {
    if length > 0 {
        // SAFETY: `data` points to the source given to `unserialize`, and R passes room for `length` bytes.
        let (source, buffer) =
            unsafe { (*(*stream).data.cast::<fn(&mut [u8])>(), items_mut(bytes.cast(), length as usize)) };
        source(buffer);
    }
}
