//! Which brackets and quotes belong together. The code is usually unfinished, and tree-sitter's guesses about such code
//! change from key to key, so this reads the characters itself.

#[derive(Default)]
pub struct Nesting {
    /// What is still open at the end, outermost first: its byte offset, and the character that would close it.
    pub open: Vec<(usize, char)>,
    /// The offsets of each opener and its closer, in the order of the closers.
    pub pairs: Vec<(usize, usize)>,
    pub ends_in_comment: bool,
}

impl Nesting {
    pub fn of(code: &str) -> Self {
        let mut nesting = Self::default();
        let mut next = 0;
        while let Some(&byte) = code.as_bytes().get(next) {
            let at = next;
            next += 1;
            match byte {
                b'(' | b'[' | b'{' => nesting.open.push((at, closer_of(byte))),
                b')' | b']' | b'}' => {
                    let closed = nesting.open.pop_if(|(_, closer)| *closer == char::from(byte));
                    nesting.pairs.extend(closed.map(|(start, _)| (start, at)));
                }
                b'#' => {
                    let length = code[at..].find('\n');
                    nesting.ends_in_comment = length.is_none();
                    next = length.map_or(code.len(), |length| at + length);
                }
                b'"' | b'\'' | b'`' => {
                    let end = end_of_string(code, at);
                    match end {
                        Some(end) => nesting.pairs.push((at, end)),
                        None => nesting.open.push((at, char::from(byte))),
                    }
                    next = end.map_or(code.len(), |end| end + 1);
                }
                _ => {}
            }
        }
        nesting
    }

    pub fn ends_in_string(&self) -> bool {
        matches!(self.open.last(), Some((_, '"' | '\'' | '`')))
    }
}

fn closer_of(bracket: u8) -> char {
    match bracket {
        b'(' => ')',
        b'[' => ']',
        _ => '}',
    }
}

/// The offset of the quote that ends the string which starts at `start`.
fn end_of_string(code: &str, start: usize) -> Option<usize> {
    let (quote, body) = (code.as_bytes()[start], &code[start + 1..]);
    let dashes = body.len() - body.trim_start_matches('-').len();
    // A raw string, such as r"-(...)-", has no escapes.
    if let Some(&bracket @ (b'(' | b'[' | b'{')) = body.as_bytes().get(dashes)
        && quote != b'`'
        && code[..start].ends_with(['r', 'R'])
    {
        let ending = format!("{}{}{}", closer_of(bracket), &body[..dashes], char::from(quote));
        return body.find(&ending).map(|found| start + found + ending.len());
    }
    let mut is_escaped = false;
    let length = body.bytes().position(|byte| {
        let is_end = byte == quote && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_end
    })?;
    Some(start + 1 + length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_in_strings_and_comments_do_not_count() {
        for (code, wanted) in [
            ("f(x[1], {", ")}"),
            ("f(')', \"é\\\"(", ")\""),
            ("f( # it's (\n[", ")]"),
            ("r\"-(a)\"\\)-\" + (", ")"),
            ("`a(`[)", "]"),
        ] {
            assert_eq!(Nesting::of(code).open.iter().map(|(_, closer)| closer).collect::<String>(), wanted, "{code}");
        }
        assert_eq!(Nesting::of("f('a')").pairs, [(2, 4), (1, 5)]);
    }
}
