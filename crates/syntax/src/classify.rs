//! What each piece of some code is, for highlighting. The code may be unfinished or wrong.

use std::ops::Range;

use tree_sitter::TreeCursor;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Class {
    Comment,
    String,
    Number,
    Constant,
    Keyword,
    Function,
    Operator,
    Punctuation,
    Identifier,
}

/// Returns byte ranges in order, with no overlap.
pub fn classify(code: &str) -> Vec<(Range<usize>, Class)> {
    let mut pieces = Vec::new();
    let Some(tree) = crate::with_parser(|parser| parser.parse(code, None)) else { return pieces };
    let mut cursor = tree.walk();
    loop {
        let class = class_at(&cursor);
        pieces.extend(class.map(|class| (cursor.node().byte_range(), class)));
        if class.is_none() && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return pieces;
            }
        }
    }
}

fn class_at(cursor: &TreeCursor) -> Option<Class> {
    let node = cursor.node();
    let is_called =
        || node.next_sibling().is_some_and(|arguments| arguments.child(0).is_some_and(|open| open.kind() == "("));
    match (node.kind(), cursor.field_name()) {
        ("comment", _) => Some(Class::Comment),
        ("string" | "string_open" | "string_content", _) => Some(Class::String),
        ("float" | "integer" | "complex", _) => Some(Class::Number),
        ("true" | "false" | "null" | "inf" | "nan" | "na", _) => Some(Class::Constant),
        ("function" | "\\" | "if" | "else" | "for" | "in" | "while" | "repeat" | "break" | "next", _) => {
            Some(Class::Keyword)
        }
        ("identifier", Some("function")) if is_called() => Some(Class::Function),
        (_, Some("operator")) => Some(Class::Operator),
        ("identifier", _) => Some(Class::Identifier),
        ("(" | ")" | "[" | "]" | "[[" | "]]" | "{" | "}" | "comma" | ";", _) => Some(Class::Punctuation),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::Class::*;
    use super::*;

    #[test]
    fn pieces_are_classified_in_order() {
        let code = "if (x) f('é') + 1L + TRUE # why";
        let pieces: Vec<_> = classify(code).into_iter().map(|(range, class)| (&code[range], class)).collect();
        let expected = [
            ("if", Keyword),
            ("(", Punctuation),
            ("x", Identifier),
            (")", Punctuation),
            ("f", Function),
            ("(", Punctuation),
            ("'é'", String),
            (")", Punctuation),
            ("+", Operator),
            ("1L", Number),
            ("+", Operator),
            ("TRUE", Constant),
            ("# why", Comment),
        ];
        assert_eq!(pieces, expected);
    }
}
