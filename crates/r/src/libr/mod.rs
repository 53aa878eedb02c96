//! The calls into R that the worker makes. Bar the interrupt flag, they are for R's own thread.
//!
//! `unsafe`: R's C API.
#![allow(unsafe_code)]

pub mod helpers;
mod serialize;
pub mod sys;

use std::ffi::{CStr, CString};
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

pub use serialize::{receive_object, send_object};
use sys::*;

/// An R object. Unless it is kept or reachable from R, it lasts only until R next allocates.
#[derive(Clone, Copy)]
pub struct Object(SEXP);

impl Object {
    pub fn keep(self) -> Self {
        // SAFETY: the object is live, and R protects it while it allocates for the list.
        unsafe { R_PreserveObject(self.0) };
        self
    }

    pub fn release(self) {
        // SAFETY: releasing only edits R's list of kept objects.
        unsafe { R_ReleaseObject(self.0) }
    }

    pub fn length(self) -> usize {
        // SAFETY: every live object has a length.
        unsafe { Rf_xlength(self.0) as usize }
    }

    /// For a list or an expression vector.
    pub fn element(self, index: usize) -> Option<Object> {
        // SAFETY: the index is in range, and R checks the type.
        (index < self.length()).then(|| Object(unsafe { VECTOR_ELT(self.0, index as isize) }))
    }
}

pub enum Parsed {
    Complete(Object),
    Incomplete,
    Invalid,
}

pub fn null() -> Object {
    // SAFETY: R sets this once, as it starts.
    Object(unsafe { R_NilValue })
}

pub fn logical(value: bool) -> Object {
    // SAFETY: R returns one of its constants.
    Object(unsafe { Rf_ScalarLogical(value.into()) })
}

/// `code` must be kept. May jump, as for a bad escape in a string.
pub fn parse(code: Object, source_file: Object) -> Parsed {
    let mut status = ParseStatus::PARSE_NULL;
    // SAFETY: `code` is kept and the source file is protected.
    let expressions = unsafe {
        let expressions = R_ParseVector(code.0, -1, &mut status, Rf_protect(source_file.0));
        Rf_unprotect(1);
        expressions
    };
    match status {
        ParseStatus::PARSE_OK => Parsed::Complete(Object(expressions)),
        ParseStatus::PARSE_INCOMPLETE => Parsed::Incomplete,
        _ => Parsed::Invalid,
    }
}

/// Evaluates in the global environment, and returns the value and whether it is visible. May jump.
pub fn evaluate(expression: Object) -> (Object, bool) {
    // SAFETY: the expression is protected for the call.
    unsafe {
        let value = Rf_eval(Rf_protect(expression.0), R_GlobalEnv);
        Rf_unprotect(1);
        (Object(value), R_Visible != 0)
    }
}

/// This also keeps the value alive until the next expression.
pub fn set_last_value(value: Object) {
    // SAFETY: the symbol and its binding exist from R's start, so nothing is allocated.
    unsafe {
        let name = Rf_install(c".Last.value".as_ptr());
        R_unLockBinding(name, R_BaseEnv);
        Rf_defineVar(name, value.0, R_BaseEnv);
        R_LockBinding(name, R_BaseEnv);
    }
}

/// Prints as the prompt does. May jump.
pub fn print(value: Object) {
    // SAFETY: R protects the value.
    unsafe { Rf_PrintValue(value.0) }
}

pub fn has_sink() -> bool {
    // SAFETY: the helper returns an integer.
    helpers::call(c"count_sinks", &[]).is_some_and(|count| unsafe { Rf_asInteger(count.0) } > 0)
}

/// Whether R is only pausing between two plots, as it does after `par(ask = TRUE)`. May jump.
pub fn is_page_prompt(prompt: &CStr) -> bool {
    // SAFETY: R copies the text, and the helper returns a logical.
    unsafe {
        let answer = helpers::call(c"is_page_prompt", &[Object(Rf_mkString(prompt.as_ptr()))]);
        answer.is_some_and(|answer| Rf_asInteger(answer.0) == 1)
    }
}

/// Raises an R error whose message is `format` with `detail` for its one `%s`. Jumps.
pub fn raise(format: &'static CStr, detail: &CStr) -> ! {
    // SAFETY: the format takes exactly one string.
    unsafe { Rf_errorcall(R_NilValue, format.as_ptr(), detail.as_ptr()) }
}

/// May jump.
pub fn check_for_interrupt() {
    // SAFETY: this is R's thread.
    unsafe { R_CheckUserInterrupt() }
}

/// Has R print deferred warnings and enter its main loop afresh. Jumps.
pub fn restart_main_loop() -> ! {
    // SAFETY: this is R's thread, at top level.
    unsafe { Rf_jump_to_toplevel() }
}

/// Leaves as `quit()` does. May jump.
pub fn quit(run_last: bool) -> ! {
    // SAFETY: this is R's thread, at top level.
    unsafe { R_CleanUp(SA_DEFAULT, 0, run_last.into()) }
}

/// R's record of the last error, as it prints it. The next error overwrites it.
pub fn last_error_text() -> &'static [u8] {
    // SAFETY: R returns its static, terminated buffer.
    unsafe { CStr::from_ptr(R_curErrorBuf()) }.to_bytes()
}

/// Call before R's main loop is set up, and before any thread starts.
pub fn use_temp_folder(folder: &Path) {
    let path = CString::new(folder.as_os_str().as_encoded_bytes()).expect("a path has no NUL");
    // SAFETY: there is one thread. R keeps the string, which is never freed.
    unsafe {
        R_TempDir = path.into_raw();
        std::env::set_var("R_SESSION_TMPDIR", folder);
    }
}

pub fn is_interrupt_pending() -> bool {
    interrupt_flag().load(SeqCst) != 0
}

pub fn set_interrupt_pending(pending: bool) {
    interrupt_flag().store(pending.into(), SeqCst);
}

fn interrupt_flag() -> &'static AtomicI32 {
    // SAFETY: an aligned `int`, which R's own signal handler sets just as asynchronously.
    unsafe { AtomicI32::from_ptr(&raw mut R_interrupts_pending) }
}

/// Runs `work`, which must not jump, with interrupts left pending.
fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: this is R's thread, the only one to use the flag.
    unsafe {
        let before = R_interrupts_suspended;
        R_interrupts_suspended = 1;
        let result = work();
        R_interrupts_suspended = before;
        result
    }
}
