//! The editor's thread.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crossterm::cursor::MoveToPreviousLine;
use crossterm::execute;
use crossterm::terminal::{Clear, ClearType};
use nu_ansi_term::Color;
use reedline::{
    ColumnarMenu, DefaultHinter, EditCommand, FileBackedHistory, HistoryItem, MenuBuilder, Reedline, ReedlineMenu,
    Signal,
};

use crate::assist::{AskHost, Completions};
use crate::highlight::{Colors, NoColors};
use crate::keys::{COMPLETION_MENU, Keys, is_input_waiting};
use crate::prompt::Prompt;
use crate::shared::Shared;
use crate::terminal::Terminal;
use crate::{Command, Event, Input, Options, direct, question};

/// reedline can't be woken, so this is how often it looks for a stop, completions or lines to print. crossterm sleeps
/// for whole milliseconds and spins through the remainder. The extra 0.1 ms keeps that remainder near zero.
pub const TICK: Duration = Duration::from_micros(40_100);
/// How long the terminal's line mode stays off while more sent text may be coming. It is then turned on, since code
/// that runs for longer may start a program that needs it. The longer delay is for start-up, and after history is
/// added.
const LINE_MODE_DELAY_AT_START: Duration = Duration::from_secs(1);
const LINE_MODE_DELAY: Duration = Duration::from_millis(150);
const HISTORY_CAPACITY: usize = 50_000;

pub fn serve(options: &Options, shared: &Arc<Shared>, terminal: &Terminal, inbox: mpsc::Receiver<Command>) {
    let (mut code, mut text) = (code_editor(options, shared), plain_editor(options, shared, 0));
    let mut patience = Some(LINE_MODE_DELAY_AT_START);
    loop {
        let command = match patience.take().map_or_else(|| Ok(inbox.recv()?), |patience| inbox.recv_timeout(patience)) {
            Ok(command) => command,
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => {
                terminal.set_line_mode(true);
                continue;
            }
        };
        patience =
            Some(if matches!(command, Command::AddHistory(_)) { LINE_MODE_DELAY_AT_START } else { LINE_MODE_DELAY });
        let input = match command {
            Command::DiscardInput => {
                shared.view().unread.clear();
                while is_input_waiting() && crossterm::event::read().is_ok() {}
                continue;
            }
            Command::AddHistory(commands) => {
                for command in commands {
                    let _ = code.history_mut().save(HistoryItem::from_command_line(command));
                }
                continue;
            }
            Command::Insert(text) => {
                insert(&mut code, text, shared);
                continue;
            }
            Command::ReadCode { prompt, continuation } => reading(terminal, || {
                read_line(&mut code, &Prompt { text: &prompt, continuation: &continuation, shared })
            }),
            Command::ReadText { prompt } if terminal.is_echo_off() => {
                reading(terminal, || direct::read_hidden(&prompt, shared))
            }
            Command::ReadText { prompt } => {
                reading(terminal, || read_line(&mut text, &Prompt { text: &prompt, continuation: "", shared }))
            }
            // reedline would resume a stopped read by painting over what has been written since. So the read is ended
            // here with an empty line, and the typed text is put back for the next one.
            Command::ErasePrompt => {
                let typed = code.current_buffer_contents().to_owned();
                code.run_edit_commands(&[EditCommand::Clear]);
                code = code.with_immediately_accept(true);
                let input = reading(terminal, || read_line(&mut code, &Prompt { text: "", continuation: "", shared }));
                code = code.with_immediately_accept(false);
                let _ = execute!(io::stdout(), MoveToPreviousLine(1), Clear(ClearType::FromCursorDown));
                insert(&mut code, typed, shared);
                input
            }
            Command::Confirm { text } => reading(terminal, || question::confirm(&text, shared)),
        };
        let mut view = shared.view();
        (view.buffer, view.cursor, view.search) = (code.current_buffer_contents().to_owned(), 0, None);
        drop(view);
        (shared.notify)(Event::Input(input));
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

fn insert(editor: &mut Reedline, text: String, shared: &Shared) {
    editor.run_edit_commands(&[EditCommand::InsertString(text)]);
    shared.view().buffer = editor.current_buffer_contents().to_owned();
}

fn plain_editor(options: &Options, shared: &Arc<Shared>, history_capacity: usize) -> Reedline {
    Reedline::create()
        .with_history(Box::new(FileBackedHistory::new(history_capacity).expect("the capacity is small")))
        .with_edit_mode(Box::new(Keys::new(options.vi, shared.clone())))
        .with_highlighter(Box::new(NoColors))
        .with_ansi_colors(options.color)
        .use_bracketed_paste(true)
        .with_break_signal(shared.stop.clone())
        .with_external_printer(AskHost(shared.clone()))
        .with_poll_interval(TICK)
}

fn code_editor(options: &Options, shared: &Arc<Shared>) -> Reedline {
    let menu = ColumnarMenu::default().with_name(COMPLETION_MENU).with_marker("");
    let editor = plain_editor(options, shared, HISTORY_CAPACITY)
        .with_highlighter(Box::new(Colors(shared.clone())))
        .with_validator(Box::new(AskHost(shared.clone())))
        .with_completer(Box::new(Completions::new(shared.clone())))
        .with_menu(ReedlineMenu::EngineCompleter(Box::new(menu)))
        .with_quick_completions(true)
        .with_partial_completions(true);
    // Without colour a hint would look like typed text.
    if !options.color {
        return editor;
    }
    editor.with_hinter(Box::new(DefaultHinter::default().with_style(Color::DarkGray.normal())))
}
