//! Colours for code. reedline calls this at every repaint, which is also how the host learns what is typed.

use std::sync::Arc;

use arf_syntax::{Class, Nesting};
use nu_ansi_term::Style;
use reedline::{AutoPairContext, Highlighter, StyledText};

use crate::shared::Shared;
use crate::{Language, Options, pairs};

/// Longer code is left plain, since it is parsed at every key.
const LONGEST: usize = 32 << 10;

/// Cuts R code into pieces, each with its style.
pub fn style_code(code: &str, options: &Options) -> Vec<(Style, String)> {
    let mut pieces = Vec::new();
    let mut done = 0;
    let is_plain = code.len() > LONGEST || code.starts_with(':');
    for (range, class) in if is_plain { Vec::new() } else { arf_syntax::classify(code) } {
        pieces.push((Style::new(), code[done..range.start].to_owned()));
        done = range.end;
        pieces.push((options.style(role_of(class)), code[range].to_owned()));
    }
    pieces.push((Style::new(), code[done..].to_owned()));
    pieces
}

pub struct Colors(pub Arc<Shared>, pub Language);

impl Highlighter for Colors {
    fn highlight(&self, code: &str, cursor: usize) -> StyledText {
        let options = &self.0.options;
        self.0.note_buffer(code, cursor);
        if self.1 != Language::R {
            return NoColors.highlight(code, cursor);
        }
        let mut styled = StyledText { buffer: style_code(code, options) };
        let touches_cursor = |at: usize| (at == cursor || at + 1 == cursor) && "()[]{}".contains(&code[at..=at]);
        if options.highlight_matching_bracket
            && code.len() <= LONGEST
            && let Some(&(start, end)) =
                Nesting::of(code).pairs.iter().find(|pair| touches_cursor(pair.0) || touches_cursor(pair.1))
        {
            for at in [start, end] {
                styled.style_range(at, at + 1, options.style("r.matching_bracket").reverse());
            }
        }
        styled
    }

    fn should_auto_pair(&self, context: &AutoPairContext<'_>) -> bool {
        pairs::should_pair(context)
    }

    fn hint_closer_offsets(&self, line: &str, cursor: usize, hint: &str, closers: &str) -> Option<Vec<usize>> {
        Some(pairs::closers_in(&line[..cursor], hint).get(..closers.len())?.to_vec())
    }
}

pub struct NoColors;

impl Highlighter for NoColors {
    fn highlight(&self, text: &str, _cursor: usize) -> StyledText {
        StyledText { buffer: vec![(Style::new(), text.to_owned())] }
    }
}

fn role_of(class: Class) -> &'static str {
    match class {
        Class::Comment => "r.comment",
        Class::String => "r.string",
        Class::Number => "r.number",
        Class::Constant => "r.constant",
        Class::Keyword => "r.keyword",
        Class::Function => "r.function",
        Class::Operator => "r.operator",
        Class::Punctuation => "r.punctuation",
        Class::Identifier => "r.identifier",
    }
}
