//! A prompt query: a question about the workspace that is answered while running code waits at a prompt.
//!
//! At the browser's prompt the question concerns the frame that is being debugged, which only the browser knows. So the
//! browser is first given a line that captures its frame, and the question is answered when it next asks for input.

use std::cell::{Cell, RefCell};

use crate::libr::helpers;
use crate::messages::Event;
use crate::{connection, transfer};

/// `R/prompt-query.R` finds this function in `.Last.value`, and takes its environment.
const PROBE: &str = "base::invisible(function() NULL)\n";

thread_local! {
    /// The query's id, while the browser has the probe.
    static PROBING: Cell<Option<u64>> = const { Cell::new(None) };
    static HELPER: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Returns a line that R must be given before the query can be answered. May jump.
pub fn begin(id: u64, helper: String, is_browser: bool, is_code: bool) -> Option<&'static str> {
    HELPER.set(helper);
    if is_browser {
        helpers::call(c"prepare_for_probe", &[]);
        PROBING.set(Some(id));
        return Some(PROBE);
    }
    if is_code {
        connection::current().output.send_while_running(&Event::PromptQueryResult { id });
    } else {
        answer(id);
    }
    None
}

/// Returns whether R is asking for input only because it has run the probe. May jump.
pub fn finish_probe() -> bool {
    PROBING.take().map(answer).is_some()
}

/// The request has ended, and the owner has given up on its queries.
pub fn forget() {
    if PROBING.take().is_some() {
        helpers::call(c"take_probed_frame", &[]);
    }
}

/// May jump.
fn answer(id: u64) {
    let helper = helpers::define(c"prompt_query_helper", &HELPER);
    transfer::send_result(c"answer_prompt_query", &[helper.into(), transfer::receive_object().into()]);
    connection::current().output.send_while_running(&Event::PromptQueryResult { id });
}
