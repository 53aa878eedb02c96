//! The worker's own R code. It lives in an environment whose parent is base, out of the user's sight and reach.
//!
//! `unsafe`: R's C API.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_int, c_void};
use std::thread::LocalKey;
use std::{mem, ptr};

use super::sys::*;
use super::{Object, logical, send_object, uninterrupted};
use crate::messages::Kind;
use crate::notices;

const SOURCE: &str = concat!(
    include_str!("../../R/conditions.R"),
    include_str!("../../R/console.R"),
    include_str!("../../R/data.R"),
    include_str!("../../R/headless.R"),
    include_str!("../../R/plots.R"),
    include_str!("../../R/request.R"),
    include_str!("../../R/screen.R"),
    include_str!("../../R/session.R"),
);

/// What the R code can reach with `.Call`.
const ROUTINES: [(&CStr, extern "C" fn(SEXP) -> SEXP); 2] = [(c"C_notify", notify), (c"C_is_unforced", is_unforced)];

thread_local! {
    static ENVIRONMENT: Cell<SEXP> = const { Cell::new(ptr::null_mut()) };
}

/// May jump.
pub fn load() {
    let mut status = ParseStatus::PARSE_NULL;
    // SAFETY: each object is kept or protected while R allocates. `.Call` gives a routine the one argument it takes.
    unsafe {
        let environment = Object(R_NewEnv(R_BaseEnv, 1, 64)).keep().0;
        ENVIRONMENT.set(environment);
        let text = Rf_mkCharLenCE(SOURCE.as_ptr().cast(), SOURCE.len() as c_int, cetype_t::CE_UTF8);
        let text = Rf_protect(Rf_ScalarString(text));
        let definitions = Object(Rf_protect(R_ParseVector(text, -1, &mut status, R_NilValue)));
        assert_eq!(status, ParseStatus::PARSE_OK, "the worker's R code parses");
        for definition in (0..).map_while(|index| definitions.element(index)) {
            Rf_eval(definition.0, environment);
        }
        Rf_unprotect(2);

        for (name, routine) in ROUTINES {
            let (name, tag) = (Rf_install(name.as_ptr()), Rf_install(c"native symbol".as_ptr()));
            let routine = mem::transmute::<extern "C" fn(SEXP) -> SEXP, unsafe extern "C" fn() -> *mut c_void>(routine);
            Rf_defineVar(name, Rf_protect(R_MakeExternalPtrFn(Some(routine), tag, R_NilValue)), environment);
            Rf_unprotect(1);
        }
    }
}

/// Gives the R code a string under this name, which also keeps it alive. The text is taken from a thread-local
/// because a local `String` would be jumped over. May jump.
pub fn define(name: &CStr, text: &'static LocalKey<RefCell<String>>) -> Object {
    let (bytes, length) = text.with_borrow(|text| (text.as_ptr(), text.len()));
    // SAFETY: nothing changes the text while R copies it, and the string is protected until it is bound.
    unsafe {
        let string = Rf_protect(Rf_ScalarString(Rf_mkCharLenCE(bytes.cast(), length as c_int, cetype_t::CE_UTF8)));
        Rf_defineVar(Rf_install(name.as_ptr()), string, ENVIRONMENT.get());
        Rf_unprotect(1);
        Object(string)
    }
}

/// Calls a helper or a base function, safe from jumps and interrupts. Returns `None` if it failed.
pub fn call(name: &CStr, arguments: &[Object]) -> Option<Object> {
    let mut failed = 0;
    // SAFETY: the call is protected, and `R_tryEvalSilent` stops any jump.
    let value = uninterrupted(|| unsafe {
        let value = R_tryEvalSilent(Rf_protect(build_call(name, arguments)), ENVIRONMENT.get(), &mut failed);
        Rf_unprotect(1);
        value
    });
    (failed == 0).then_some(Object(value))
}

/// For a helper that sets global handlers, which R refuses inside any protected call, or whose error is the request's.
/// May jump.
pub fn call_unprotected(name: &CStr, arguments: &[Object]) -> Object {
    // SAFETY: the call is protected.
    unsafe {
        let value = Rf_eval(Rf_protect(build_call(name, arguments)), ENVIRONMENT.get());
        Rf_unprotect(1);
        Object(value)
    }
}

pub fn send_report(arguments: &[Object]) {
    if let Some(report) = call(c"report", arguments) {
        uninterrupted(|| send_object(Kind::Report, report));
    }
}

/// The arguments must evaluate to themselves, and all but the last must be kept.
fn build_call(name: &CStr, arguments: &[Object]) -> SEXP {
    // SAFETY: `Rf_cons` protects its arguments, and the list is protected while the symbol is made.
    unsafe {
        let list = Rf_protect(arguments.iter().rfold(R_NilValue, |rest, argument| Rf_cons(argument.0, rest)));
        let call = Rf_lcons(Rf_install(name.as_ptr()), list);
        Rf_unprotect(1);
        call
    }
}

extern "C" fn notify(what: SEXP) -> SEXP {
    // SAFETY: the R code passes an integer.
    notices::take_note(unsafe { Rf_asInteger(what) });
    what
}

/// Whether a global variable is a promise that nothing has forced, which R code can't ask without forcing it.
extern "C" fn is_unforced(name: SEXP) -> SEXP {
    // SAFETY: the R code passes the symbol of a binding that exists and isn't active, so no R code runs.
    logical(unsafe {
        let value = Rf_findVarInFrame(R_GlobalEnv, name);
        TYPEOF(value) == SEXPTYPE::PROMSXP && PRVALUE(value) == R_UnboundValue
    })
    .0
}
