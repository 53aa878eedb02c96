//! How the prompt looks.

use std::borrow::Cow;

use reedline::{Color, PromptEditMode, PromptHistorySearch, PromptHistorySearchStatus};

use crate::shared::Shared;

pub struct Prompt<'a> {
    pub text: &'a str,
    pub continuation: &'a str,
    pub shared: &'a Shared,
}

impl reedline::Prompt for Prompt<'_> {
    fn render_prompt_left(&self) -> Cow<'_, str> {
        self.text.into()
    }

    fn render_prompt_right(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_indicator(&self, _: PromptEditMode) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_multiline_indicator(&self) -> Cow<'_, str> {
        self.continuation.into()
    }

    fn render_prompt_history_search_indicator(&self, search: PromptHistorySearch) -> Cow<'_, str> {
        let failing = if matches!(search.status, PromptHistorySearchStatus::Failing) { "failing " } else { "" };
        let indicator = format!("({failing}search: {}) ", search.term);
        self.shared.view().search = Some(search.term);
        indicator.into()
    }

    fn get_prompt_color(&self) -> Color {
        Color::Green
    }

    fn get_prompt_multiline_color(&self) -> Color {
        Color::Green
    }
}
