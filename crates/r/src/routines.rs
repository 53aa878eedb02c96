//! What the worker's R code can reach with `.Call` or `.External`.

use std::ffi::CStr;

use crate::libr::helpers::Routine;
use crate::libr::{self, Object};
use crate::messages::{Event, Kind};
use crate::{connection, history, notices, plots, request};

pub const ALL: [(&CStr, Routine); 10] = [
    (c"C_end_screen_page", Routine::Nullary(end_screen_page)),
    (c"C_exchange_history", Routine::Unary(exchange_history)),
    (c"C_finished_task", Routine::Nullary(finished_task)),
    (c"C_hand_over_finished_pages", Routine::Nullary(hand_over_finished_pages)),
    (c"C_is_unforced", Routine::Unary(is_unforced)),
    (c"C_notify", Routine::Unary(notify)),
    (c"C_restore_temp_folder", Routine::Nullary(restore_temp_folder)),
    (c"C_send_plot", Routine::Unary(send_plot)),
    (c"C_unless_too_large", Routine::Unary(libr::size::unless_too_large)),
    (c"C_watch_device", Routine::Unary(watch_device)),
];

extern "C-unwind" fn end_screen_page() -> Object {
    plots::end_screen_page();
    libr::null()
}

extern "C-unwind" fn exchange_history(question: Object) -> Object {
    history::exchange(question).map_or(libr::null(), |text| libr::string(&text))
}

extern "C-unwind" fn finished_task() -> Object {
    request::finished_task()
        .map_or(libr::null(), |(expression, is_visible)| libr::pair(expression, libr::logical(is_visible)))
}

extern "C-unwind" fn hand_over_finished_pages() -> Object {
    plots::hand_over_finished_pages();
    libr::null()
}

extern "C-unwind" fn is_unforced(name: Object) -> Object {
    libr::logical(libr::is_unforced(name))
}

extern "C-unwind" fn notify(what: Object) -> Object {
    notices::take_note(&what.bytes());
    libr::null()
}

extern "C-unwind" fn restore_temp_folder() -> Object {
    connection::current().temp_folder.restore();
    libr::null()
}

extern "C-unwind" fn send_plot(plot: Object) -> Object {
    libr::send_object(Kind::Attachment, plot);
    connection::current().output.send_while_running(&Event::Plot);
    libr::null()
}

extern "C-unwind" fn watch_device(files: Object) -> Object {
    plots::watch_current_device(files);
    libr::null()
}
