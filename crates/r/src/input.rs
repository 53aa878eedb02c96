//! The input of an R that only runs a script. R's own main loop reads it a line at a time, as Rscript's does, so echo,
//! errors and the exit are all R's own. `Rstd_ReadConsole()` in R's `src/unix/sys-std.c` is the model.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ffi::CStr;

use crate::libr::{Object, helpers};
use crate::{platform, transfer};

thread_local! {
    static UNREAD: RefCell<VecDeque<u8>> = const { RefCell::new(VecDeque::new()) };
    /// Nothing comes after what is unread.
    static IS_CLOSED: Cell<bool> = const { Cell::new(false) };
}

/// Takes the bytes that follow the request. May jump.
pub fn receive(is_whole: bool) {
    let lines =
        helpers::call_unprotected(c"check_input", &[is_whole.into(), transfer::receive_object().into()]).bytes();
    IS_CLOSED.set(is_whole || lines.is_empty());
    UNREAD.set(lines.into());
}

/// Whether R can be given a line, or be told that there are no more.
pub fn has_more() -> bool {
    IS_CLOSED.get() || UNREAD.with_borrow(|unread| !unread.is_empty())
}

/// Puts the next line in the buffer, or as much of it as fits ahead of a NUL. Returns its length, which is 0 at the end.
pub fn read(prompt: &CStr, buffer: &mut [u8]) -> usize {
    let length = UNREAD.with_borrow_mut(|unread| {
        // R's parser fails on half of a character, so a long line is not cut ahead of one of UTF-8's continuation bytes.
        let room = buffer.len() - 1;
        let is_boundary = |at: &usize| unread.get(*at).is_none_or(|byte| byte & 0xc0 != 0x80);
        let most = unread.len().min((room.saturating_sub(3)..=room).rfind(is_boundary).unwrap_or(room));
        let length = unread.iter().take(most).position(|byte| *byte == b'\n').map_or(most, |end| end + 1);
        buffer.iter_mut().zip(unread.drain(..length)).for_each(|(place, byte)| *place = byte);
        length
    });
    if helpers::call(c"getOption", &["echo".into()]).is_some_and(Object::is_true) {
        platform::write_to_descriptor(false, prompt.to_bytes());
        platform::write_to_descriptor(false, &buffer[..length]);
    }
    length
}
