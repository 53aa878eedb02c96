//! Colours for R code. reedline calls this at every repaint, which is also how the host learns what is typed.

use std::sync::Arc;

use arf_syntax::Class;
use nu_ansi_term::{Color, Style};
use reedline::{Highlighter, StyledText};

use crate::shared::Shared;

/// Longer code is left plain, since it is parsed at every key.
const LONGEST: usize = 32 << 10;

pub struct Colors(pub Arc<Shared>);

impl Highlighter for Colors {
    fn highlight(&self, code: &str, cursor: usize) -> StyledText {
        {
            let mut view = self.0.view();
            (view.buffer, view.cursor, view.search) = (code.to_owned(), cursor, None);
        }
        let mut styled = StyledText::new();
        let mut done = 0;
        let is_plain = code.len() > LONGEST || code.starts_with(':');
        for (range, class) in if is_plain { Vec::new() } else { arf_syntax::classify(code) } {
            styled.push((Style::new(), code[done..range.start].to_owned()));
            done = range.end;
            styled.push((style_of(class), code[range].to_owned()));
        }
        styled.push((Style::new(), code[done..].to_owned()));
        styled
    }
}

pub struct NoColors;

impl Highlighter for NoColors {
    fn highlight(&self, text: &str, _cursor: usize) -> StyledText {
        StyledText { buffer: vec![(Style::new(), text.to_owned())] }
    }
}

/// The colours come from the terminal's own palette, so that they suit its background.
fn style_of(class: Class) -> Style {
    match class {
        Class::Comment => Color::DarkGray.normal(),
        Class::String => Color::Green.normal(),
        Class::Constant => Color::Cyan.normal(),
        Class::Keyword => Color::Magenta.normal(),
        Class::Function => Color::Blue.normal(),
        Class::Operator => Color::Yellow.normal(),
    }
}
