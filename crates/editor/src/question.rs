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

use crate::direct::{in_raw_mode, next_event};
use crate::shared::{Shared, is_input_waiting};
use crate::terminal::cause_event;
use crate::{Choice, Input};

/// No one types two keys this close together, so a letter with another key right behind it is text that an editor sent.
const BURST: Duration = Duration::from_millis(15);
/// How long a letter must go without another key to count as the answer. A slow typist takes about a second per key.
const PAUSE: Duration = Duration::from_secs(2);

enum Key {
    /// One of the letters that answer, in either case.
    Letter(char, Choice),
    /// The space bar, if there is more to show.
    More,
    Enter,
    /// Ctrl+C.
    Interrupt,
    /// Esc or Ctrl+D.
    Dismiss,
    /// Any other key, or a paste.
    Other,
}

/// Yes and no are always answers, and `extra` has any others.
pub fn confirm(text: &str, extra: &[Choice], shared: &Shared) -> io::Result<Input> {
    in_raw_mode(text, || {
        // The terminal reports the cursor's position only after it has shown the question. Any key that is waiting by
        // then was typed before the person could read it, and is no answer.
        let _ = cursor::position();
        let is_typed_ahead = is_input_waiting() || !shared.view().unread.is_empty();
        // From here on a key can answer the question. A program that R ran may have left the cursor hidden.
        execute!(io::stdout(), cursor::Show)?;
        let first = if is_typed_ahead { None } else { next_key(shared, extra, None)? };
        execute!(io::stdout(), Print("\r\n"))?;

        let input = match first {
            None if is_typed_ahead => Input::Typing,
            None => Input::Stopped,
            Some((Key::Enter | Key::Interrupt | Key::Dismiss, _)) => Input::Chosen(Choice::No),
            Some((Key::More, _)) => Input::Chosen(Choice::More),
            Some((Key::Letter(letter, choice), event)) => {
                shared.view().unread.push(event);
                hold(letter, choice, shared)?
            }
            Some((Key::Other, event)) => {
                shared.view().unread.push(event);
                Input::Typing
            }
        };
        if matches!(input, Input::Chosen(_)) {
            shared.view().unread.clear();
        }
        // The unread keys reach reedline only along with its next event, so one is caused if none is waiting.
        if !is_input_waiting() && !shared.view().unread.is_empty() {
            cause_event();
        }
        Ok(input)
    })
}

/// Waits to see whether another key follows the letter, and meanwhile shows which answer the letter will give.
fn hold(letter: char, choice: Choice, shared: &Shared) -> io::Result<Input> {
    // An editor that sends the line `y` wants to see the variable, so here even Enter is part of the text.
    if event::poll(BURST)? {
        return Ok(Input::Typing);
    }
    // A lasting permission must not come of someone pausing to think.
    let deadline = (choice != Choice::Always).then(|| Instant::now() + PAUSE);
    let meaning = match choice {
        Choice::Always => "always,".to_owned(),
        _ => format!("{} in {} s, or", if choice == Choice::Yes { "yes" } else { "no" }, PAUSE.as_secs()),
    };
    let note = format!("{letter}  ({meaning} on Enter; type on if this is code)");
    // A note that wrapped could not be erased as one line.
    execute!(io::stdout(), DisableLineWrap, Print(note), EnableLineWrap, cursor::MoveToColumn(1))?;
    let next = next_key(shared, &[], deadline);
    execute!(io::stdout(), cursor::MoveToColumn(0), Clear(ClearType::CurrentLine))?;

    Ok(match next? {
        None if shared.should_stop() => Input::Stopped,
        None | Some((Key::Enter, _)) => Input::Chosen(choice),
        Some((Key::Interrupt, _)) => Input::Chosen(Choice::No),
        Some((_, event)) => {
            shared.view().unread.push(event);
            Input::Typing
        }
    })
}

/// Passes over events that the person didn't type, such as a change of size.
fn next_key(shared: &Shared, extra: &[Choice], deadline: Option<Instant>) -> io::Result<Option<(Key, Event)>> {
    while let Some(event) = next_event(shared, deadline)? {
        let key = match event.as_key_press_event().map(|key| (key.code, key.modifiers - KeyModifiers::SHIFT)) {
            Some((KeyCode::Char(letter), KeyModifiers::NONE)) => match letter.to_ascii_lowercase() {
                'y' => Key::Letter(letter, Choice::Yes),
                'n' => Key::Letter(letter, Choice::No),
                'a' if extra.contains(&Choice::Always) => Key::Letter(letter, Choice::Always),
                ' ' if extra.contains(&Choice::More) => Key::More,
                _ => Key::Other,
            },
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
