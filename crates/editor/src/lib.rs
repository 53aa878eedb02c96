//! The console's line editor. reedline blocks, so it has a thread of its own, which takes [`Command`]s and reports
//! [`Event`]s. What it needs to know about R it asks its host.

mod assist;
mod direct;
mod highlight;
mod history;
mod keys;
mod options;
mod pairs;
mod plain;
mod prompt;
mod question;
mod reader;
mod setup;
mod shared;
#[cfg_attr(unix, path = "terminal_unix.rs")]
#[cfg_attr(windows, path = "terminal_windows.rs")]
mod terminal;

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, mpsc};

pub use history::PastCommand;
pub use options::{Options, parse_key};
use shared::Shared;
use terminal::Terminal;

/// Each language has a history of its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    R,
    Shell,
}

/// An answer to a question.
#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    Yes,
    No,
    /// Yes, and don't ask again.
    Always,
    /// Show the next part of the question.
    More,
}

pub enum Command {
    /// Reads code, with history, highlighting and completion. `folder` is where it will run.
    Read { language: Language, prompt: String, continuation: String, folder: String },
    /// Reads an answer, which is never remembered, and isn't shown if the terminal's echo is off.
    ReadText { prompt: String },
    /// Shows the text and reads a yes, a no, or one of the `extra` choices.
    Confirm { text: String, extra: Vec<Choice> },
    /// Erases the prompt that a stopped read left on the screen, so that other output can take its place.
    ErasePrompt,
    /// Drops input that has been read from the terminal and not used, as the terminal does with its own on Ctrl+C.
    DiscardInput,
    /// Oldest first.
    AddHistory(Language, Vec<PastCommand>),
    /// Puts text in the next line of code.
    Insert(String),
}

pub enum Event {
    /// Ends a read or a confirmation.
    Input(Input),
    /// The person has deleted all that they had typed.
    Cleared,
    /// Wants an [`Answer::IsComplete`].
    IsComplete { id: u32, code: String },
    /// Wants an [`Answer::Completions`] for the code before the cursor.
    Complete { id: u32, code: String },
}

pub enum Input {
    Line(String),
    Interrupt {
        was_blank: bool,
    },
    End,
    Suspend,
    Chosen(Choice),
    /// The person typed instead of answering a question. The next read gets their keys.
    Typing,
    /// [`Editor::stop_reading`] was called. The line in progress is kept for the next read.
    Stopped,
    Failed(String),
}

pub enum Answer {
    IsComplete(bool),
    /// Each candidate replaces `token`, which is the end of the code.
    Completions {
        token: String,
        candidates: Vec<String>,
        functions: HashSet<String>,
    },
}

pub struct Editor {
    commands: mpsc::Sender<Command>,
    shared: Arc<Shared>,
    terminal: Terminal,
}

impl Editor {
    pub fn start(options: Options, notify: impl Fn(Event) + Send + Sync + 'static) -> io::Result<Self> {
        let terminal = Terminal::save()?;
        let shared = Arc::new(Shared::new(options, Box::new(notify))?);
        let (commands, inbox) = mpsc::channel();
        let (for_thread, its_terminal) = (shared.clone(), terminal.clone());
        let thread = std::thread::Builder::new();
        if shared.options.plain {
            thread.spawn(move || plain::serve(&for_thread, inbox))?;
        } else {
            terminal.set_line_mode(false);
            thread.spawn(move || reader::serve(&for_thread, &its_terminal, inbox))?;
        }
        Ok(Self { commands, shared, terminal })
    }

    pub fn send(&self, command: Command) {
        if !matches!(command, Command::AddHistory(..) | Command::Insert(_) | Command::DiscardInput) {
            self.shared.set_stop(false);
        }
        // This can't fail, since the editor's thread runs for as long as this sender exists.
        let _ = self.commands.send(command);
    }

    pub fn stop_reading(&self) {
        self.shared.set_stop(true);
    }

    pub fn answer(&self, id: u32, answer: Answer) {
        self.shared.answer(id, answer);
    }

    /// Queues a line to print above the prompt, and returns how many lines are now queued.
    pub fn print(&self, line: String) -> usize {
        let mut view = self.shared.view();
        view.unprinted.push(line);
        self.shared.sleep.wake();
        view.unprinted.len()
    }

    /// Shows a line below the code that is being typed, or with an empty one shows none.
    pub fn set_status(&self, status: String) {
        let mut view = self.shared.view();
        view.status = status;
        view.repaint.iter().for_each(|signal| signal.request_repaint());
        self.shared.sleep.wake();
    }

    /// The escape that turns on a role's colour. It is empty if there is none.
    pub fn color_of(&self, role: &str) -> String {
        self.shared.options.style(role).prefix().to_string()
    }

    /// Cuts R code into pieces, each after the escape for its colour.
    pub fn highlight(&self, code: &str) -> Vec<(String, String)> {
        let pieces = highlight::style_code(code, &self.shared.options);
        pieces.into_iter().map(|(style, text)| (style.prefix().to_string(), text)).collect()
    }

    /// What the person has typed and not entered.
    pub fn typed(&self) -> String {
        let view = self.shared.view();
        let unread: String = view.unread.iter().filter_map(keys::text_of).collect();
        [view.search.as_deref().unwrap_or(&view.buffer), &view.burst, &unread].concat()
    }

    /// Undoes whatever has been done to the terminal's modes, by the editor or by a program that R ran.
    pub fn restore_terminal(&self) {
        self.terminal.restore();
    }
}
