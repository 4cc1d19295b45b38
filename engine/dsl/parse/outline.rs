//! Views of a file that exist even if it has syntax errors, for the formatter and the language server.

use std::ops::Range;
use std::sync::Arc;

use pest::Parser;

use super::errors::get_first_word;
use super::{Children, Grammar, Rule, get_span, is_punctuation, parse_file};
use crate::diagnostic::Source;
use crate::dsl::Span;

/// The lexical class of a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A name, variable, register, number or string.
    Word,
    /// An operator or punctuation.
    Symbol,
    /// A comment, without its line break.
    Comment,
    /// A line break.
    Newline,
    /// The inside of an example, with its line breaks. Only a parse can find it, so [`tokenize`] gives none.
    Mir,
}

/// The tokens of `text[range]`, as ranges of `text`. Only spaces and tabs lie between them.
pub fn tokenize(text: &str, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, TokenKind)> {
    let pairs = Grammar::parse(Rule::tokens, &text[range.clone()]).expect("every character is in a token");
    Children::of(Children(pairs).required()).map(move |token| {
        let kind = match token.as_rule() {
            Rule::word_token => TokenKind::Word,
            Rule::comment_token => TokenKind::Comment,
            Rule::newline_token => TokenKind::Newline,
            _ => TokenKind::Symbol,
        };
        (range.start + token.as_span().start()..range.start + token.as_span().end(), kind)
    })
}

/// The start of an item, which may be invalid.
pub struct ItemOutline<'s> {
    /// The offset of its keyword.
    pub start: usize,
    /// Its first word.
    pub keyword: &'s str,
    /// The names that follow the keyword; only a `group` has several.
    pub names: Vec<Span>,
}

/// The items of a file, in order. There are none if it exceeds a limit.
pub fn outline_items(source: &Arc<Source>) -> Vec<ItemOutline<'_>> {
    let items = parse_file(source).into_iter().flat_map(Children::of).map(|item| {
        let (start, keyword) = (item.as_span().start(), get_first_word(item.as_str()));
        let name_count = if item.as_rule() == Rule::group { usize::MAX } else { 1 };
        ItemOutline {
            start,
            keyword,
            names: Children::of(item).take(name_count).map(|name| get_span(&name)).collect(),
        }
    });
    items.collect()
}

/// The kinds of all nodes of a file, in order: what formatting must preserve. `None` if it doesn't parse.
pub fn list_node_kinds(text: &str) -> Option<Vec<impl PartialEq + use<>>> {
    let rules = Grammar::parse(Rule::file, text).ok()?.flatten().map(|node| node.as_rule());
    let kinds = rules.filter(|&rule| !is_punctuation(rule)).map(|rule| match rule {
        Rule::invalid_item => None,
        Rule::tight => Some(Rule::infix),
        _ => Some(rule),
    });
    kinds.collect()
}
