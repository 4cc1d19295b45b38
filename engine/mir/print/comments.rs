//! Carrying the comments of a function body over to its printed replacement.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::mir::{Function, yaml};

/// One line of a function body.
pub(crate) struct CommentedLine<'a> {
    /// The whole line, without its line break.
    pub text: &'a str,
    /// The line without its comments and margins. It is empty for a blank line or a comment line.
    pub code: String,
    /// The comment that runs to the end of the line, with its marker.
    pub end_comment: &'a str,
    /// The `/* */` comments.
    pub inline_comments: Vec<&'a str>,
}

/// Splits `text` at the comments outside quotes. `;` starts a comment, as do `//` and, first on a line, `#`.
pub(crate) fn split_comments(text: &str) -> CommentedLine<'_> {
    let mut line = CommentedLine { text, code: String::new(), end_comment: "", inline_comments: Vec::new() };
    let mut rest = text.trim();
    while let Some(character) = rest.chars().next() {
        if character == ';' || rest.starts_with("//") || character == '#' && line.code.is_empty() {
            line.end_comment = rest;
            break;
        }
        let find_end = |start: usize, closer: &str| {
            rest[start..].find(closer).map_or(rest.len(), |length| start + length + closer.len())
        };
        let token_length = match character {
            '"' | '`' => find_end(1, &rest[..1]),
            '/' if rest.starts_with("/*") => find_end(2, "*/"),
            _ => character.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(token_length);
        if token.starts_with("/*") {
            line.inline_comments.push(token);
            line.code.truncate(line.code.trim_end().len());
        } else {
            line.code.push_str(token);
        }
    }
    line.code.truncate(line.code.trim_end().len());
    line
}

/// Joins `new_lines`, each with the index of the old line that it replaces, and adds every comment of `old_lines`.
///
/// A comment line stays above the next old line that has a replacement. The comments of a removed line do the same.
/// Comments take the margin of the nearest new line, or else `default_margin`.
pub(crate) fn merge_comments(
    old_lines: &[CommentedLine],
    new_lines: &[(&str, Option<usize>)],
    default_margin: &str,
) -> String {
    let mut is_replaced = vec![false; old_lines.len()];
    new_lines.iter().filter_map(|&(_, old_index)| old_index).for_each(|index| is_replaced[index] = true);
    let (mut output, mut is_merged) = (String::new(), vec![false; old_lines.len()]);
    let push_comment_lines = |output: &mut String, end: usize, margin: &str| {
        let start = is_replaced[..end].iter().rposition(|&replaced| replaced).map_or(0, |index| index + 1);
        for line in &old_lines[start..end] {
            match format_comments(line) {
                comments if comments.is_empty() => {}
                // The column of a YAML comment decides whether it ends the body.
                comments if comments.starts_with('#') => output.extend([line.text, "\n"]),
                comments => output.extend([margin, &comments, "\n"]),
            }
        }
    };
    let mut margin = default_margin;
    for &(text, old_index) in new_lines {
        if !text.trim().is_empty() {
            margin = &text[..text.len() - text.trim_start().len()];
        }
        let Some(index) = old_index.filter(|&index| !std::mem::replace(&mut is_merged[index], true)) else {
            output.extend([text, "\n"]);
            continue;
        };
        push_comment_lines(&mut output, index, margin);
        let (old_line, comments) = (&old_lines[index], format_comments(&old_lines[index]));
        if comments.is_empty() {
            output.extend([text, "\n"]);
        } else if old_line.code == split_comments(text).code {
            output.extend([margin, old_line.text.trim(), "\n"]);
        } else {
            output.extend([text, " ", &comments, "\n"]);
        }
    }
    push_comment_lines(&mut output, old_lines.len(), margin);
    output
}

/// All comments of `line` as one that runs to the end of a line.
fn format_comments(line: &CommentedLine) -> String {
    match line.inline_comments.as_slice() {
        [] => line.end_comment.to_owned(),
        comments => format!("; {} {}", comments.join(" "), line.end_comment).trim_end().to_owned(),
    }
}

/// Adds the comments of the function's body in `source` to `printed`, which starts with the line `body: |`.
pub(super) fn restore_body_comments(source: &str, function: &Function, printed: Vec<u8>) -> Vec<u8> {
    let layout = &function.layout;
    let body_start = yaml::next_line(source.as_bytes(), layout.head.end).min(layout.tail.start);
    let (old_key, old_body) = (&source[layout.head.end..body_start], &source[body_start..layout.tail.start]);
    let printed = String::from_utf8_lossy(&printed);
    let (new_key, new_body) = printed.split_once('\n').unwrap_or((&printed, ""));
    let old_lines = Vec::from_iter(old_body.lines().map(split_comments));
    let get_offset = |line: &CommentedLine| line.text.as_ptr().addr() - source.as_ptr().addr();

    // Labels, successors, live-ins and braces have no origin, so they are matched by block and kind.
    let get_kind =
        |code: &str| ["bb.", "successors", "liveins", "}"].into_iter().find(|kind| code.starts_with(kind));
    let (mut structural_lines, mut block_count) = (FxHashMap::<_, VecDeque<_>>::default(), 0);
    for (index, line) in old_lines.iter().enumerate() {
        if let Some(kind) = get_kind(&line.code) {
            block_count += usize::from(kind == "bb.");
            structural_lines.entry((block_count, kind)).or_default().push_back(index);
        }
    }
    let mut origins = function.all_instrs().map(|id| function[id].origin as usize);
    let (mut new_lines, mut block_count) = (Vec::new(), 0);
    for text in new_body.lines() {
        let old_index = match get_kind(text.trim_start()) {
            Some(kind) => {
                block_count += usize::from(kind == "bb.");
                structural_lines.get_mut(&(block_count, kind)).and_then(VecDeque::pop_front)
            }
            None if text.trim().is_empty() => None,
            None => origins.next().and_then(|origin| {
                old_lines.partition_point(|line| get_offset(line) <= origin).checked_sub(1)
            }),
        };
        new_lines.push((if text.trim().is_empty() { "" } else { text }, old_index));
    }
    let key_comment =
        old_key.find('#').map_or(String::new(), |start| format!(" {}", old_key[start..].trim_end()));
    let body = merge_comments(&old_lines, &new_lines, &" ".repeat(layout.indent + 2));
    format!("{new_key}{key_comment}\n{body}").into_bytes()
}
