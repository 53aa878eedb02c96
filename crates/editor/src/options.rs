//! What the person has configured. `src/console/editor-options.ts` writes it as JSON, with every default filled in.

use std::collections::HashMap;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use nu_ansi_term::{Color, Style};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    /// Read whole lines and draw nothing, as R does without readline.
    pub plain: bool,
    pub vi: bool,
    pub color: bool,
    pub auto_match: bool,
    pub highlight_matching_bracket: bool,
    pub hints: Hints,
    /// The text that each key inserts, by the key's name.
    pub key_map: HashMap<String, String>,
    pub completion_rows: u16,
    pub search_rows: usize,
    /// By role, which is the config's key below `colors`, such as `r.comment`.
    pub colors: HashMap<String, Color>,
    pub indicators: Indicators,
}

/// Which earlier commands may be offered as the rest of the line.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum Hints {
    All,
    None,
    Cwd,
}

/// What follows the prompt in each of vi's modes, and with emacs keys.
#[derive(Deserialize)]
pub struct Indicators {
    pub insert: String,
    pub normal: String,
    pub non_vi: String,
}

impl Options {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }

    pub fn style(&self, role: &str) -> Style {
        self.colors
            .get(role)
            .filter(|color| self.color && **color != Color::Default)
            .map_or(Style::new(), |color| color.normal())
    }
}

/// Reads a name such as `alt-hyphen`. A terminal reports one key at a time, so a chord of several has no meaning.
pub fn parse_key(name: &str) -> Option<(KeyModifiers, KeyCode)> {
    let key = crokey::parse(name).ok().filter(|key| key.is_ansi_compatible())?;
    let KeyEvent { code, modifiers, .. } = key.into();
    // A terminal sends these as Tab, Enter and Esc.
    if modifiers == KeyModifiers::CONTROL && matches!(code, KeyCode::Char('i' | 'm' | '[')) {
        return None;
    }
    // reedline looks a letter up in lower case, with Shift among the modifiers.
    Some((modifiers, code.as_char().map_or(code, |letter| KeyCode::Char(letter.to_ascii_lowercase()))))
}
