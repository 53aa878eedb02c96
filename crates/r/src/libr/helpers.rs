//! The worker's own R code. It lives in an environment whose parent is base, out of the user's sight and reach.
//!
//! `unsafe`: R's C API.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_int, c_void};
use std::thread::LocalKey;
use std::{mem, ptr};

use super::sys::*;
use super::{Object, logical, string, uninterrupted};

/// `build.rs` joins the files of the folder `R`.
const SOURCE: &str = include_str!(concat!(env!("OUT_DIR"), "/helpers.R"));

/// R would compile a long helper at its second call, which takes 10 to 100 ms, and far longer than running it ever does.
/// This is `NOJIT_MASK` of R's `Defn.h`, which `R_CheckJIT()` in `src/main/eval.c` looks for.
const NEVER_COMPILED: c_int = 1 << 5;

/// A function that the R code can reach with `.Call`.
#[derive(Clone, Copy)]
pub enum Routine {
    Nullary(extern "C-unwind" fn() -> Object),
    Unary(extern "C-unwind" fn(Object) -> Object),
    Binary(extern "C-unwind" fn(Object, Object) -> Object),
}

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    /// It must evaluate to itself, and be kept unless it is the last argument.
    Object(Object),
    Number(u32),
    Text(&'a str),
}

impl From<Object> for Argument<'_> {
    fn from(object: Object) -> Self {
        Self::Object(object)
    }
}

impl From<bool> for Argument<'_> {
    fn from(value: bool) -> Self {
        Self::Object(logical(value))
    }
}

impl From<u32> for Argument<'_> {
    fn from(number: u32) -> Self {
        Self::Number(number)
    }
}

impl<'a> From<&'a str> for Argument<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

thread_local! {
    static ENVIRONMENT: Cell<SEXP> = const { Cell::new(ptr::null_mut()) };
}

/// May jump.
pub fn load(routines: &[(&CStr, Routine)]) {
    let mut status = ParseStatus::PARSE_NULL;
    // SAFETY: each object is kept or protected while R allocates. The R code gives each routine the arguments that it takes.
    unsafe {
        let environment = Object(R_NewEnv(R_BaseEnv, 1, 64)).keep().0;
        ENVIRONMENT.set(environment);
        let text = Rf_mkCharLenCE(SOURCE.as_ptr().cast(), SOURCE.len() as c_int, cetype_t::CE_UTF8);
        let text = Rf_protect(Rf_ScalarString(text));
        let definitions = Object(Rf_protect(R_ParseVector(text, -1, &mut status, R_NilValue)));
        assert_eq!(status, ParseStatus::PARSE_OK, "the worker's R code parses");
        for definition in (0..).map_while(|index| definitions.element(index)) {
            let value = Rf_eval(definition.0, environment);
            if TYPEOF(value) == SEXPTYPE::CLOSXP {
                SETLEVELS(value, LEVELS(value) | NEVER_COMPILED);
            }
        }
        Rf_unprotect(2);

        for (name, routine) in routines {
            let (name, tag) = (Rf_install(name.as_ptr()), Rf_install(c"native symbol".as_ptr()));
            let address = match *routine {
                Routine::Nullary(routine) => routine as *const (),
                Routine::Unary(routine) => routine as *const (),
                Routine::Binary(routine) => routine as *const (),
            };
            let routine = mem::transmute::<*const (), unsafe extern "C" fn() -> *mut c_void>(address);
            Rf_defineVar(name, Rf_protect(R_MakeExternalPtrFn(Some(routine), tag, R_NilValue)), environment);
            Rf_unprotect(1);
        }
    }
}

/// Gives the R code a string under this name, which also keeps it alive. The text is taken from a thread-local
/// because a local `String` would be jumped over. May jump.
pub fn define(name: &CStr, text: &'static LocalKey<RefCell<String>>) -> Object {
    let text = text.with_borrow(|text| ptr::from_ref(text.as_str()));
    // SAFETY: nothing changes the text while R copies it, and the string is protected until it is bound.
    unsafe {
        let string = Rf_protect(string(&*text).0);
        Rf_defineVar(Rf_install(name.as_ptr()), string, ENVIRONMENT.get());
        Rf_unprotect(1);
        Object(string)
    }
}

/// Gives the R code an object that might not evaluate to itself as an argument. May jump.
pub fn define_object(name: &CStr, object: Object) {
    // SAFETY: the object is protected until it is bound.
    unsafe {
        Rf_protect(object.0);
        Rf_defineVar(Rf_install(name.as_ptr()), object.0, ENVIRONMENT.get());
        Rf_unprotect(1);
    }
}

/// Calls a helper or a base function, safe from jumps and interrupts. Returns `None` if it failed.
pub fn call(name: &CStr, arguments: &[Argument]) -> Option<Object> {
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
/// See `do_addGlobHands()` in R's `src/main/errors.c`. May jump.
pub fn call_unprotected(name: &CStr, arguments: &[Argument]) -> Object {
    // SAFETY: the call is protected.
    unsafe {
        let value = Rf_eval(Rf_protect(build_call(name, arguments)), ENVIRONMENT.get());
        Rf_unprotect(1);
        Object(value)
    }
}

/// The same, safe from interrupts. May jump.
pub fn call_uninterrupted(name: &CStr, arguments: &[Argument]) -> Object {
    uninterrupted(|| call_unprotected(name, arguments))
}

fn build_call(name: &CStr, arguments: &[Argument]) -> SEXP {
    // SAFETY: `Rf_cons` protects its arguments, and the list so far is protected while each further object is made.
    unsafe {
        let mut list = R_NilValue;
        for argument in arguments.iter().rev() {
            Rf_protect(list);
            let value = match *argument {
                Argument::Object(object) => object.0,
                Argument::Number(number) => Rf_ScalarReal(number.into()),
                Argument::Text(text) => string(text).0,
            };
            list = Rf_cons(value, list);
            Rf_unprotect(1);
        }
        Rf_protect(list);
        let call = Rf_lcons(Rf_install(name.as_ptr()), list);
        Rf_unprotect(1);
        call
    }
}
