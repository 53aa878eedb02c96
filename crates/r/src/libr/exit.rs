//! What it takes to end a script as R would end itself: cleanup on a jump, and finalizers.
//!
//! `unsafe`: R's C API.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::transmute;

use super::Object;
use super::sys::*;

/// Runs `cleanup` after `work`, even if that jumps. It adds no frame or handler that R code could see. Both are `Copy`, so
/// neither has a destructor. May jump.
pub fn with_cleanup<Work: Fn() + Copy, Cleanup: Fn() + Copy>(mut work: Work, mut cleanup: Cleanup) {
    unsafe extern "C-unwind" fn run<Work: Fn()>(work: *mut c_void) -> SEXP {
        // SAFETY: R passes back the pointer to `work`.
        unsafe { (*work.cast::<Work>())() };
        super::null().0
    }
    unsafe extern "C" fn clean_up<Cleanup: Fn()>(cleanup: *mut c_void) {
        // SAFETY: R passes back the pointer to `cleanup`.
        unsafe { (*cleanup.cast::<Cleanup>())() }
    }
    type Unwinding = unsafe extern "C-unwind" fn(*mut c_void) -> SEXP;
    // SAFETY: both closures outlive the call, and the two ABIs differ only in what they allow to unwind.
    unsafe {
        let run = transmute::<Unwinding, unsafe extern "C" fn(*mut c_void) -> SEXP>(run::<Work>);
        R_ExecWithCleanup(Some(run), (&raw mut work).cast(), Some(clean_up::<Cleanup>), (&raw mut cleanup).cast());
    }
}

/// Evaluates as R does a finalizer: no handler sees an error, which R prints, and no jump gets out. See
/// `RunFinalizers()` in R's `src/main/memory.c`.
pub fn evaluate_apart(call: Object) {
    let mut failed = 0;
    // SAFETY: the call is protected, and `R_tryEval` stops any jump.
    unsafe {
        R_tryEval(Rf_protect(call.0), R_GlobalEnv, &mut failed);
        Rf_unprotect(1);
    }
}

/// Does what `reg.finalizer(onexit = TRUE)` does, and returns the weak reference.
pub extern "C-unwind" fn finalize_at_exit(key: Object, finalizer: Object) -> Object {
    // SAFETY: R checks the types, and the caller's arguments keep both objects alive.
    Object(unsafe { R_MakeWeakRef(key.0, R_NilValue, finalizer.0, Rboolean::TRUE) })
}

/// Returns NULL once the key has been finalized.
pub extern "C-unwind" fn weak_key(reference: Object) -> Object {
    // SAFETY: R checks the type.
    Object(unsafe { R_WeakRefKey(reference.0) })
}
