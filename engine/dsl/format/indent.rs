//! The margin of each line.

use super::INDENT_WIDTH;
use super::tokens::{Line, Token};

/// The inside of a bracket, or the file.
#[derive(Default)]
struct Level {
    /// The margin of the closing bracket.
    outer: usize,
    /// The margin of the lines inside.
    inner: usize,
    /// Whether it is `(` or `[`, where every line goes on with the first.
    is_expression: bool,
    /// Whether its first element stands beside the bracket, so that the others may line up under that.
    hangs: bool,
    /// Whether the current statement is an `if`, `for` or `tile`, whose block lines up with its start.
    in_header: bool,
    /// Whether the current statement has had an `=`, so that a comma doesn't end it.
    has_equals: bool,
}

/// Indents by brackets, and at least one step more where a line goes on with the one before.
pub fn indent(lines: &mut [Line]) {
    let (mut levels, mut level) = (Vec::new(), Level::default());
    // The last token of code, and whether it stands alone, so that it is no operator.
    let mut previous: Option<(Token, bool)> = None;
    let mut first_comment = 0;
    // How far the current statement has moved, and so its continuations.
    let mut shift = 0;
    for index in 0..lines.len() {
        let code = lines[index].code().to_vec();
        let (Some(first), Some(last)) = (code.first(), code.last()) else { continue };
        let is_continuation = previous.is_some_and(|(end, alone)| continues(&level, &end, alone, &code));
        let is_branch = level.in_header && (first.is("then") || first.is("else"));
        let least = level.inner
            + if is_continuation && !level.is_expression && !is_branch { INDENT_WIDTH } else { 0 };
        let inside = if is_continuation || level.hangs {
            least.max(first.written_gap.saturating_add_signed(shift))
        } else {
            // The lines of a pattern may be padded to line up, so their margin says nothing.
            let leads = matches!(first.text, "if" | "where" | "when" | "let" | "for" | "=>" | "fn" | "const");
            shift = if leads { least.cast_signed() - first.written_gap.cast_signed() } else { 0 };
            least
        };
        let margin = if first.closes() { level.outer } else { inside };
        for comment in lines[first_comment..index].iter_mut().filter_map(|line| line.tokens.first_mut()) {
            comment.gap = inside;
        }
        (lines[index].tokens[0].gap, lines[index].continues) =
            (margin, is_continuation || level.is_expression);
        if !is_continuation && !first.closes() {
            level.in_header = matches!(first.text, "if" | "else" | "for" | "tile");
            level.has_equals = false;
        }
        for (position, token) in code.iter().enumerate() {
            level.has_equals |= token.is("=");
            if token.opens() {
                let is_expression = !token.is("{");
                let outer = if level.in_header && !is_expression { level.inner.min(margin) } else { margin };
                let hangs = position + 1 < code.len();
                let inside =
                    Level { outer, inner: outer + INDENT_WIDTH, is_expression, hangs, ..Level::default() };
                levels.push(std::mem::replace(&mut level, inside));
            } else if token.closes() {
                level = levels.pop().unwrap_or_default();
            }
        }
        // `in` may also be the last part of a name with dashes.
        let ends_name = matches!(&code[..], [.., dash, word] if dash.is("-") && word.written_gap == 0);
        (previous, first_comment) = (Some((*last, code.len() == 1 || ends_name)), index + 1);
    }
}

/// Whether `code` goes on with the line that ended in `end`.
fn continues(level: &Level, end: &Token, end_is_alone: bool, code: &[Token]) -> bool {
    let is_infix =
        |token: &Token| token.is_operator() || matches!(token.text, "-" | "%" | "then" | "else" | "in");
    let starts_with_infix = match code {
        [first, ..] if first.is("else") => !end.is("}"),
        [first, second, ..] if first.is("-") || first.is("%") => second.written_gap > 0,
        [first, ..] => first.is_operator() || first.is("then") || first.is("in"),
        [] => false,
    };
    // Directly in a rule, `=>` starts lines that stand level with the pattern.
    let ends_arm = end.is("=>") && !end_is_alone && end.depth > 1;
    let is_open =
        is_infix(end) && !end_is_alone || end.is("=") || end.is(":") || end.is(",") && level.has_equals;
    !code[0].closes() && (starts_with_infix || ends_arm || is_open)
}
