//! Reading keys without reedline, for a question and for a password that must not be shown.

use std::io::{self, Write};
use std::time::Instant;

use crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event, KeyCode, KeyModifiers};
use crossterm::{execute, terminal};

use crate::Input;
use crate::shared::{Shared, is_input_waiting};

pub fn read_hidden(prompt: &str, shared: &Shared) -> io::Result<Input> {
    in_raw_mode(prompt, || {
        let input = gather_line(shared);
        let _ = io::stdout().write_all(b"\r\n");
        input
    })
}

fn gather_line(shared: &Shared) -> io::Result<Input> {
    let mut line = String::new();
    while let Some(event) = next_event(shared, None)? {
        line.push_str(event.as_paste_event().unwrap_or_default().trim_end_matches(['\r', '\n']));
        let Some(key) = event.as_key_press_event() else { continue };
        match (key.code, key.modifiers == KeyModifiers::CONTROL) {
            (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => return Ok(Input::Line(line)),
            (KeyCode::Char('c'), true) => return Ok(Input::Interrupt { was_blank: line.is_empty() }),
            (KeyCode::Char('d'), true) if line.is_empty() => return Ok(Input::End),
            (KeyCode::Char('u'), true) => line.clear(),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => drop(line.pop()),
            (KeyCode::Char(character), false) => line.push(character),
            _ => {}
        }
    }
    Ok(Input::Stopped)
}

/// Returns `None` if the host wants the read to stop, or if the deadline has passed with nothing to read.
pub fn next_event(shared: &Shared, deadline: Option<Instant>) -> io::Result<Option<Event>> {
    loop {
        // The clock is read before the terminal, so a key that came in time is seen however late this thread runs.
        let is_last_look = deadline.is_some_and(|deadline| Instant::now() >= deadline);
        let has_event = is_input_waiting();
        if shared.should_stop() {
            return Ok(None);
        }
        if has_event {
            return event::read().map(Some);
        }
        if is_last_look {
            return Ok(None);
        }
        shared.sleep.until_input(deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())));
    }
}

/// Shows the text and runs `read`, with the terminal in raw mode and bracketed paste on.
pub fn in_raw_mode<T>(text: &str, read: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let mut screen = io::stdout();
    terminal::enable_raw_mode()?;
    let shown = execute!(screen, EnableBracketedPaste)
        .and_then(|()| screen.write_all(text.replace('\n', "\r\n").as_bytes()))
        .and_then(|()| screen.flush());
    let result = shown.and_then(|()| read());
    let _ = execute!(screen, DisableBracketedPaste);
    terminal::disable_raw_mode()?;
    result
}
