//! The editor's thread for a terminal that can't be drawn on, such as Emacs's. Like R without readline, it prints a
//! prompt and reads a line, and leaves echoing and editing to the terminal.

use std::io::{self, Read, Write};
use std::mem;
use std::sync::mpsc;
use std::time::Duration;

use crate::shared::Shared;
use crate::{Choice, Command, Event, Input, Language};

/// This is larger than the standard library's buffer for stdin, so no input can hide there from the wait.
const READ_SIZE: usize = 64 << 10;

struct Lines<'a> {
    shared: &'a Shared,
    /// What has been read from the terminal and not used.
    unread: Vec<u8>,
}

pub fn serve(shared: &Shared, inbox: mpsc::Receiver<Command>) {
    let mut lines = Lines { shared, unread: Vec::new() };
    for command in inbox {
        let input = match command {
            Command::Read { language, prompt, continuation, .. } => lines.read_code(language, &prompt, &continuation),
            Command::ReadText { prompt } => lines.read(&prompt),
            Command::Confirm { text, extra } => lines.confirm(&text, &extra),
            Command::ErasePrompt => show("\n").map(|()| Input::Stopped),
            Command::Insert(text) => {
                shared.view().buffer = text;
                continue;
            }
            Command::DiscardInput => {
                while shared.sleep.until_input(Some(Duration::ZERO)) && lines.fill().unwrap_or(false) {}
                lines.unread.clear();
                shared.view().buffer.clear();
                continue;
            }
            Command::AddHistory(..) => continue,
        };
        (shared.notify)(Event::Input(input.unwrap_or_else(|error| Input::Failed(error.to_string()))));
    }
}

impl Lines<'_> {
    /// The lines so far are kept in the view, where they count as typing and outlast a stop.
    fn read_code(&mut self, language: Language, prompt: &str, continuation: &str) -> io::Result<Input> {
        loop {
            let is_first = self.shared.view().buffer.is_empty();
            let line = match self.read(if is_first { prompt } else { continuation })? {
                Input::Line(line) => line,
                other => return Ok(other),
            };
            let code = self.shared.view().buffer.clone() + &line;
            if language != Language::R || self.shared.is_complete(&code) {
                self.shared.view().buffer.clear();
                return Ok(Input::Line(code));
            }
            self.shared.view().buffer = code + "\n";
        }
    }

    /// The answers are whole words, since a line that an editor sends looks the same as one that is typed.
    fn confirm(&mut self, text: &str, extra: &[Choice]) -> io::Result<Input> {
        let is_typed_ahead = !self.unread.is_empty() || self.shared.sleep.until_input(Some(Duration::ZERO));
        if is_typed_ahead {
            return show(&format!("{text}\n")).map(|()| Input::Typing);
        }
        let line = match self.read(text)? {
            Input::Line(line) => line,
            other => return show("\n").map(|()| other),
        };
        Ok(Input::Chosen(match line.trim() {
            "yes" => Choice::Yes,
            "no" | "" => Choice::No,
            "always" if extra.contains(&Choice::Always) => Choice::Always,
            "more" if extra.contains(&Choice::More) => Choice::More,
            _ => {
                self.unread.splice(..0, (line + "\n").into_bytes());
                return Ok(Input::Typing);
            }
        }))
    }

    fn read(&mut self, prompt: &str) -> io::Result<Input> {
        show(prompt)?;
        loop {
            if self.shared.should_stop() {
                return Ok(Input::Stopped);
            }
            if let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                let rest = self.unread.split_off(end + 1);
                let line = mem::replace(&mut self.unread, rest);
                return Ok(Input::Line(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).to_owned()));
            }
            if self.shared.sleep.until_input(None) && !self.fill()? {
                return Ok(Input::End);
            }
        }
    }

    /// Returns false at the end of the input.
    fn fill(&mut self) -> io::Result<bool> {
        let mut bytes = vec![0; READ_SIZE];
        let count = match io::stdin().read(&mut bytes) {
            Err(error) if matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock) => {
                return Ok(true);
            }
            read => read?,
        };
        self.unread.extend(&bytes[..count]);
        Ok(count > 0)
    }
}

fn show(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes())?;
    io::stdout().flush()
}
