//! What the worker's R code can reach with `.Call`.

use std::ffi::CStr;
use std::path::Path;

use crate::libr::helpers::Routine;
use crate::libr::{self, Object};
use crate::messages::{Event, Kind};
use crate::{connection, history, image_files, memory_cap, notices, platform, plots, request, script, transfer};

pub const ALL: &[(&CStr, Routine)] = &[
    (c"C_are_alike", Routine::Unary(libr::mapping::are_alike)),
    (c"C_are_named_in", Routine::Binary(libr::survey::are_named_in)),
    (c"C_check_temp_folder", Routine::Nullary(check_temp_folder)),
    (c"C_connect_stdin", Routine::Nullary(crate::caller_input::connect)),
    (c"C_count_serialized", Routine::Binary(libr::size::count_serialized)),
    (c"C_describe_children", Routine::Nullary(describe_children)),
    (c"C_describe_device", Routine::Nullary(describe_device)),
    (c"C_describe_variables", Routine::Unary(libr::survey::describe_variables)),
    #[cfg(target_os = "linux")]
    (c"C_discard_writes", Routine::Unary(discard_writes)),
    #[cfg(target_os = "linux")]
    (c"C_encode_canvas", Routine::Binary(crate::canvas::encode)),
    (c"C_end_screen_page", Routine::Nullary(end_screen_page)),
    (c"C_exchange_history", Routine::Unary(exchange_history)),
    #[cfg(target_os = "linux")]
    (c"C_expect_canvas", Routine::Unary(crate::canvas::expect)),
    (c"C_finalize_at_exit", Routine::Binary(libr::exit::finalize_at_exit)),
    (c"C_find_unmapped", Routine::Binary(libr::mapping::find_unmapped)),
    (c"C_find_write_error", Routine::Unary(find_write_error)),
    (c"C_fingerprint_variables", Routine::Binary(libr::survey::fingerprint_variables)),
    (c"C_finished_task", Routine::Nullary(finished_task)),
    (c"C_holds_class", Routine::Binary(libr::mapping::holds_class)),
    (c"C_send_finished_pages", Routine::Nullary(send_finished_pages)),
    (c"C_hash_bytes", Routine::Unary(libr::survey::hash_bytes)),
    (c"C_held_by_empty_pointer", Routine::Unary(held_by_empty_pointer)),
    (c"C_is_blank_image", Routine::Unary(is_blank_image)),
    (c"C_has_foreign_rows", Routine::Unary(libr::survey::has_foreign_rows)),
    (c"C_is_complete_image", Routine::Unary(is_complete_image)),
    (c"C_is_incomplete", Routine::Unary(is_incomplete)),
    (c"C_is_unforced", Routine::Binary(is_unforced)),
    (c"C_leave_script", Routine::Nullary(script::leave)),
    (c"C_lose_device", Routine::Nullary(lose_device)),
    (c"C_measure", Routine::Binary(libr::size::measure)),
    (c"C_measure_memory", Routine::Unary(memory_cap::measure)),
    (c"C_note_lost_image", Routine::Unary(note_lost_image)),
    (c"C_notify", Routine::Unary(notify)),
    (c"C_pack_strings", Routine::Unary(libr::mapping::pack_strings)),
    (c"C_put_out_of_use", Routine::Unary(libr::lost_connection::put_out_of_use)),
    (c"C_scan_numbers", Routine::Unary(libr::scan::scan_numbers)),
    (c"C_send_image_part", Routine::Binary(send_image_part)),
    (c"C_send_kept_plot", Routine::Unary(send_kept_plot)),
    (c"C_send_page", Routine::Unary(send_page)),
    (c"C_send_plot", Routine::Unary(send_plot)),
    (c"C_send_prompt_state", Routine::Unary(send_prompt_state)),
    (c"C_send_widget", Routine::Unary(send_widget)),
    (c"C_set_command_line", Routine::Unary(libr::set_command_line)),
    #[cfg(target_os = "linux")]
    (c"C_skip_next_callbacks", Routine::Nullary(skip_next_callbacks)),
    #[cfg(target_os = "linux")]
    (c"C_take_canvas", Routine::Nullary(crate::canvas::take)),
    (c"C_take_is_survey_out_of_date", Routine::Nullary(libr::survey::take_is_out_of_date)),
    (c"C_watch_device", Routine::Binary(watch_device)),
    (c"C_weak_key", Routine::Unary(libr::exit::weak_key)),
    #[cfg(target_os = "linux")]
    (c"C_write_image", Routine::Binary(crate::canvas::write)),
];

/// Returns a line for each program that R has running, where the system can list them.
extern "C-unwind" fn describe_children() -> Object {
    #[cfg(target_os = "linux")]
    return libr::string(&crate::copy::describe_children().join("\n"));
    #[cfg(not(target_os = "linux"))]
    libr::string("")
}

extern "C-unwind" fn describe_device() -> Object {
    plots::describe_current_device()
}

#[cfg(target_os = "linux")]
extern "C-unwind" fn discard_writes(path: Object) -> Object {
    libr::logical(crate::copy::discard_writes(&String::from_utf8_lossy(&path.bytes())).is_ok())
}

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

extern "C-unwind" fn send_finished_pages() -> Object {
    plots::send_finished_pages();
    libr::null()
}

/// Returns FALSE for a pointer that leads somewhere.
extern "C-unwind" fn held_by_empty_pointer(pointer: Object) -> Object {
    libr::held_by_empty_pointer(pointer).unwrap_or(libr::logical(false))
}

extern "C-unwind" fn is_incomplete(code: Object) -> Object {
    libr::logical(matches!(libr::parse(code, libr::null()), libr::Parsed::Incomplete))
}

extern "C-unwind" fn is_unforced(name: Object, place: Object) -> Object {
    libr::logical(libr::is_unforced(name, place))
}

extern "C-unwind" fn lose_device() -> Object {
    plots::lose_current_device();
    libr::null()
}

extern "C-unwind" fn notify(what: Object) -> Object {
    notices::take_note(&what.bytes());
    libr::null()
}

extern "C-unwind" fn check_temp_folder() -> Object {
    plots::check_temp_folder();
    libr::null()
}

/// Returns why this file can't grow, or NULL if it can.
extern "C-unwind" fn find_write_error(path: Object) -> Object {
    let result = image_files::try_to_extend(Path::new(String::from_utf8_lossy(&path.bytes()).as_ref()));
    result.err().map_or(libr::null(), |error| libr::string(&error.to_string()))
}

extern "C-unwind" fn is_blank_image(data: Object) -> Object {
    libr::logical(data.read_raw(image_files::is_blank))
}

extern "C-unwind" fn is_complete_image(data: Object) -> Object {
    libr::logical(data.read_raw(image_files::is_complete))
}

extern "C-unwind" fn note_lost_image(message: Object) -> Object {
    plots::note_loss(String::from_utf8_lossy(&message.bytes()).into_owned());
    libr::null()
}

extern "C-unwind" fn send_image_part(object: Object, hook: Object) -> Object {
    libr::serialize_whole(object, hook, &|bytes| connection::current().output.write_object(Kind::Image, bytes));
    libr::null()
}

#[cfg(target_os = "linux")]
extern "C-unwind" fn skip_next_callbacks() -> Object {
    platform::skip_next_callbacks();
    libr::null()
}

extern "C-unwind" fn send_kept_plot(key: Object) -> Object {
    send_with(&Event::KeptPlot, key)
}

extern "C-unwind" fn send_page(text: Object) -> Object {
    send_with(&Event::Page, text)
}

extern "C-unwind" fn send_prompt_state(prompt_state: Object) -> Object {
    send_with(&Event::PromptState, prompt_state)
}

extern "C-unwind" fn send_plot(plot: Object) -> Object {
    send_with(&Event::Plot, plot)
}

extern "C-unwind" fn send_widget(widget: Object) -> Object {
    send_with(&Event::Widget, widget)
}

fn send_with(event: &Event, attachment: Object) -> Object {
    if !platform::is_forked() {
        transfer::send_object(Kind::Attachment, attachment);
        connection::current().output.send_while_running(event);
    }
    libr::null()
}

extern "C-unwind" fn watch_device(files: Object, is_canvas: Object) -> Object {
    plots::watch_current_device(files, is_canvas.is_true());
    libr::null()
}
