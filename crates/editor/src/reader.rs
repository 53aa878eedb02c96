//! The editor's thread.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, mem};

use crossterm::cursor::MoveToPreviousLine;
use crossterm::execute;
use crossterm::terminal::{Clear, ClearType};
use reedline::{EditCommand, HistoryItem, Reedline, Signal};

use crate::history::{PastCommand, PastCommands};
use crate::prompt::Prompt;
use crate::shared::{Shared, is_input_waiting};
use crate::terminal::Terminal;
use crate::{Command, Event, Input, Language, direct, question, setup};

/// How long the terminal's line mode stays off while more sent text may be coming. It is then turned on, since code
/// that runs for longer may start a program that needs it. The longer delay is for start-up, and after history is
/// added.
const LINE_MODE_DELAY_AT_START: Duration = Duration::from_secs(1);
const LINE_MODE_DELAY: Duration = Duration::from_millis(150);

pub fn serve(shared: &Arc<Shared>, terminal: &Terminal, inbox: mpsc::Receiver<Command>) {
    is_input_waiting();
    // If this fails, the line is laid out again at the next key.
    let _ = shared.sleep.wake_on_resize();
    let mut editors = [Language::R, Language::Shell].map(|language| CodeEditor::new(shared, language));
    let mut current = Language::R as usize;
    let mut answers = setup::bare_editor(shared, None);
    // This is set for as long as the line mode remains to be turned on.
    let mut patience = terminal.is_line_mode_held_off().then_some(LINE_MODE_DELAY_AT_START);
    loop {
        let command = match patience.map_or_else(|| Ok(inbox.recv()?), |patience| inbox.recv_timeout(patience)) {
            Ok(command) => command,
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => {
                // A pager that has taken the terminal puts our modes back as it leaves, so we look again later.
                if terminal.is_line_mode_held_off() {
                    terminal.set_line_mode(true);
                    patience = None;
                }
                continue;
            }
        };
        let is_history = matches!(command, Command::AddHistory(..));
        patience = patience.and(Some(if is_history { LINE_MODE_DELAY_AT_START } else { LINE_MODE_DELAY }));
        let input = match command {
            Command::DiscardInput => {
                shared.view().unread.clear();
                while is_input_waiting() && crossterm::event::read().is_ok() {}
                continue;
            }
            Command::AddHistory(language, commands) => {
                editors[language as usize].remember(commands);
                continue;
            }
            Command::Insert(text) => {
                editors[current].insert(text, shared);
                continue;
            }
            Command::Read { language, prompt, continuation, folder } => {
                current = language as usize;
                let prompt = Prompt { text: &prompt, continuation: &continuation, shared };
                reading(terminal, || editors[current].read(&prompt, folder))
            }
            Command::ReadText { prompt } if terminal.is_echo_off() => {
                reading(terminal, || direct::read_hidden(&prompt, shared))
            }
            Command::ReadText { prompt } => {
                reading(terminal, || read_line(&mut answers, &Prompt { text: &prompt, continuation: "", shared }))
            }
            Command::ErasePrompt => reading(terminal, || editors[current].erase_prompt(shared)),
            Command::Confirm { text, extra } => reading(terminal, || question::confirm(&text, &extra, shared)),
        };
        patience = terminal.is_line_mode_held_off().then_some(LINE_MODE_DELAY);
        let mut view = shared.view();
        let typed = editors[current].reedline.current_buffer_contents().to_owned();
        (view.buffer, view.cursor, view.search) = (typed, 0, None);
        drop(view);
        (shared.notify)(Event::Input(input));
    }
}

struct CodeEditor {
    reedline: Reedline,
    past_commands: PastCommands,
}

impl CodeEditor {
    fn new(shared: &Arc<Shared>, language: Language) -> Self {
        let past_commands = PastCommands::default();
        Self { reedline: setup::code_editor(shared, language, &past_commands), past_commands }
    }

    fn read(&mut self, prompt: &Prompt, folder: String) -> io::Result<Input> {
        self.rebuild(|reedline| reedline.with_cwd(Some(folder.clone())));
        prompt.shared.view().repaint = Some(self.reedline.repaint_signal());
        let input = read_line(&mut self.reedline, prompt)?;
        if let Input::Line(command) = &input
            && !command.trim().is_empty()
        {
            self.past_commands.commands().push(PastCommand { command: command.clone(), folder: Some(folder) });
        }
        Ok(input)
    }

    fn remember(&mut self, commands: Vec<PastCommand>) {
        for past in &commands {
            let _ = self.reedline.history_mut().save(HistoryItem::from_command_line(&past.command));
        }
        self.past_commands.commands().extend(commands);
    }

    fn insert(&mut self, text: String, shared: &Shared) {
        self.reedline.run_edit_commands(&[EditCommand::InsertString(text)]);
        shared.view().buffer = self.reedline.current_buffer_contents().to_owned();
    }

    /// reedline would resume a stopped read by painting over what has been written since. So the read is ended here with
    /// an empty line, and the typed text is put back for the next one.
    fn erase_prompt(&mut self, shared: &Shared) -> io::Result<Input> {
        let typed = self.reedline.current_buffer_contents().to_owned();
        self.reedline.run_edit_commands(&[EditCommand::Clear]);
        self.set_erasing(true, shared);
        let input = read_line(&mut self.reedline, &Prompt { text: "", continuation: "", shared });
        self.set_erasing(false, shared);
        let _ = execute!(io::stdout(), MoveToPreviousLine(1), Clear(ClearType::FromCursorDown));
        self.insert(typed, shared);
        input
    }

    fn set_erasing(&mut self, is_erasing: bool, shared: &Shared) {
        shared.view().is_erasing = is_erasing;
        self.rebuild(|reedline| reedline.with_immediately_accept(is_erasing));
    }

    /// reedline's settings can only be changed by value.
    fn rebuild(&mut self, change: impl FnOnce(Reedline) -> Reedline) {
        self.reedline = change(mem::replace(&mut self.reedline, Reedline::create()));
    }
}

/// Runs a read with the terminal's line mode off. That mode truncates a long line and turns CRLF into two line ends, so
/// it also stays off afterwards if more sent text is waiting.
fn reading(terminal: &Terminal, read: impl FnOnce() -> io::Result<Input>) -> Input {
    terminal.set_line_mode(false);
    let input = read().unwrap_or_else(|error| Input::Failed(error.to_string()));
    if !matches!(input, Input::Line(_) | Input::Typing) || !is_input_waiting() {
        terminal.set_line_mode(true);
    }
    input
}

fn read_line(editor: &mut Reedline, prompt: &Prompt) -> io::Result<Input> {
    Ok(match editor.read_line(prompt)? {
        Signal::Success(line) => Input::Line(line),
        Signal::CtrlC(line) => Input::Interrupt { was_blank: line.is_empty() },
        Signal::CtrlD => Input::End,
        Signal::HostCommand(_) => Input::Suspend,
        _ => Input::Stopped,
    })
}
