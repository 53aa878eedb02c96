//! The calls into R that the worker makes. Except for the interrupt flag, they may be used only on R's own thread.
//!
//! `unsafe`: R's C API.
#![allow(unsafe_code)]

pub mod definitions;
pub mod device;
pub mod exit;
#[cfg(target_os = "linux")]
pub mod finalizers;
mod fingerprint;
pub mod helpers;
mod items;
pub mod lost_connection;
pub mod mapping;
mod packed_strings;
pub mod scan;
mod serialize;
pub mod size;
pub mod survey;
pub mod sys;

use std::ffi::{CStr, CString, c_int};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

#[cfg(target_os = "linux")]
pub use items::raw_vector;
pub use serialize::{serialize, serialize_whole, unserialize};
use sys::*;

/// An R object. Unless it is kept or reachable from R, it lasts only until R next allocates.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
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

    pub fn is_null(self) -> bool {
        self == null()
    }

    /// For a logical or a number.
    pub fn is_true(self) -> bool {
        // SAFETY: R checks the type. NA is negative.
        unsafe { Rf_asInteger(self.0) > 0 }
    }

    pub fn number(self) -> f64 {
        // SAFETY: R checks the type.
        unsafe { Rf_asReal(self.0) }
    }

    /// The bytes of a character vector's first string.
    pub fn bytes(self) -> Vec<u8> {
        // SAFETY: R checks the type and the length, and its strings are terminated.
        unsafe { CStr::from_ptr(R_CHAR(STRING_ELT(self.0, 0))) }.to_bytes().to_vec()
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

/// May jump.
pub fn number(value: f64) -> Object {
    // SAFETY: this is R's thread.
    Object(unsafe { Rf_ScalarReal(value) })
}

/// The text's bytes are taken as they are, whatever the locale, as when R reads a file or its terminal. Translating
/// them would turn "ü" into "<U+00FC>" in the C locale. May jump.
pub fn string(text: &str) -> Object {
    // SAFETY: R copies the bytes, and protects them while it makes the vector.
    Object(unsafe { Rf_ScalarString(Rf_mkCharLenCE(text.as_ptr().cast(), text.len() as c_int, cetype_t::CE_NATIVE)) })
}

/// `second` must be kept.
pub fn pair(first: Object, second: Object) -> Object {
    // SAFETY: R protects the first while it allocates.
    Object(unsafe { Rf_list2(first.0, second.0) })
}

/// Whether a variable is a promise that nothing has forced, which R code can't ask without forcing it. `name`
/// must be the symbol of a binding that exists and isn't active.
pub fn is_unforced(name: Object, place: Object) -> bool {
    // SAFETY: looking up such a binding runs no R code.
    unsafe {
        let value = Rf_findVarInFrame(place.0, name.0);
        TYPEOF(value) == SEXPTYPE::PROMSXP && PRVALUE(value) == R_UnboundValue
    }
}

/// What an external pointer keeps alive, if it points at nothing. `pointer` must be one.
pub fn held_by_empty_pointer(pointer: Object) -> Option<Object> {
    // SAFETY: these only read the object's fields.
    unsafe {
        let address = R_ExternalPtrAddr(pointer.0);
        (address.is_null() || address == R_NilValue.cast()).then(|| Object(R_ExternalPtrProtected(pointer.0)))
    }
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

/// Whether this is a call of `for`, `while` or `repeat`.
pub fn is_loop(expression: Object) -> bool {
    is_call_of(expression, &[c"for", c"while", c"repeat"])
}

/// The names must be those of functions in base.
pub fn is_call_of(expression: Object, names: &[&CStr]) -> bool {
    // SAFETY: the expression is live, and R has had these symbols from its start.
    unsafe {
        TYPEOF(expression.0) == SEXPTYPE::LANGSXP
            && names.iter().any(|name| CAR(expression.0) == Rf_install(name.as_ptr()))
    }
}

/// Tells R where in its source the expression at this index is, if the parser has kept that. `None` makes R forget.
pub fn set_place_in_source(place: Option<(Object, usize)>) {
    // SAFETY: the expressions are kept, and R treats the variable as a root.
    unsafe {
        let places = |expressions: Object| Object(Rf_getAttrib(expressions.0, Rf_install(c"srcref".as_ptr())));
        R_Srcref = place.and_then(|(expressions, index)| places(expressions).element(index)).unwrap_or(null()).0;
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

/// This also keeps the value alive until the next expression. The binding is left unlocked, since locking it would mark the
/// value as shared, and R would then copy a variable at its first change in place.
pub fn set_last_value(value: Object) {
    // SAFETY: the symbol and its binding exist from R's start, so nothing is allocated.
    unsafe {
        let name = Rf_install(c".Last.value".as_ptr());
        R_unLockBinding(name, R_BaseEnv);
        Rf_defineVar(name, value.0, R_BaseEnv);
    }
}

/// Whether the value is FALSE, no names, an error that was caught, or a status other than 0, which `system()` and `unlink()`
/// return invisibly.
pub fn may_mean_failure(value: Object, is_visible: bool) -> bool {
    // SAFETY: the value is live. An ALTREP vector is left alone, since its methods could run any code.
    unsafe {
        let is = |class: &CStr| Rf_inherits(value.0, class.as_ptr()) == Rboolean::TRUE;
        match TYPEOF(value.0) {
            _ if ALTREP(value.0) != 0 => false,
            SEXPTYPE::LGLSXP => Rf_asInteger(value.0) == 0,
            SEXPTYPE::INTSXP => !is_visible && Rf_xlength(value.0) == 1 && (1..=255).contains(&Rf_asInteger(value.0)),
            SEXPTYPE::STRSXP => Rf_xlength(value.0) == 0 || is(c"try-error"),
            SEXPTYPE::VECSXP => is(c"condition"),
            _ => false,
        }
    }
}

/// R's record of the calls that led to the last error. Every error that reaches top level replaces it with a new
/// object. See `jump_to_top_ex()` in R's `src/main/errors.c`.
pub fn traceback() -> Object {
    // SAFETY: base has no active binding of this name. If it has none at all, R returns a marker that is an object too.
    Object(unsafe { Rf_findVarInFrame(R_BaseEnv, Rf_install(c".Traceback".as_ptr())) })
}

/// Prints as the prompt does. May jump.
pub fn print(value: Object) {
    // SAFETY: R protects the value.
    unsafe { Rf_PrintValue(value.0) }
}

pub fn has_sink() -> bool {
    helpers::call(c"count_sinks", &[]).is_some_and(Object::is_true)
}

/// Whether R is only pausing between two plots, as it does after `par(ask = TRUE)`. See `NewFrameConfirm()` in R's
/// `src/main/devices.c`. May jump.
pub fn is_page_prompt(prompt: &CStr) -> bool {
    prompt.to_str().is_ok_and(|prompt| helpers::call(c"is_page_prompt", &[prompt.into()]).is_some_and(Object::is_true))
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

/// R catches each finalizer's errors, so this doesn't jump.
pub fn run_pending_finalizers() {
    // SAFETY: this is R's thread.
    unsafe { R_RunPendingFinalizers() }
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

/// R's record of the last error, as it prints it. The next error overwrites it. See `verrorcall_dflt()` in R's
/// `src/main/errors.c`.
pub fn last_error_text() -> &'static [u8] {
    // SAFETY: R returns its static, terminated buffer.
    unsafe { CStr::from_ptr(R_curErrorBuf()) }.to_bytes()
}

/// Call while there is no other thread. See `R_reInitTempDir()` in R's `src/main/sysutils.c`.
pub fn use_temp_folder(folder: &Path) {
    let path = CString::new(folder.as_os_str().as_encoded_bytes()).expect("a path has no NUL");
    // SAFETY: there is one thread. R keeps the string, which is never freed.
    unsafe { R_TempDir = path.into_raw() };
    set_variable("R_SESSION_TMPDIR", folder);
}

/// Expands a leading `~` as R does.
pub fn expand_path(path: &str) -> PathBuf {
    let path = CString::new(path).expect("a path has no NUL");
    // SAFETY: R returns a terminated string, which is the argument or lasts until the next call.
    unsafe { CStr::from_ptr(R_ExpandFileName(path.as_ptr())) }.to_string_lossy().into_owned().into()
}

pub fn set_interactive(is_interactive: bool) {
    // SAFETY: this is R's thread.
    unsafe { R_Interactive = is_interactive.into() }
}

/// Sets what `commandArgs()` returns.
pub extern "C-unwind" fn set_command_line(Object(arguments): Object) -> Object {
    // SAFETY: the R code passes a character vector, and R copies its strings without allocating an object.
    unsafe {
        let mut words: Vec<_> =
            (0..Rf_xlength(arguments)).map(|at| R_CHAR(STRING_ELT(arguments, at)).cast_mut()).collect();
        R_set_command_line_arguments(words.len() as c_int, words.as_mut_ptr());
    }
    null()
}

/// Sets an environment variable for R to read. Call before any thread starts.
pub fn set_variable(name: &str, path: &Path) {
    // SAFETY: there is one thread.
    unsafe { std::env::set_var(name, path) };
    // On Windows R reads the C library's copy of the environment, which `set_var` doesn't change.
    #[cfg(windows)]
    {
        let entry = CString::new(format!("{name}={}", path.display())).expect("a path has no NUL");
        // SAFETY: there is one thread, and the C library copies the text.
        unsafe { _putenv(entry.as_ptr()) };
    }
}

pub fn is_interrupt_pending() -> bool {
    interrupt_flags().any(|flag| flag.load(SeqCst) != 0)
}

pub fn set_interrupt_pending(pending: bool) {
    interrupt_flags().take(if pending { 1 } else { usize::MAX }).for_each(|flag| flag.store(pending.into(), SeqCst));
}

/// An interrupt is asked for in the first.
fn interrupt_flags() -> impl Iterator<Item = &'static AtomicI32> {
    let flags = [
        #[cfg(windows)]
        &raw mut UserBreak,
        &raw mut R_interrupts_pending,
    ];
    // SAFETY: each is an aligned `int`, which R's own signal handler sets just as asynchronously.
    flags.into_iter().map(|flag| unsafe { AtomicI32::from_ptr(flag) })
}

/// Runs `work` with interrupts left pending. If it jumps, R puts the flag back itself. See `R_restore_globals()` in R's
/// `src/main/context.c`.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: this is R's thread, the only one to use the flag.
    unsafe {
        let before = R_interrupts_suspended;
        R_interrupts_suspended = 1;
        let result = work();
        R_interrupts_suspended = before;
        result
    }
}
