//! The layout of rule files. Line breaks are the author's; indentation and spacing are ours.

mod align;
mod indent;
mod spacing;
#[cfg(test)]
mod tests;
mod tokens;

use std::sync::Arc;

use super::ast::Item;
use super::parse::{self, TokenKind};
use crate::diagnostic::{Diagnostic, Source};

/// One level of indentation.
const INDENT_WIDTH: usize = 2;

/// A rule file laid out in the standard way, with its comments. The error holds its syntax errors.
pub fn format(source: &Arc<Source>) -> Result<String, Vec<Diagnostic>> {
    let (items, errors) = parse::parse(source);
    if !errors.is_empty() {
        return Err(errors);
    }
    let examples = items.iter().flat_map(|item| match item {
        Item::Rule(rule) => &rule.examples[..],
        _ => &[],
    });
    // The settings are words of their own kind, and the MIR is not ours to lay out.
    let verbatim = examples.flat_map(|example| {
        let settings = example.settings.iter().map(|word| (word.span.range(), TokenKind::Word));
        settings.chain([(example.text.span.range(), TokenKind::Mir)])
    });
    let mut lines = tokens::split_lines(&source.text, verbatim);
    spacing::tidy_blank_lines(&mut lines);
    indent::indent(&mut lines);
    lines.iter_mut().for_each(spacing::space);
    align::align(&mut lines);
    let text: String = lines.iter().map(|line| line.to_text() + "\n").collect();
    // Spaces have meaning in this language, so the result is checked rather than trusted.
    if parse::list_node_kinds(&text) != parse::list_node_kinds(&source.text) {
        let error =
            Diagnostic::error(format!("{} cannot be formatted without changing its meaning", source.name));
        return Err(vec![error.help("look for an operator or a brace with unusual spaces around it")]);
    }
    Ok(text)
}
