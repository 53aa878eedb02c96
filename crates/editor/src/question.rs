//! A yes-or-no question, which may appear just as the person begins a line of code.
//!
//! The first key of `y <- 5` is the same as the answer `y`, so only what follows can tell them apart. A `y` or an `n`
//! is therefore held: it is the answer once Enter or a pause follows it, and it is typing if any other key does. Typing
//! answers nothing, and its keys are left in [`View::unread`](crate::shared::View::unread) for the next prompt.

use std::io;
use std::time::{Duration, Instant};

use crossterm::event::{self, Event, KeyCode, KeyModifiers};
use crossterm::style::Print;
use crossterm::terminal::{Clear, ClearType, DisableLineWrap, EnableLineWrap};
use crossterm::{cursor, execute};

use crate::Input;
use crate::direct::{in_raw_mode, next_event};
use crate::keys::is_input_waiting;
use crate::shared::Shared;
use crate::terminal::wake_reader;

/// No one types two keys this close together, so a letter with another key right behind it is text that an editor sent.
const BURST: Duration = Duration::from_millis(15);
/// How long a letter must go without another key to count as the answer. A slow typist takes about a second per key.
const PAUSE: Duration = Duration::from_secs(2);

enum Key {
    /// `y` or `n`, in either case.
    Letter(char),
    Enter,
    /// Ctrl+C.
    Interrupt,
    /// Esc or Ctrl+D.
    Dismiss,
    /// Any other key, or a paste.
    Other,
}

pub fn confirm(text: &str, shared: &Shared) -> io::Result<Input> {
    in_raw_mode(text, || {
        // The terminal reports the cursor's position only after it has shown the question. Any key that is waiting by
        // then was typed before the person could read it, and is no answer.
        let _ = cursor::position();
        let is_typed_ahead = is_input_waiting() || !shared.view().unread.is_empty();
        // From here on a key can answer the question. A program that R ran may have left the cursor hidden.
        execute!(io::stdout(), cursor::Show)?;
        let first = if is_typed_ahead { None } else { next_key(shared, None)? };
        execute!(io::stdout(), Print("\r\n"))?;

        let input = match first {
            None if is_typed_ahead => Input::Typing,
            None => Input::Stopped,
            Some((Key::Enter | Key::Interrupt | Key::Dismiss, _)) => Input::Confirmed(false),
            Some((Key::Letter(letter), event)) => {
                shared.view().unread.push(event);
                hold(letter, shared)?
            }
            Some((Key::Other, event)) => {
                shared.view().unread.push(event);
                Input::Typing
            }
        };
        if matches!(input, Input::Confirmed(_)) {
            shared.view().unread.clear();
        }
        // The unread keys reach reedline only along with its next event, so one is caused if none is waiting.
        if !is_input_waiting() && !shared.view().unread.is_empty() {
            wake_reader();
        }
        Ok(input)
    })
}

/// Waits to see whether another key follows the letter, and meanwhile shows which answer the letter will give.
fn hold(letter: char, shared: &Shared) -> io::Result<Input> {
    // An editor that sends the line `y` wants to see the variable, so here even Enter is part of the text.
    if event::poll(BURST)? {
        return Ok(Input::Typing);
    }
    let is_yes = letter.eq_ignore_ascii_case(&'y');
    let meaning = if is_yes { "yes" } else { "no" };
    let note = format!("{letter}  ({meaning} in {} s, or on Enter; type on if this is code)", PAUSE.as_secs());
    // A note that wrapped could not be erased as one line.
    execute!(io::stdout(), DisableLineWrap, Print(note), EnableLineWrap, cursor::MoveToColumn(1))?;
    let next = next_key(shared, Some(Instant::now() + PAUSE));
    execute!(io::stdout(), cursor::MoveToColumn(0), Clear(ClearType::CurrentLine))?;

    Ok(match next? {
        None if shared.should_stop() => Input::Stopped,
        None | Some((Key::Enter, _)) => Input::Confirmed(is_yes),
        Some((Key::Interrupt, _)) => Input::Confirmed(false),
        Some((_, event)) => {
            shared.view().unread.push(event);
            Input::Typing
        }
    })
}

/// Passes over events that the person didn't type, such as a change of size.
fn next_key(shared: &Shared, deadline: Option<Instant>) -> io::Result<Option<(Key, Event)>> {
    while let Some(event) = next_event(shared, deadline)? {
        let key = match event.as_key_press_event().map(|key| (key.code, key.modifiers - KeyModifiers::SHIFT)) {
            Some((KeyCode::Char(letter @ ('y' | 'Y' | 'n' | 'N')), KeyModifiers::NONE)) => Key::Letter(letter),
            Some((KeyCode::Enter, KeyModifiers::NONE) | (KeyCode::Char('j'), KeyModifiers::CONTROL)) => Key::Enter,
            Some((KeyCode::Char('c'), KeyModifiers::CONTROL)) => Key::Interrupt,
            Some((KeyCode::Esc, _) | (KeyCode::Char('d'), KeyModifiers::CONTROL)) => Key::Dismiss,
            None if !event.is_paste() => continue,
            _ => Key::Other,
        };
        return Ok(Some((key, event)));
    }
    Ok(None)
}
