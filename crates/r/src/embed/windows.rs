//! Starting R in this process, as "Embedding R under Windows" in Writing R Extensions describes.
//!
//! `unsafe`: R's start-up is configured through a C structure and the environment.
#![allow(unsafe_code)]

use std::env;
use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::null_mut;

use crate::libr::sys::*;
use crate::mode::{self, Mode};
use crate::{connection, console, platform};

const START_VERSION: c_int = 1;
/// R's `UImode` for a program that embeds it.
const LINK_DLL: c_int = 2;

unsafe extern "C" {
    fn atexit(handler: extern "C" fn()) -> c_int;
}

/// Has R read its arguments and `.Renviron`. Call before any thread starts.
pub fn initialize_r() {
    extern "C" fn do_nothing() {}
    extern "C" fn ignore_busy(_: c_int) {}
    extern "C" fn cancel(_: *const c_char) -> c_int {
        0
    }
    extern "C" fn show(message: *const c_char) {
        // SAFETY: R passes a C string.
        platform::write_to_descriptor(true, unsafe { CStr::from_ptr(message) }.to_bytes());
    }

    let is_interactive = mode::current() != Mode::Script;
    let to_c = |text: String| CString::new(text).expect("arguments have no NUL").into_raw();
    // R for Windows doesn't know the flags for Unix's console, and would warn of them.
    let given = env::args().filter(|argument| argument != "--interactive" && argument != "--no-readline");
    let arguments = given.map(to_c).collect::<Vec<_>>().leak();
    let mut count = arguments.len() as c_int;
    // SAFETY: there is one thread. A zeroed structure is valid, and R may keep its strings, which are never freed.
    unsafe {
        env::remove_var(mode::VARIABLE);
        let start: &mut Start = Box::leak(Box::new(std::mem::zeroed()));
        // Windows calls the newest handler of Ctrl+C first, so R's would take the place of ours.
        R_SignalHandlers = 0;
        R_setStartTime();
        R_DefParamsEx(start, START_VERSION);
        R_set_command_line_arguments(count, arguments.as_mut_ptr());
        R_common_command_line(&mut count, arguments.as_mut_ptr(), start);
        start.r_home = to_c(env::var("R_HOME").unwrap_or_default());
        start.home = getRUser();
        start.interactive = is_interactive.into();
        start.character_mode = LINK_DLL;
        start.emit_embedded_utf8 = 0;
        start.read_console = Some(console::read);
        start.write_console = None;
        start.write_console_ex = Some(console::write);
        start.reset_console = Some(console::reset);
        start.callback = Some(do_nothing);
        start.show_message = Some(show);
        start.yes_no_cancel = Some(cancel);
        start.busy = Some(ignore_busy);
        R_SetParams(start);
        GA_initapp(0, null_mut());
        readconsolecfg();
    }
}

/// Runs the profiles, then R's main loop.
pub fn run_r() -> ! {
    extern "C" fn flush_output() {
        connection::current().output.flush();
    }
    // SAFETY: R is initialized, and this is its thread.
    unsafe {
        atexit(flush_output);
        setup_Rmainloop();
        console::main_loop_starts();
        run_Rmainloop()
    }
}
