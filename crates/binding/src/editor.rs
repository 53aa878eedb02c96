use arf_editor::{self as editor, Answer, Command, Event, Input, Options};
use napi::Result;
use napi::bindgen_prelude::Function;
use napi::threadsafe_function::ThreadsafeFunctionCallMode;
use napi_derive::napi;

#[napi(discriminant = "type", discriminant_case = "camelCase")]
pub enum EditorEvent {
    Line { text: String },
    Interrupt { was_blank: bool },
    End,
    Suspend,
    Confirmed { approved: bool },
    Typing,
    Stopped,
    Failed { message: String },
    IsComplete { id: u32, code: String },
    Complete { id: u32, code: String },
}

/// The line editor, which reports from its own thread.
#[napi]
pub struct Editor {
    editor: editor::Editor,
}

#[napi]
impl Editor {
    #[napi(constructor)]
    pub fn new(vi: bool, color: bool, on_event: Function<EditorEvent, ()>) -> Result<Self> {
        let on_event = on_event.build_threadsafe_function().build()?;
        let notify = move |event| {
            on_event.call(convert(event), ThreadsafeFunctionCallMode::NonBlocking);
        };
        Ok(Self { editor: editor::Editor::start(Options { vi, color }, notify)? })
    }

    #[napi]
    pub fn read_code(&self, prompt: String, continuation: String) {
        self.editor.send(Command::ReadCode { prompt, continuation });
    }

    #[napi]
    pub fn read_text(&self, prompt: String) {
        self.editor.send(Command::ReadText { prompt });
    }

    #[napi]
    pub fn confirm(&self, text: String) {
        self.editor.send(Command::Confirm { text });
    }

    #[napi]
    pub fn erase_prompt(&self) {
        self.editor.send(Command::ErasePrompt);
    }

    #[napi]
    pub fn discard_input(&self) {
        self.editor.send(Command::DiscardInput);
    }

    #[napi]
    pub fn add_history(&self, commands: Vec<String>) {
        self.editor.send(Command::AddHistory(commands));
    }

    #[napi]
    pub fn insert(&self, text: String) {
        self.editor.send(Command::Insert(text));
    }

    #[napi]
    pub fn stop_reading(&self) {
        self.editor.stop_reading();
    }

    #[napi]
    pub fn answer_is_complete(&self, id: u32, is_complete: bool) {
        self.editor.answer(id, Answer::IsComplete(is_complete));
    }

    #[napi]
    pub fn answer_completions(&self, id: u32, token: String, candidates: Vec<String>) {
        self.editor.answer(id, Answer::Completions { token, candidates });
    }

    /// Queues a line to print above the prompt, and returns how many lines are now queued.
    #[napi]
    pub fn print(&self, line: String) -> u32 {
        self.editor.print(line) as u32
    }

    #[napi]
    pub fn typed(&self) -> String {
        self.editor.typed()
    }

    #[napi]
    pub fn restore_terminal(&self) {
        self.editor.restore_terminal();
    }
}

fn convert(event: Event) -> EditorEvent {
    match event {
        Event::Input(Input::Line(text)) => EditorEvent::Line { text },
        Event::Input(Input::Interrupt { was_blank }) => EditorEvent::Interrupt { was_blank },
        Event::Input(Input::End) => EditorEvent::End,
        Event::Input(Input::Suspend) => EditorEvent::Suspend,
        Event::Input(Input::Confirmed(approved)) => EditorEvent::Confirmed { approved },
        Event::Input(Input::Typing) => EditorEvent::Typing,
        Event::Input(Input::Stopped) => EditorEvent::Stopped,
        Event::Input(Input::Failed(message)) => EditorEvent::Failed { message },
        Event::IsComplete { id, code } => EditorEvent::IsComplete { id, code },
        Event::Complete { id, code } => EditorEvent::Complete { id, code },
    }
}
