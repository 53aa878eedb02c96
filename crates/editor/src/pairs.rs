//! Closing brackets and quotes, and indenting. `before` and `after` are the code on each side of the cursor.
//!
//! Whoever types a closer themselves must end up with the same code as whoever leaves it to the editor. So a closer
//! takes the place of the one that is waiting after the cursor, even if it came too quickly to count as typed.

use arf_syntax::Nesting;
use reedline::{AutoPairAction, AutoPairContext, EditCommand, ReedlineEvent};

pub const PAIRS: [(char, char); 6] = [('(', ')'), ('[', ']'), ('{', '}'), ('"', '"'), ('\'', '\''), ('`', '`')];
pub const INDENT: &str = "  ";

pub fn should_pair(context: &AutoPairContext) -> bool {
    let (before, after) = context.buffer().split_at(context.insertion_point());
    let (opener, closer) = context.pair();
    let nesting = Nesting::of(before);
    match context.action() {
        AutoPairAction::Open => {
            let is_code = !nesting.ends_in_string() && !nesting.ends_in_comment && !before.starts_with(':');
            let has_room = after.chars().next().is_none_or(|next| next.is_whitespace() || ")]},;".contains(next));
            // A quote right after a letter begins a raw string, which ends differently. After `%` it names an operator.
            let is_raw = opener == closer && before.ends_with(|last: char| last.is_alphanumeric() || last == '%');
            context.selection().is_some() || is_code && has_room && !is_raw
        }
        AutoPairAction::SkipExistingCloser => replaced_closers(before, &closer.to_string(), after).next().is_some(),
        _ => nesting.open.last().is_some_and(|(at, _)| at + 1 == before.len()),
    }
}

/// The offsets in `addition` of the characters that close what `before` has left open.
pub fn closers_in(before: &str, addition: &str) -> Vec<usize> {
    let pairs = Nesting::of(&[before, addition].concat()).pairs.into_iter();
    pairs.filter(|(start, _)| *start < before.len()).filter_map(|(_, end)| end.checked_sub(before.len())).collect()
}

/// How many of the characters after the cursor are waiting closers, and their spacing, that `addition` replaces.
pub fn replaced_length(before: &str, addition: &str, after: &str) -> usize {
    if !is_only_closers(after) {
        return 0;
    }
    let mut rest = after;
    for closer in replaced_closers(before, addition, after) {
        let Some(shorter) = rest.trim_start().strip_prefix(closer) else { break };
        rest = shorter;
    }
    after.len() - rest.len()
}

/// The closers in `addition` that the code has already. Where it lacks one, the new one is needed and replaces nothing.
fn replaced_closers(before: &str, addition: &str, after: &str) -> impl Iterator<Item = char> {
    let mut lacking = Nesting::of(&[before, after].concat()).open;
    let closers: Vec<_> =
        closers_in(before, addition).into_iter().map(|at| char::from(addition.as_bytes()[at])).collect();
    closers.into_iter().filter(move |closer| lacking.pop_if(|(_, lacked)| lacked == closer).is_none())
}

/// A closing bracket that is typed on a blank line lines up with its opener's line.
pub fn close_on_blank_line(before: &str, closer: char, after: &str) -> Option<Vec<EditCommand>> {
    let (above, indent) = before.rsplit_once('\n').filter(|(_, line)| line.bytes().all(|byte| byte == b' '))?;
    let &(opener, _) = Nesting::of(above).open.last().filter(|open| open.1 == closer && ")]}".contains(closer))?;
    let mut edits = vec![EditCommand::Backspace; indent.len()];
    edits.extend(vec![EditCommand::Delete; replaced_length(before, &closer.to_string(), after)]);
    edits.push(EditCommand::InsertString(format!("{}{closer}", indent_at(above, opener))));
    Some(edits)
}

/// What Enter does. Waiting closers make the code look complete, so R can't be the one to say that more is coming.
pub fn enter(before: &str, after: &str, indents: bool) -> ReedlineEvent {
    let indent = |code: &str| if indents { next_indent(code) } else { String::new() };
    let nesting = Nesting::of(before);
    let innermost = nesting.open.last().copied().filter(|_| is_only_closers(after) && !nesting.ends_in_comment);
    let last = before.trim_end().chars().last().filter(|_| !nesting.ends_in_string());
    let (on_line, below) = after.split_at(after.find('\n').unwrap_or(after.len()));

    let edits = match (innermost, last) {
        (Some((opener, closer)), Some(_))
            if on_line.starts_with(closer) && (closer == '}' || before[opener + 1..].trim().is_empty()) =>
        {
            let closing = format!("\n{}", indent_at(before, opener));
            let inside = format!("\n{}", indent(before));
            let position = before.len() + inside.len();
            vec![EditCommand::InsertString(inside + &closing), EditCommand::MoveToPosition { position, select: false }]
        }
        (Some((_, closer)), Some(last))
            if "+-*/^~|&=<>%".contains(last) || last == ',' && closer == ')' || awaits_body(before, &nesting) =>
        {
            vec![EditCommand::InsertString(format!("\n{}", indent(before)))]
        }
        _ if !below.is_empty() && is_only_closers(after) => vec![
            EditCommand::MoveToPosition { position: before.len() + on_line.len(), select: false },
            EditCommand::InsertString(format!("\n{}", indent(&[before, on_line].concat()))),
        ],
        // If the code is complete, Enter ends the read and the indent is never inserted.
        _ => {
            let indenting = ReedlineEvent::Edit(vec![EditCommand::InsertString(indent(before))]);
            return ReedlineEvent::Multiple(vec![ReedlineEvent::Enter, indenting]);
        }
    };
    ReedlineEvent::Edit(edits)
}

/// Whether the code ends with the head of a function, a condition or a loop.
fn awaits_body(code: &str, nesting: &Nesting) -> bool {
    let code = code.trim_end();
    let head = nesting
        .pairs
        .last()
        .filter(|(_, end)| end + 1 == code.len())
        .map_or(code, |(start, _)| code[..*start].trim_end());
    let word = head.rsplit(|letter: char| !letter.is_alphanumeric() && !"._".contains(letter)).next();
    head.ends_with('\\') || matches!(word, Some("function" | "if" | "else" | "for" | "while" | "repeat"))
}

fn is_only_closers(after: &str) -> bool {
    !after.trim().is_empty()
        && after.chars().all(|next| " \n".contains(next) || PAIRS.iter().any(|pair| pair.1 == next))
}

/// The indent for a line that follows unfinished code.
fn next_indent(code: &str) -> String {
    let nesting = Nesting::of(code);
    match nesting.open.last() {
        _ if nesting.ends_in_string() => String::new(),
        Some(&(opener, _)) => [indent_at(code, opener), INDENT].concat(),
        None => INDENT.to_owned(),
    }
}

/// The indent of the line that holds this offset.
fn indent_at(code: &str, offset: usize) -> &str {
    let line = &code[code[..offset].rfind('\n').map_or(0, |end| end + 1)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}
