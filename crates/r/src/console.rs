//! The console that R sees: its hooks for reading and writing.
//!
//! `unsafe`: R passes C buffers.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};
use std::slice;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::{connection, crash, input, libr, memory_cap, notices, platform, prompt, repl, request, startup};

/// A line that changes nothing. R does its end-of-line duties after it, such as printing deferred warnings. See
/// `Rf_ReplIteration()` in R's `src/main/main.c`.
const NO_OP: &[u8] = b"base::invisible(base::.Last.value)\n";

static MAIN_LOOP_STARTED: AtomicBool = AtomicBool::new(false);
static TOP_LEVEL_STACK: AtomicUsize = AtomicUsize::new(0);

pub fn main_loop_starts() {
    MAIN_LOOP_STARTED.store(true, Relaxed);
}

/// May jump.
pub extern "C-unwind" fn read(prompt: *const c_char, buffer: *mut u8, capacity: c_int, is_code: c_int) -> c_int {
    // R's main loop always calls from the same depth of the C stack, and anything nested calls from deeper. Unlike a
    // prompt's text or a flag of ours, that holds whichever way R came back. See `R_ReplConsole()` in R's
    // `src/main/main.c`.
    let marker = 0_u8;
    let depth = std::hint::black_box(&raw const marker) as usize;
    let first = MAIN_LOOP_STARTED.load(Relaxed) && TOP_LEVEL_STACK.compare_exchange(0, depth, Relaxed, Relaxed).is_ok();
    let top_level = TOP_LEVEL_STACK.load(Relaxed) == depth;

    // SAFETY: R passes a C string and a buffer of this capacity, which last for the call.
    let (prompt, buffer) = unsafe { (CStr::from_ptr(prompt), slice::from_raw_parts_mut(buffer, capacity as usize)) };
    let mut give = |line: &[u8]| {
        buffer[..line.len()].copy_from_slice(line);
        line.len()
    };
    let length = if top_level {
        crash::survived();
        if first {
            repl::start();
        }
        repl::serve();
        if request::is_giving_input() { input::read(prompt, buffer) } else { give(NO_OP) }
    } else if let Some(choice) = crash::menu_choice() {
        give(choice)
    } else if request::is_giving_piped_input() {
        // As in R, the lines that follow in a pipe are what a prompt such as `scan()`'s reads.
        repl::serve();
        input::read(prompt, buffer)
    } else {
        prompt::answer(prompt, is_code != 0, &mut buffer[..capacity as usize - 1])
    };
    buffer[length] = 0;
    // Nothing at all is the end of the input.
    (length > 0).into()
}

/// May jump.
pub extern "C-unwind" fn write(text: *const c_char, length: c_int, stream: c_int) {
    // SAFETY: R passes `length` readable bytes.
    let text = unsafe { slice::from_raw_parts(text.cast::<u8>(), length as usize) };
    let to_stderr = stream != 0;
    if text.is_empty() || crash::is_menu(text) || startup::take_signal(text) {
        return;
    }
    let is_last_error = to_stderr && libr::last_error_text() == text;
    if is_last_error {
        notices::note_printed_error();
    }
    // In a fork the channel and its lock are the parent's, which reads these descriptors.
    if platform::is_forked() || !connection::current().output.write(to_stderr, text, is_last_error) {
        platform::write_to_descriptor(to_stderr, text);
    }
}

/// R calls this when it has printed all that it will about an error, an interrupt or an abort, and is about to unwind.
/// See `jump_to_top_ex()` in R's `src/main/errors.c`.
pub extern "C" fn reset() {
    if !platform::is_forked() {
        connection::current().output.begin_unwinding();
        prompt::note_failure();
        memory_cap::begin_unwinding();
    }
}
