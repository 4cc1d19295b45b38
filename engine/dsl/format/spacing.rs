//! Blanks between tokens, and blank lines.

use super::tokens::{Line, Token};
use crate::dsl::parse::TokenKind;

/// Keeps one blank line where there were any, none just inside a bracket, and puts one after each block.
pub fn tidy_blank_lines(lines: &mut Vec<Line>) {
    let mut needs_blank = false;
    for line in std::mem::take(lines) {
        let Some(first) = line.tokens.first() else {
            needs_blank = true;
            continue;
        };
        if let Some(previous) = lines.last() {
            let ends_item = matches!(previous.code(), [only] if only.is("}") && only.depth == 0);
            let is_inside = previous.code().last().is_some_and(Token::opens) || first.closes();
            if (needs_blank || ends_item) && !is_inside {
                lines.push(Line::default());
            }
        }
        lines.push(line);
        needs_blank = false;
    }
}

/// Sets the gap before each token of a line but the first.
pub fn space(line: &mut Line) {
    for index in 1..line.tokens.len() {
        line.tokens[index].gap = usize::from(is_spaced(&line.tokens[index - 1], &line.tokens[index]));
    }
}

fn is_spaced(left: &Token, right: &Token) -> bool {
    let stands_apart = |token: &Token| token.is_operator() || token.is("=") || token.is("=>");
    match (left.text, right.text) {
        _ if left.kind == TokenKind::Mir || right.kind == TokenKind::Mir => false,
        _ if right.kind == TokenKind::Comment => true,
        ("(" | "[", _) | (_, ")" | "]" | "," | ";") | ("{", "}") => false,
        ("," | ";" | "{", _) | (_, "{" | "}") => true,
        // Around `-`, `%`, `:` and opening brackets, a space changes the meaning.
        _ => stands_apart(left) || stands_apart(right) || right.written_gap > 0,
    }
}
