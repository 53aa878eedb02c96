//! Key bindings, and telling typing from text that another program sends.
//!
//! Sent text comes in a burst, in which each key has another right behind it. Within a burst, a tab is inserted and
//! doesn't complete, CRLF is one line end, and the screen is painted once for each line and not for each character.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use crossterm::event::{self, Event, KeyCode, KeyModifiers};
use reedline::{
    EditCommand, EditMode, Emacs, EventStatus, Keybindings, PromptEditMode, ReedlineEvent, ReedlineRawEvent, Vi,
    default_emacs_keybindings, default_vi_insert_keybindings, default_vi_normal_keybindings,
    default_vi_visual_keybindings,
};

use crate::shared::Shared;

pub const COMPLETION_MENU: &str = "completions";

/// With a timeout of zero crossterm's poll doesn't check the terminal at all, so it gets this tiny one.
const SHORTEST_POLL: Duration = Duration::from_micros(200);

pub fn is_input_waiting() -> bool {
    event::poll(SHORTEST_POLL).unwrap_or(false)
}

/// The text that a key or a paste would insert.
pub fn text_of(event: &Event) -> Option<String> {
    match event {
        Event::Key(key) if (key.modifiers - KeyModifiers::SHIFT).is_empty() => key.code.as_char().map(String::from),
        _ => event.as_paste_event().map(String::from),
    }
}

pub struct Keys {
    mode: Box<dyn EditMode>,
    shared: Arc<Shared>,
}

impl Keys {
    pub fn new(vi: bool, shared: Arc<Shared>) -> Self {
        let mode: Box<dyn EditMode> = if vi {
            let (insert, normal) = (bind(default_vi_insert_keybindings()), bind(default_vi_normal_keybindings()));
            Box::new(Vi::new(insert, normal, default_vi_visual_keybindings()))
        } else {
            Box::new(Emacs::new(bind(default_emacs_keybindings())))
        };
        Self { mode, shared }
    }

    fn translate(&mut self, event: Event, in_burst: bool) -> ReedlineEvent {
        let key = event.as_key_event().map(|key| (key.code, key.modifiers));
        let mut view = self.shared.view();
        let follows_return =
            mem::replace(&mut view.follows_return, in_burst && matches!(key, Some((KeyCode::Enter, _))));
        let line = view.buffer[..view.cursor].rsplit('\n').next().unwrap_or_default();
        match key {
            Some((KeyCode::Char('j'), KeyModifiers::CONTROL)) if follows_return => ReedlineEvent::None,
            Some((KeyCode::Tab, _)) if in_burst => ReedlineEvent::Edit(vec![EditCommand::InsertChar('\t')]),
            Some((KeyCode::Tab, _)) if line.trim().is_empty() && view.burst.trim().is_empty() => insert("  ".into()),
            _ => ReedlineRawEvent::try_from(event).map_or(ReedlineEvent::None, |event| self.mode.parse_event(event)),
        }
    }

    /// Holds back the characters of a burst, and inserts them all when it ends.
    fn gather(&mut self, event: Event, in_burst: bool) -> ReedlineEvent {
        let event = self.translate(event, in_burst);
        let mut view = self.shared.view();
        // A history search takes its keys one at a time.
        if in_burst
            && view.search.is_none()
            && let ReedlineEvent::Edit(edits) = &event
            && let [EditCommand::InsertChar(character)] = edits[..]
        {
            view.burst.push(character);
            return ReedlineEvent::None;
        }
        if view.burst.is_empty() {
            event
        } else {
            ReedlineEvent::Multiple(vec![insert(mem::take(&mut view.burst)), event])
        }
    }
}

impl EditMode for Keys {
    fn parse_event(&mut self, event: ReedlineRawEvent) -> ReedlineEvent {
        let event = Event::from(event);
        let mut keys = mem::take(&mut self.shared.view().unread);
        if keys.is_empty() {
            return self.gather(event, is_input_waiting());
        }
        // An event that is neither a key nor a paste, such as the one from `wake_reader`, only gets us called.
        if event.is_key() || event.is_paste() {
            keys.push(event);
        }
        let last = keys.len() - 1;
        let gather = |(index, key)| self.gather(key, index < last || is_input_waiting());
        ReedlineEvent::Multiple(keys.into_iter().enumerate().map(gather).collect())
    }

    fn edit_mode(&self) -> PromptEditMode {
        self.mode.edit_mode()
    }

    fn handle_mode_specific_event(&mut self, event: ReedlineEvent) -> EventStatus {
        self.mode.handle_mode_specific_event(event)
    }
}

fn bind(mut bindings: Keybindings) -> Keybindings {
    let complete =
        ReedlineEvent::UntilFound(vec![ReedlineEvent::Menu(COMPLETION_MENU.into()), ReedlineEvent::MenuNext]);
    bindings.add_binding(KeyModifiers::NONE, KeyCode::Tab, complete);
    bindings.add_binding(KeyModifiers::SHIFT, KeyCode::BackTab, ReedlineEvent::MenuPrevious);
    bindings.add_binding(KeyModifiers::CONTROL, KeyCode::Char('j'), ReedlineEvent::Enter);
    bindings.add_binding(KeyModifiers::ALT, KeyCode::Enter, ReedlineEvent::Edit(vec![EditCommand::InsertNewline]));
    // Ctrl+Z is the only key that sends a host command, so the command needs no name. It means "suspend".
    bindings.add_binding(KeyModifiers::CONTROL, KeyCode::Char('z'), ReedlineEvent::ExecuteHostCommand(String::new()));
    bindings
}

fn insert(text: String) -> ReedlineEvent {
    ReedlineEvent::Edit(vec![EditCommand::InsertString(text)])
}
