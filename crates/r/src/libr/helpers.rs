//! The worker's own R code. It lives in an environment whose parent is base, out of the user's sight and reach.
//!
//! `unsafe`: R's C API.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::{mem, ptr};

use super::sys::*;
use super::{Object, send_object, uninterrupted};
use crate::messages::Kind;
use crate::output::{self, Announcement};
use crate::platform;

const SOURCE: &str = concat!(
    include_str!("../../R/conditions.R"),
    include_str!("../../R/evaluation.R"),
    include_str!("../../R/headless.R"),
    include_str!("../../R/session.R"),
);

thread_local! {
    static ENVIRONMENT: Cell<SEXP> = const { Cell::new(ptr::null_mut()) };
    static INTERRUPTED: Cell<bool> = const { Cell::new(false) };
}

/// May jump.
pub fn load() {
    let mut status = ParseStatus::PARSE_NULL;
    // SAFETY: each object is kept or protected while R allocates. `.Call` gives `announce` the one argument it takes.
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

        let routine = mem::transmute::<extern "C" fn(SEXP) -> SEXP, unsafe extern "C" fn() -> *mut c_void>(announce);
        let routine = Rf_protect(R_MakeExternalPtrFn(Some(routine), Rf_install(c"native symbol".as_ptr()), R_NilValue));
        Rf_defineVar(Rf_install(c"announce_routine".as_ptr()), routine, environment);
        Rf_unprotect(3);
    }
}

/// Calls a helper or a base function, safe from jumps and interrupts. Returns `None` if it failed. The arguments
/// must be kept, and must evaluate to themselves.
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

/// Sends what a helper returns as the request's report.
pub fn send_report(name: &CStr, arguments: &[Object]) {
    if let Some(report) = call(name, arguments) {
        uninterrupted(|| send_object(Kind::Report, report));
    }
}

/// A call of the helper that the string names, which can be evaluated anywhere. May jump.
pub fn call_of(name: Object) -> Object {
    // SAFETY: `name` is a kept string, and the environment holds the function.
    unsafe { Object(Rf_lcons(Rf_eval(Rf_installTrChar(STRING_ELT(name.0, 0)), ENVIRONMENT.get()), R_NilValue)) }
}

/// Forgets the last request's conditions, and puts the global handlers in place if they aren't. R refuses that inside
/// any protected call, so this may jump.
pub fn watch_conditions() {
    INTERRUPTED.set(false);
    // SAFETY: the call is protected.
    unsafe {
        Rf_eval(Rf_protect(build_call(c"watch_conditions", &[])), ENVIRONMENT.get());
        Rf_unprotect(1);
    }
}

/// Whether the last condition to reach top level was an interrupt, which anyone can send R.
pub fn take_interrupted() -> bool {
    INTERRUPTED.take()
}

fn build_call(name: &CStr, arguments: &[Object]) -> SEXP {
    // SAFETY: symbols are never collected, and `Rf_cons` protects its arguments.
    unsafe {
        let function = Rf_install(name.as_ptr());
        Rf_lcons(function, arguments.iter().rfold(R_NilValue, |rest, argument| Rf_cons(argument.0, rest)))
    }
}

extern "C" fn announce(what: SEXP) -> SEXP {
    // SAFETY: `R/conditions.R` passes an integer.
    let announcement = match unsafe { Rf_asInteger(what) } {
        1 => Announcement::Error,
        2 => Announcement::RlangError,
        _ => Announcement::Interrupt,
    };
    if !platform::is_forked() {
        INTERRUPTED.set(announcement == Announcement::Interrupt);
        output::announce(announcement);
    }
    what
}
