//! A rule file as lines of tokens.

use std::ops::Range;

use super::INDENT_WIDTH;
use crate::dsl::parse::{TokenKind, tokenize};

const OPERATORS: [&str; 17] =
    ["==", "!=", "<=", ">=", "<<", ">>", "&&", "||", "??", "<", ">", "&", "|", "^", "+", "*", "/"];

#[derive(Clone, Copy, Debug)]
pub struct Token<'s> {
    pub kind: TokenKind,
    pub text: &'s str,
    /// The blanks that the author put before it.
    pub written_gap: usize,
    /// The blanks that it gets; for the first of a line, the indentation.
    pub gap: usize,
    /// The number of brackets around it.
    pub depth: usize,
}

#[derive(Debug, Default)]
pub struct Line<'s> {
    pub tokens: Vec<Token<'s>>,
    /// Whether it goes on with the clause or action of the line before.
    pub continues: bool,
}

impl Token<'_> {
    pub fn is(&self, text: &str) -> bool {
        self.text == text && self.kind != TokenKind::Mir
    }

    pub fn opens(&self) -> bool {
        self.kind == TokenKind::Symbol && matches!(self.text, "(" | "[" | "{")
    }

    pub fn closes(&self) -> bool {
        self.kind == TokenKind::Symbol && matches!(self.text, ")" | "]" | "}")
    }

    /// Whether it is an infix operator that means the same with any spaces around it.
    pub fn is_operator(&self) -> bool {
        self.kind == TokenKind::Symbol && OPERATORS.contains(&self.text)
    }
}

impl<'s> Line<'s> {
    /// The tokens without a comment at the end.
    pub fn code(&self) -> &[Token<'s>] {
        let has_comment = self.tokens.last().is_some_and(|last| last.kind == TokenKind::Comment);
        &self.tokens[..self.tokens.len() - usize::from(has_comment)]
    }

    /// The column at which a token starts.
    pub fn column(&self, token: usize) -> usize {
        let before = self.tokens[..token].iter().map(|token| token.gap + token.text.chars().count());
        before.sum::<usize>() + self.tokens[token].gap
    }

    pub fn to_text(&self) -> String {
        let (mut text, indent) = (String::new(), self.tokens.first().map_or(0, |first| first.gap));
        for token in &self.tokens {
            match token.kind {
                TokenKind::Mir => text += &indent_example(token.text, indent),
                _ => text.extend(std::iter::repeat_n(' ', token.gap).chain(token.text.chars())),
            }
        }
        text
    }
}

/// An example's lines, moved sideways as a whole, since YAML fields nest by their margins.
fn indent_example(mir: &str, indent: usize) -> String {
    let mir = mir.replace('\t', &" ".repeat(INDENT_WIDTH));
    let margin = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let mut lines: Vec<_> = mir.split('\n').map(str::trim_end).collect();
    let beside_brace = lines.remove(0).trim_start();
    let least = lines.iter().filter(|line| !line.is_empty()).map(|line| margin(line)).min().unwrap_or(0);
    let lines = std::iter::once(beside_brace).chain(lines.iter().map(|line| line.get(least..).unwrap_or("")));
    let mut lines: Vec<_> = lines.skip_while(|line| line.is_empty()).collect();
    lines.dedup_by(|a, b| a.is_empty() && b.is_empty());
    lines.pop_if(|last| last.is_empty());
    let shifted =
        |line: &&str| format!("\n{:1$}{line}", "", if line.is_empty() { 0 } else { indent + INDENT_WIDTH });
    format!("{}\n{:indent$}", String::from_iter(lines.iter().map(shifted)), "")
}

/// Splits `text` into lines of tokens. Each `verbatim` range, in order, is one token of its kind.
pub fn split_lines(text: &str, verbatim: impl Iterator<Item = (Range<usize>, TokenKind)>) -> Vec<Line<'_>> {
    let (mut ranges, mut offset) = (Vec::new(), 0);
    for (range, kind) in verbatim {
        ranges.extend(tokenize(text, offset..range.start));
        offset = range.end;
        ranges.push((range, kind));
    }
    ranges.extend(tokenize(text, offset..text.len()));

    let (mut lines, mut line) = (Vec::new(), Line::default());
    let (mut previous_end, mut depth) = (0, 0_usize);
    for (range, kind) in ranges {
        let written_gap = range.start - std::mem::replace(&mut previous_end, range.end);
        if kind == TokenKind::Newline {
            lines.push(std::mem::take(&mut line));
            continue;
        }
        let text = if kind == TokenKind::Mir { &text[range] } else { text[range].trim_end() };
        let mut token = Token { kind, text, written_gap, gap: 0, depth };
        depth = (depth + usize::from(token.opens())).saturating_sub(usize::from(token.closes()));
        token.depth = token.depth.min(depth);
        line.tokens.push(token);
    }
    lines.push(line);
    lines
}
