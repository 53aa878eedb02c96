//! Key bindings, and telling typing from text that another program sends.
//!
//! Sent text comes in a burst, in which each key has another right behind it. Within a burst, a tab is inserted and
//! doesn't complete, CRLF is one line end, and the screen is painted once for each line or bracketed block, and not for each
//! character. A key counts as typed only if it came alone.

use std::mem;
use std::sync::Arc;

use arf_syntax::Nesting;
use crossterm::event::{Event, KeyCode, KeyModifiers};
use reedline::{
    EditCommand, EditMode, Emacs, EventStatus, Keybindings, PromptEditMode, PromptViMode, ReedlineEvent,
    ReedlineRawEvent, Vi, default_emacs_keybindings, default_vi_insert_keybindings, default_vi_normal_keybindings,
    default_vi_visual_keybindings,
};

use crate::options::parse_key;
use crate::shared::{Shared, is_input_waiting};
use crate::{Language, pairs};

pub const COMPLETION_MENU: &str = "completions";
pub const SEARCH_MENU: &str = "search";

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
    is_r: bool,
    /// Whether brackets close themselves and lines indent.
    has_pairs: bool,
}

impl Keys {
    /// An answer to a prompt has no language.
    pub fn new(shared: Arc<Shared>, language: Option<Language>) -> Self {
        let options = &shared.options;
        let is_r = language == Some(Language::R);
        let for_typing = |defaults| {
            let mut bindings = bind(defaults);
            for (name, text) in options.key_map.iter().filter(|_| is_r) {
                if let Some((modifiers, code)) = parse_key(name) {
                    bindings.add_binding(modifiers, code, insert(text.clone()));
                }
            }
            bindings
        };
        let mode: Box<dyn EditMode> = if options.vi {
            let (insert, normal) = (for_typing(default_vi_insert_keybindings()), bind(default_vi_normal_keybindings()));
            Box::new(Vi::new(insert, normal, default_vi_visual_keybindings()))
        } else {
            Box::new(Emacs::new(for_typing(default_emacs_keybindings())))
        };
        Self { mode, is_r, has_pairs: is_r && options.auto_match, shared }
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
            Some((KeyCode::Tab, _)) if line.trim().is_empty() && view.burst.trim().is_empty() => {
                insert(pairs::INDENT.into())
            }
            _ => ReedlineRawEvent::try_from(event).map_or(ReedlineEvent::None, |event| self.mode.parse_event(event)),
        }
    }

    /// Holds back the characters of a burst, and inserts them as one text when it ends. reedline pairs none of a text.
    fn gather(&mut self, event: Event, in_burst: bool) -> ReedlineEvent {
        let is_inserting =
            !matches!(self.mode.edit_mode(), PromptEditMode::Vi(PromptViMode::Normal | PromptViMode::Visual));
        let mut event = self.translate(event, in_burst);
        if in_burst && is_inserting && event == ReedlineEvent::Enter && self.is_inside_block() {
            event = ReedlineEvent::Edit(vec![EditCommand::InsertChar('\n')]);
        }
        let mut view = self.shared.view();
        let follows_burst = mem::replace(&mut view.follows_burst, in_burst);
        let is_typed = mem::take(&mut view.has_waited) && !in_burst && !follows_burst;
        // vi's history search takes its keys one at a time.
        if view.search.is_some() {
            return event;
        }
        if let Some(character) = inserted_character(&event).filter(|_| !is_typed) {
            view.burst.push(character);
            event = ReedlineEvent::None;
        }
        if in_burst && event == ReedlineEvent::None {
            return event;
        }

        let burst = mem::take(&mut view.burst);
        let (before, after) = view.buffer.split_at(view.cursor);
        let replaced = if self.has_pairs { pairs::replaced_length(before, &burst, after) } else { 0 };
        if self.has_pairs && is_inserting {
            event = with_pairs(event, &[before, &burst].concat(), &after[replaced..], is_typed);
        }
        if burst.is_empty() {
            return event;
        }
        let mut edits = vec![EditCommand::Delete; replaced];
        edits.push(EditCommand::InsertString(burst));
        ReedlineEvent::Multiple(vec![ReedlineEvent::Edit(edits), event])
    }

    /// Whether Enter would only begin a new line, since a bracket is open and R wants more.
    fn is_inside_block(&self) -> bool {
        let view = self.shared.view();
        let is_at_end = view.search.is_none() && view.cursor == view.buffer.len();
        let code = [view.buffer.as_str(), &view.burst].concat();
        drop(view);
        self.is_r && is_at_end && !Nesting::of(&code).open.is_empty() && !self.shared.is_complete(&code)
    }
}

impl EditMode for Keys {
    fn parse_event(&mut self, event: ReedlineRawEvent) -> ReedlineEvent {
        let event = Event::from(event);
        let mut keys = mem::take(&mut self.shared.view().unread);
        if keys.is_empty() {
            return self.gather(event, is_input_waiting());
        }
        // An event that is neither a key nor a paste, such as the one from `cause_event`, only gets us called.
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

fn inserted_character(event: &ReedlineEvent) -> Option<char> {
    let ReedlineEvent::Edit(edits) = event else { return None };
    let [EditCommand::InsertChar(character)] = edits[..] else { return None };
    Some(character)
}

fn with_pairs(event: ReedlineEvent, before: &str, after: &str, is_typed: bool) -> ReedlineEvent {
    if event == ReedlineEvent::Enter {
        return ReedlineEvent::UntilFound(vec![ReedlineEvent::MenuAccept, pairs::enter(before, after, is_typed)]);
    }
    let closing = inserted_character(&event).and_then(|closer| pairs::close_on_blank_line(before, closer, after));
    closing.map_or(event, ReedlineEvent::Edit)
}

fn bind(mut bindings: Keybindings) -> Keybindings {
    let open = |menu: &str| ReedlineEvent::UntilFound(vec![ReedlineEvent::Menu(menu.into()), ReedlineEvent::MenuNext]);
    bindings.add_binding(KeyModifiers::NONE, KeyCode::Tab, open(COMPLETION_MENU));
    bindings.add_binding(KeyModifiers::CONTROL, KeyCode::Char('r'), open(SEARCH_MENU));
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
