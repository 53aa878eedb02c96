//! A script that runs as under Rscript, in a session that goes on afterwards. `R/script.R` and its neighbours have the rest.
//!
//! The steps are `begin`, each expression, `run_last` unless the script has failed, and `run_finalizers`.

use std::cell::Cell;

use crate::libr::{self, Object, helpers};
use crate::{notices, transfer};

thread_local! {
    static HAS_QUIT: Cell<bool> = const { Cell::new(false) };
}

/// Returns the code to parse. May jump.
pub fn begin() -> Object {
    helpers::call_uninterrupted(c"begin_script", &[transfer::receive_object().into()])
}

/// Echoes the expression with this number if the script wants that, and returns what to run in its place, if anything.
pub fn begin_expression(number: u32) -> Option<Object> {
    ask(c"begin_script_expression", &[number.into()])?.element(0)
}

/// Runs some of the script's code with `interactive()` false. R halts if a jump reaches top level in that state (see
/// `check_session_exit()` in R's `src/main/main.c`), so the state ends as the jump passes, after every `on.exit()`.
/// May jump.
pub fn run(code: impl Fn() + Copy) {
    libr::set_interactive(false);
    libr::exit::with_cleanup(code, || libr::set_interactive(true));
}

/// The index of the expression to go on with, if the script does so after an error in the one with this number.
pub fn index_after_error(number: u32) -> Option<usize> {
    ask(c"skip_failed_line", &[number.into()]).map(|index| index.number() as usize)
}

/// For the script's `quit()`. Jumps.
pub extern "C-unwind" fn leave() -> Object {
    HAS_QUIT.set(true);
    libr::restart_main_loop()
}

pub fn take_has_quit() -> bool {
    HAS_QUIT.take()
}

/// Does nothing the second time. May jump.
pub fn run_last() {
    notices::forget_failure();
    if let Some(call) = ask(c"take_last", &[]) {
        run(|| _ = libr::evaluate(call));
    }
}

/// As at R's exit, an error in one finalizer is printed, and neither stops the others nor changes the status.
pub fn run_finalizers() {
    while let Some(call) = ask(c"take_exit_call", &[]) {
        run(|| libr::exit::evaluate_apart(call));
    }
    HAS_QUIT.take();
}

fn ask(helper: &std::ffi::CStr, arguments: &[helpers::Argument]) -> Option<Object> {
    helpers::call(helper, arguments).filter(|answer| !answer.is_null())
}
