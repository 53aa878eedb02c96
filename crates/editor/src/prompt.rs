//! How the prompt looks.

use std::borrow::Cow;

use reedline::{Color, PromptEditMode, PromptHistorySearch, PromptHistorySearchStatus, PromptViMode};

use crate::shared::Shared;

pub struct Prompt<'a> {
    pub text: &'a str,
    pub continuation: &'a str,
    pub shared: &'a Shared,
}

impl Prompt<'_> {
    fn color(&self, role: &str) -> Color {
        self.shared.options.style(role).foreground.unwrap_or(Color::Default)
    }
}

impl reedline::Prompt for Prompt<'_> {
    fn render_prompt_left(&self) -> Cow<'_, str> {
        self.text.into()
    }

    fn render_prompt_right(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_indicator(&self, mode: PromptEditMode) -> Cow<'_, str> {
        let options = &self.shared.options;
        let (symbol, role) = match mode {
            PromptEditMode::Vi(PromptViMode::Insert) => (&options.indicators.insert, "prompt.vi.insert"),
            PromptEditMode::Vi(_) => (&options.indicators.normal, "prompt.vi.normal"),
            _ => (&options.indicators.non_vi, "prompt.vi.non_vi"),
        };
        if symbol.is_empty() { "".into() } else { options.style(role).paint(symbol).to_string().into() }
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
        self.color("prompt.main")
    }

    fn get_prompt_multiline_color(&self) -> Color {
        self.color("prompt.continuation")
    }

    fn get_indicator_color(&self) -> Color {
        Color::Default
    }
}
