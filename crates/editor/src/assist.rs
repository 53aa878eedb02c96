//! reedline's hooks that need the host: whether code is complete, its completions, and lines to show.

use std::sync::Arc;
use std::time::Duration;
use std::{io, mem};

use reedline::{
    Completer, CompletionResult, CompletionStatus, ExternalOutput, Span, StatusLine, Suggestion, ValidationResult,
    Validator,
};

use crate::shared::Shared;
use crate::{Answer, Event};

pub struct AskHost(pub Arc<Shared>);

impl Validator for AskHost {
    fn validate(&self, code: &str) -> ValidationResult {
        if self.0.is_complete(code) { ValidationResult::Complete } else { ValidationResult::Incomplete }
    }
}

impl ExternalOutput for AskHost {
    /// reedline can't be woken from its own wait for a key. It calls this just before that wait, which is kept very
    /// short, so the editor sleeps here instead.
    fn drain(&mut self) -> io::Result<Vec<String>> {
        let view = self.0.view();
        let has_work = view.is_erasing || !view.unprinted.is_empty();
        drop(view);
        if !has_work {
            self.0.wait_for_key();
        }
        Ok(mem::take(&mut self.0.view().unprinted))
    }
}

impl StatusLine for AskHost {
    fn status(&mut self, _line: &str, _cursor: usize, _columns: u16, _has_color: bool) -> String {
        self.0.view().status.clone()
    }
}

/// Asks the host for completions without waiting for the answer, so typing goes on however long R takes.
pub struct Completions {
    shared: Arc<Shared>,
    /// The code that was last asked about.
    code: Option<String>,
    /// `None` while the answer is awaited.
    suggestions: Option<Vec<Suggestion>>,
    /// The id of our question. A later id means that the validator has asked since, so Enter has been pressed.
    question: u32,
}

impl Completions {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { shared, code: None, suggestions: None, question: 0 }
    }

    fn is_current(&self) -> bool {
        self.code.is_some() && self.question == self.shared.last_question()
    }
}

impl Completer for Completions {
    fn complete(&mut self, line: &str, position: usize) -> CompletionResult {
        let code = &line[..position];
        if !self.is_current() || self.code.as_deref() != Some(code) {
            (self.code, self.suggestions) = (Some(code.to_owned()), None);
            self.shared.ask(|id| Event::Complete { id, code: code.to_owned() });
            self.question = self.shared.last_question();
        }
        self.suggestions.clone().map_or(CompletionResult::Pending, CompletionResult::fresh)
    }

    fn poll_completion(&mut self) -> CompletionStatus {
        if !self.is_current() || self.suggestions.is_some() {
            return CompletionStatus::Idle;
        }
        let Some(Answer::Completions { token, candidates, functions }) = self.shared.take_answer(Duration::ZERO) else {
            return CompletionStatus::Pending;
        };
        let code = self.code.as_deref().unwrap_or_default();
        let span = code.strip_suffix(&token).map(|before| Span::new(before.len(), code.len()));
        let suggest = |value: String| {
            let display_override = functions.contains(&value).then(|| format!("{value}()"));
            Some(Suggestion { value, display_override, span: span?, ..Suggestion::default() })
        };
        self.suggestions = Some(candidates.into_iter().filter_map(suggest).collect());
        CompletionStatus::Ready
    }
}
