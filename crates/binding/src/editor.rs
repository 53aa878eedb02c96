use arf_editor::{self as editor, Answer, Command, Event, Input, Options};
use napi::bindgen_prelude::Function;
use napi::threadsafe_function::ThreadsafeFunctionCallMode;
use napi::{Error, Result};
use napi_derive::napi;

#[napi(string_enum = "camelCase")]
pub enum Language {
    R,
    Shell,
}

#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    Yes,
    No,
    Always,
    More,
}

#[napi(object)]
pub struct PastCommand {
    pub command: String,
    pub folder: Option<String>,
}

#[napi(object)]
pub struct Piece {
    /// The escape that turns its colour on, if it has one.
    pub color: String,
    pub text: String,
}

/// Whether `editor.key_map` can bind a key of this name.
#[napi]
pub fn is_key_name(name: String) -> bool {
    editor::parse_key(&name).is_some()
}

#[napi(discriminant = "type", discriminant_case = "camelCase")]
pub enum EditorEvent {
    Line { text: String },
    Interrupt { was_blank: bool },
    End,
    Suspend,
    Chosen { choice: Choice },
    Cleared,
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
    /// `options` is the JSON of an `Options`, from `crates/editor`.
    #[napi(constructor)]
    pub fn new(options: String, on_event: Function<EditorEvent, ()>) -> Result<Self> {
        let options = Options::parse(&options).map_err(|error| Error::from_reason(error.to_string()))?;
        let on_event = on_event.build_threadsafe_function().build()?;
        let notify = move |event| {
            on_event.call(convert(event), ThreadsafeFunctionCallMode::NonBlocking);
        };
        Ok(Self { editor: editor::Editor::start(options, notify)? })
    }

    #[napi]
    pub fn read_code(&self, language: Language, prompt: String, continuation: String, folder: String) {
        self.editor.send(Command::Read { language: language.into(), prompt, continuation, folder });
    }

    #[napi]
    pub fn read_text(&self, prompt: String) {
        self.editor.send(Command::ReadText { prompt });
    }

    #[napi]
    pub fn confirm(&self, text: String, extra: Vec<Choice>) {
        let extra = CHOICES.iter().filter(|(ours, _)| extra.contains(ours)).map(|(_, theirs)| *theirs).collect();
        self.editor.send(Command::Confirm { text, extra });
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
    pub fn add_history(&self, language: Language, commands: Vec<PastCommand>) {
        let commands =
            commands.into_iter().map(|PastCommand { command, folder }| editor::PastCommand { command, folder });
        self.editor.send(Command::AddHistory(language.into(), commands.collect()));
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
    pub fn answer_completions(&self, id: u32, token: String, candidates: Vec<String>, functions: Vec<String>) {
        self.editor.answer(id, Answer::Completions { token, candidates, functions: functions.into_iter().collect() });
    }

    /// Queues a line to print above the prompt, and returns how many lines are now queued.
    #[napi]
    pub fn print(&self, line: String) -> u32 {
        self.editor.print(line) as u32
    }

    #[napi]
    pub fn set_status(&self, status: String) {
        self.editor.set_status(status);
    }

    #[napi]
    pub fn color_of(&self, role: String) -> String {
        self.editor.color_of(&role)
    }

    #[napi]
    pub fn highlight(&self, code: String) -> Vec<Piece> {
        self.editor.highlight(&code).into_iter().map(|(color, text)| Piece { color, text }).collect()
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

const CHOICES: [(Choice, editor::Choice); 4] = [
    (Choice::Yes, editor::Choice::Yes),
    (Choice::No, editor::Choice::No),
    (Choice::Always, editor::Choice::Always),
    (Choice::More, editor::Choice::More),
];

impl From<Language> for editor::Language {
    fn from(language: Language) -> Self {
        match language {
            Language::R => Self::R,
            Language::Shell => Self::Shell,
        }
    }
}

fn convert(event: Event) -> EditorEvent {
    match event {
        Event::Input(Input::Line(text)) => EditorEvent::Line { text },
        Event::Input(Input::Interrupt { was_blank }) => EditorEvent::Interrupt { was_blank },
        Event::Input(Input::End) => EditorEvent::End,
        Event::Input(Input::Suspend) => EditorEvent::Suspend,
        Event::Input(Input::Chosen(chosen)) => {
            let (choice, _) = CHOICES.into_iter().find(|(_, theirs)| *theirs == chosen).expect("all are listed");
            EditorEvent::Chosen { choice }
        }
        Event::Cleared => EditorEvent::Cleared,
        Event::Input(Input::Typing) => EditorEvent::Typing,
        Event::Input(Input::Stopped) => EditorEvent::Stopped,
        Event::Input(Input::Failed(message)) => EditorEvent::Failed { message },
        Event::IsComplete { id, code } => EditorEvent::IsComplete { id, code },
        Event::Complete { id, code } => EditorEvent::Complete { id, code },
    }
}
