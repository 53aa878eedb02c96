//! Parses R with tree-sitter into a flat array, which crosses into JavaScript in one piece and can be walked without
//! recursion however deep the code nests.

mod classify;
mod nesting;

use std::cell::RefCell;
use std::ops::ControlFlow;

pub use classify::{Class, classify};
pub use nesting::Nesting;
use tree_sitter::{Language, ParseOptions, ParseState, Parser, Tree};

/// The numbers that describe one node: its kind, its field in its parent (0 for none), its start and end in UTF-16
/// units, and the index of the first node that is not inside it. Nodes are in document order, parents first.
pub const NODE_WIDTH: usize = 5;

fn language() -> Language {
    tree_sitter_r::LANGUAGE.into()
}

/// Making a parser takes longer than parsing a line, so each thread keeps one.
fn with_parser<T>(work: impl FnOnce(&mut Parser) -> T) -> T {
    thread_local!(static PARSER: RefCell<Parser> = {
        let mut parser = Parser::new();
        parser.set_language(&language()).expect("the grammar matches the tree-sitter version");
        RefCell::new(parser)
    });
    PARSER.with_borrow_mut(|parser| {
        // Without a reset, tree-sitter would resume an earlier parse that was stopped halfway.
        parser.reset();
        work(parser)
    })
}

/// The name of each kind of node, by its number. A plain token's name is its text in single quotes, so that it can't be
/// confused with a named node.
pub fn kind_names() -> Vec<String> {
    let language = language();
    let name = |id| {
        let name = language.node_kind_for_id(id).unwrap_or_default();
        if language.node_kind_is_named(id) { name.to_owned() } else { format!("'{name}'") }
    };
    (0..language.node_kind_count() as u16).map(name).collect()
}

/// The name of each field, by its number.
pub fn field_names() -> Vec<String> {
    let language = language();
    (0..=language.field_count() as u16).map(|id| language.field_name_for_id(id).unwrap_or_default().into()).collect()
}

#[derive(Debug, PartialEq)]
pub enum Failure {
    /// Parsing stops at the first error: recovery is slow on large input, and its guesses can't be trusted.
    Syntax,
    TooComplex,
}

/// Parsing gives up after this many progress reports, which tree-sitter makes every 100 steps. That is some 50,000
/// tokens and a tenth of a second. More would block Node's event loop, and the tree costs hundreds of bytes a token.
const MOST_REPORTS: usize = 5000;

pub fn parse(code: &[u16]) -> Result<Vec<u32>, Failure> {
    let mut reports = 0;
    let mut on_progress = |state: &ParseState| {
        reports += 1;
        if state.has_error() || reports > MOST_REPORTS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut on_progress);
    let mut read = |offset: usize, _| code.get(offset..).unwrap_or_default();
    match with_parser(|parser| parser.parse_utf16_le_with_options(&mut read, None, Some(options))) {
        Some(tree) if !tree.root_node().has_error() => Ok(flatten(&tree)),
        None if reports > MOST_REPORTS => Err(Failure::TooComplex),
        _ => Err(Failure::Syntax),
    }
}

fn flatten(tree: &Tree) -> Vec<u32> {
    let mut nodes = Vec::new();
    let mut unfinished = Vec::new();
    let mut cursor = tree.walk();
    loop {
        let node = cursor.node();
        let field = cursor.field_id().map_or(0, |id| id.get());
        nodes.extend([
            node.kind_id().into(),
            field.into(),
            node.start_byte() as u32 / 2,
            node.end_byte() as u32 / 2,
            0,
        ]);
        unfinished.push(nodes.len() - 1);
        if cursor.goto_first_child() {
            continue;
        }
        loop {
            let slot = unfinished.pop().expect("each node is finished once");
            nodes[slot] = (nodes.len() / NODE_WIDTH) as u32;
            if cursor.goto_next_sibling() {
                break;
            }
            if !cursor.goto_parent() {
                return nodes;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(code: &str) -> Result<Vec<String>, Failure> {
        let (kinds, fields) = (kind_names(), field_names());
        let nodes = parse(&code.encode_utf16().collect::<Vec<_>>())?;
        let describe =
            |n: &[u32]| format!("{}:{} {}..{} >{}", fields[n[1] as usize], kinds[n[0] as usize], n[2], n[3], n[4]);
        Ok(nodes.chunks(NODE_WIDTH).map(describe).collect())
    }

    #[test]
    fn nodes_carry_fields_and_utf16_offsets() {
        let expected = [
            ":program 0..8 >5",
            ":binary_operator 0..8 >5",
            "lhs:identifier 0..4 >3",
            "operator:'+' 5..6 >4",
            "rhs:float 7..8 >5",
        ];
        assert_eq!(describe("`😀` + 1").unwrap(), expected);
    }

    #[test]
    fn broken_code_has_no_tree() {
        assert_eq!(describe("f(1,"), Err(Failure::Syntax));
        assert_eq!(describe("1 + )"), Err(Failure::Syntax));
        assert_eq!(describe(&"1;".repeat(100_000)), Err(Failure::TooComplex));
    }

    #[test]
    fn depth_needs_no_stack() {
        let code = "-".repeat(30_000) + "1";
        assert_eq!(describe(&code).unwrap().len(), 60_002);
    }
}
