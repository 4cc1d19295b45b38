//! Columns. Where an author has lined something up in a run of lines, the whole run is lined up.

use super::tokens::{Line, Token};
use crate::dsl::parse::TokenKind;

const ROLES: [&str; 5] = ["keep", "def", "use", "here", "commutative"];
const CLAUSES: [&str; 4] = ["where", "let", "for", "within"];

/// Lines up patterns after their roles, tiles after their colon, and then `=`, `=>` and comments.
pub fn align(lines: &mut [Line]) {
    for index in 0..lines.len() {
        if lines[index].tokens.first().is_some_and(|first| first.depth == 0 && first.is("rule")) {
            let start = index + 1;
            let in_pattern = |line: &&Line| {
                line.tokens.first().is_none_or(|first| first.depth > 0)
                    && !line
                        .tokens
                        .iter()
                        .any(|token| token.is("=>") || token.is("when") || token.is("example"))
            };
            let length = lines[start..].iter().take_while(in_pattern).count();
            align_roles(&mut lines[start..start + length]);
        }
    }
    let columns: [fn(&Line) -> Option<usize>; 4] = [
        |line| Some(find_outermost(line, ":")? + 1).filter(|&next| is_tile(line) && next < line.code().len()),
        |line| find_outermost(line, "="),
        |line| find_outermost(line, "=>"),
        |line| Some(line.code().len()).filter(|&end| end > 0 && end < line.tokens.len()),
    ];
    for column in columns {
        let key = |line: &Line| column(line).filter(|_| !has_mir(line)).map(|_| line.tokens[0].depth);
        for run in lines.chunk_by_mut(|a, b| key(a) == key(b)).filter(|run| key(&run[0]).is_some()) {
            let mut cells: Vec<_> = run.iter_mut().filter_map(|line| Some((column(line)?, line))).collect();
            if cells.iter().any(|(token, line)| line.tokens[*token].written_gap > 1) {
                align_cells(&mut cells);
            }
        }
    }
}

/// The instruction lines of a pattern start level with each other, whatever words stand before them.
fn align_roles(pattern: &mut [Line]) {
    let is_instruction = |line: &&mut Line| {
        let starts = |first: &Token| {
            first.depth == 1 && !first.closes() && !first.is("...") && !CLAUSES.contains(&first.text)
        };
        !line.continues && line.code().first().is_some_and(starts)
    };
    let is_role = |pair: &&[Token]| ROLES.contains(&pair[0].text) && pair[1].gap > 0;
    let roles = |line: &Line| line.code().windows(2).take_while(is_role).count();
    let mut cells: Vec<_> =
        pattern.iter_mut().filter(is_instruction).map(|line| (roles(line), line)).collect();
    let Some(margin) =
        cells.iter().filter(|(roles, _)| *roles > 0).map(|(_, line)| line.tokens[0].written_gap).min()
    else {
        return;
    };
    // The shortest role and its space take four columns.
    let is_padded = |(roles, line): &(usize, &mut Line)| match roles {
        0 => line.tokens[0].written_gap >= margin + 4,
        _ => line.tokens[*roles].written_gap > 1,
    };
    if cells.iter().any(is_padded) {
        align_cells(&mut cells);
    }
}

/// Moves the given token of each line to the column of the furthest.
fn align_cells(cells: &mut [(usize, &mut Line)]) {
    let furthest = cells.iter().map(|(token, line)| line.column(*token)).max().unwrap_or(0);
    for (token, line) in cells {
        line.tokens[*token].gap += furthest - line.column(*token);
    }
}

/// The first such token that is in no bracket of its line and doesn't start the line.
fn find_outermost(line: &Line, text: &str) -> Option<usize> {
    let depth = line.tokens.first()?.depth;
    line.tokens.iter().position(|token| token.is(text) && token.depth == depth).filter(|&index| index > 0)
}

fn is_tile(line: &Line) -> bool {
    let colon_is_spaced = find_outermost(line, ":")
        .and_then(|colon| line.tokens.get(colon + 1))
        .is_some_and(|next| next.written_gap > 0);
    colon_is_spaced && line.tokens[0].text.starts_with(|c: char| c.is_ascii_digit())
}

fn has_mir(line: &Line) -> bool {
    line.tokens.iter().any(|token| token.kind == TokenKind::Mir)
}
