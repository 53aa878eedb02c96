//! Keeping R usable after its objects have reached the memory cap. `R/memory-cap.R` sets the limits that R itself enforces.
//!
//! At a limit R can't evaluate anything: no error handler, no `rm()`, and not even a call that would raise the limit. So the
//! worker holds a reserve of R objects while the user's code runs, and releases it when that code fails. Releasing an object
//! allocates nothing.

use std::cell::Cell;

use arf_process::memory_use;

use crate::connection;
use crate::libr::{self, Object, helpers};
use crate::messages::Event;

/// The reserve has two parts, because code can go on after an error and fill the room that one part has left. That happens
/// after an error in a finalizer, or at the browser's prompt.
#[derive(Clone, Copy)]
enum Reserve {
    /// R has no memory cap.
    Unneeded,
    Whole {
        for_unwinding: Object,
        for_top_level: Object,
    },
    Half {
        for_top_level: Object,
    },
    Released,
}

thread_local! {
    static RESERVE: Cell<Reserve> = const { Cell::new(Reserve::Unneeded) };
}

/// Call once the worker's R code is loaded.
pub fn start() {
    if helpers::call(c"start_memory_cap", &[]).is_some_and(Object::is_true) {
        RESERVE.set(Reserve::Released);
    }
}

/// Call before each piece of the user's code.
pub fn prepare_to_evaluate() {
    match RESERVE.get() {
        Reserve::Unneeded => {}
        // A finalizer adjusts the limits after each garbage collection, and R would run it only some way into the code.
        Reserve::Whole { .. } => libr::run_pending_finalizers(),
        Reserve::Half { .. } | Reserve::Released => {
            release_reserve();
            let Some(parts) = helpers::call(c"renew_reserve", &[]).map(Object::keep) else { return };
            let [for_unwinding, for_top_level] =
                [0, 1].map(|index| parts.element(index).unwrap_or(libr::null()).keep());
            parts.release();
            RESERVE.set(Reserve::Whole { for_unwinding, for_top_level });
        }
    }
}

/// Call as R begins to unwind from an error, so that it has room for the traceback and for `on.exit()`.
pub fn begin_unwinding() {
    if let Reserve::Whole { for_unwinding, for_top_level } = RESERVE.get() {
        for_unwinding.release();
        RESERVE.set(Reserve::Half { for_top_level });
    }
}

/// Call when an error has reached top level, before anything else is evaluated.
pub fn release_reserve() {
    begin_unwinding();
    if let Reserve::Half { for_top_level } = RESERVE.get() {
        for_top_level.release();
        RESERVE.set(Reserve::Released);
    }
}

/// Whether R's last error was for the cap. R may have had no memory left to run a handler for such an error.
pub fn is_last_error_at_cap() -> bool {
    ask(c"is_last_error_at_cap")
}

/// Call after each top-level expression, so that the code after an `rm()` can use the room that it has made.
pub fn note_evaluated(expression: Object) {
    if libr::is_call_of(expression, &[c"rm", c"remove"]) && ask(c"are_heaps_crowded") {
        shrink_heaps();
    }
}

/// Call when a request has failed. If that was for the cap, this tells the owner, and frees what the code has left unused.
pub fn explain_failure() {
    if ask(c"failed_at_cap") {
        connection::current().output.send(&Event::OverCap);
        shrink_heaps();
    }
}

fn shrink_heaps() {
    release_reserve();
    helpers::call(c"shrink_heaps", &[]);
}

/// Returns the bytes that the guard counts for R, which are 0 outside Linux. If they are more than `crowded`, free memory
/// is given back to the system first.
pub extern "C-unwind" fn measure(crowded: Object) -> Object {
    let resident = || memory_use::resident_bytes(std::process::id() as i32) as f64;
    let mut bytes = resident();
    if bytes > crowded.number() {
        #[cfg(target_os = "linux")]
        crate::platform::heap::release_free_pages();
        bytes = resident();
    }
    libr::number(bytes)
}

/// Without a cap the answer is always no.
fn ask(helper: &std::ffi::CStr) -> bool {
    !matches!(RESERVE.get(), Reserve::Unneeded) && helpers::call(helper, &[]).is_some_and(Object::is_true)
}
