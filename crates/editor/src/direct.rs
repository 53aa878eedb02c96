//! The two reads that bypass reedline: a confirmation, and a line that must not be shown.

use std::io::{self, Write};
use std::time::Duration;

use crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event, KeyCode, KeyModifiers};
use crossterm::{cursor, execute, terminal};

use crate::Input;
use crate::keys::is_input_waiting;
use crate::reader::TICK;
use crate::shared::Shared;

/// No one types two keys this close together, so a `y` with another behind it is pasted or sent text.
const BURST: Duration = Duration::from_millis(15);

/// Only a `y` that is pressed after the text is on the screen confirms. Text that was pasted, or that turns out to begin
/// some sent code, is returned to be put back.
pub fn confirm(text: &str, shared: &Shared) -> io::Result<(Input, String)> {
    in_raw_mode(text, || {
        // The terminal answers this only once it has shown the text, so what is waiting by then was typed ahead.
        let _ = cursor::position();
        let mut unread = String::new();
        if is_input_waiting() {
            return Ok((Input::Confirmed(false), unread));
        }
        // From here on a key counts. A program that R ran may have left the cursor hidden.
        execute!(io::stdout(), cursor::Show)?;
        while let Some(event) = next_event(shared)? {
            unread += &event.as_paste_event().unwrap_or_default().replace("\r\n", "\n").replace('\r', "\n");
            let Some(key) = event.as_key_press_event() else { continue };
            let character = key.code.as_char().filter(|_| (key.modifiers - KeyModifiers::SHIFT).is_empty());
            let is_burst = event::poll(BURST)?;
            unread.extend(character.filter(|_| is_burst));
            return Ok((Input::Confirmed(!is_burst && matches!(character, Some('y' | 'Y'))), unread));
        }
        Ok((Input::Stopped, unread))
    })
}

pub fn read_hidden(prompt: &str, shared: &Shared) -> io::Result<Input> {
    in_raw_mode(prompt, || {
        let mut line = String::new();
        while let Some(event) = next_event(shared)? {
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
    })
}

/// Returns `None` if the host wants the read to stop.
fn next_event(shared: &Shared) -> io::Result<Option<Event>> {
    loop {
        let has_event = event::poll(TICK)?;
        if shared.should_stop() {
            return Ok(None);
        }
        if has_event {
            return event::read().map(Some);
        }
    }
}

/// Shows the text, and ends its line after the read.
fn in_raw_mode<T>(text: &str, read: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let mut screen = io::stdout();
    terminal::enable_raw_mode()?;
    let shown =
        screen.write_all(text.replace('\n', "\r\n").as_bytes()).and_then(|()| execute!(screen, EnableBracketedPaste));
    let result = shown.and_then(|()| read());
    let _ = screen.write_all(b"\r\n").and_then(|()| execute!(screen, DisableBracketedPaste));
    terminal::disable_raw_mode()?;
    result
}
