//! Starting R in this process.
//!
//! `unsafe`: R's start-up is configured through C globals and the environment.
#![allow(unsafe_code)]

use std::env;
use std::ffi::{CString, c_char, c_int};
use std::os::unix::ffi::OsStringExt;
use std::ptr::null_mut;

use nix::libc;

use crate::libr::sys::*;
use crate::mode::{self, Mode};
use crate::{console, crash};

const UTF8_LOCALE: &str = if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" };

unsafe extern "C" {
    #[cfg_attr(target_os = "macos", link_name = "__stdoutp")]
    static stdout: *mut libc::FILE;
}

/// Names the variables that were set on the way here, and that plain R would not have.
const UNWANTED: &str = "ARF_WORKER_UNWANTED";

/// Has R read its arguments and `.Renviron`. Call before any thread starts.
pub fn initialize_r() {
    let is_interactive = mode::current() != Mode::Script;
    let to_c = |argument: std::ffi::OsString| CString::new(argument.into_vec()).expect("arguments have no NUL");
    let arguments: Vec<*mut c_char> = env::args_os().map(|argument| to_c(argument).into_raw()).collect();
    // SAFETY: there is one thread, and R may keep the arguments, which are never freed.
    unsafe {
        for name in env::var(UNWANTED).unwrap_or_default().split_whitespace() {
            env::remove_var(name);
        }
        env::remove_var(UNWANTED);
        env::remove_var(mode::VARIABLE);
        // C code's text must be in the pipe before R's next, to keep their order.
        libc::setvbuf(stdout, null_mut(), libc::_IONBF, 0);

        R_running_as_main_program = 1;
        Rf_initialize_R(arguments.len() as c_int, arguments.leak().as_mut_ptr());
        ensure_usable_locale();

        R_Interactive = is_interactive.into();
        R_Consolefile = null_mut();
        R_Outputfile = null_mut();
        ptr_R_ReadConsole = Some(console::read);
        ptr_R_WriteConsole = None;
        ptr_R_WriteConsoleEx = Some(console::write);
        ptr_R_ResetConsole = Some(console::reset);
    }
}

/// Runs the profiles, then R's main loop.
pub fn run_r() -> ! {
    // SAFETY: R is initialized, and this is its thread.
    unsafe {
        setup_Rmainloop();
        crash::install_handlers();
        console::main_loop_starts();
        run_Rmainloop()
    }
}

/// With no locale, or one that isn't installed as in many containers, R would fall back on ASCII and mangle text.
///
/// # Safety
/// There must be one thread.
unsafe fn ensure_usable_locale() {
    let is_set = |name: &&str| env::var_os(name).is_some_and(|value| !value.is_empty());
    let deciding = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find(is_set);
    // SAFETY: the caller's promise.
    unsafe {
        if deciding.is_none() || libc::setlocale(libc::LC_CTYPE, c"".as_ptr()).is_null() {
            env::set_var(deciding.unwrap_or("LANG"), UTF8_LOCALE);
        }
    }
}
