//! Text to syntax tree.

mod errors;
mod expr;
mod hints;
mod items;
mod outline;

use std::cell::Cell;
use std::sync::Arc;

use pest::Parser;
use pest::iterators::{Pair, Pairs};

pub use self::errors::begins_item;
use self::grammar::{Grammar, Rule};
pub use self::outline::{TokenKind, list_node_kinds, outline_items, tokenize};
use super::ast::{Item, Span, Word};
use crate::diagnostic::{Diagnostic, Source};

mod grammar {
    #[derive(pest_derive::Parser)]
    #[grammar = "engine/dsl/grammar.pest"]
    pub struct Grammar;
}

/// The largest file: about 25,000 rules.
const MAX_BYTES: usize = 4 << 20;
/// The deepest nesting of brackets. Deeper input is refused before the parser recurses into it.
const MAX_NESTING: usize = 48;
/// The most operators in an expression and those around it; each may add a level to its tree.
const MAX_OPERATORS: usize = 256;
/// The most syntax errors reported for one file.
const MAX_ERRORS: usize = 20;

type Node<'s> = Pair<'s, Rule>;

/// The items that parse, and an error for each that doesn't.
pub fn parse(source: &Arc<Source>) -> (Vec<Item<'_>>, Vec<Diagnostic>) {
    let file = match parse_file(source) {
        Ok(file) => file,
        Err(error) => return (Vec::new(), vec![error]),
    };
    let (mut items, mut diagnostics, builder) = (Vec::new(), Vec::new(), Builder::default());
    for node in Children::of(file) {
        if node.as_rule() == Rule::invalid_item {
            let offset = node.as_span().start();
            let error = Grammar::parse(Rule::item, &source.text[offset..]).err();
            diagnostics.extend(error.map(|error| errors::describe_syntax_error(source, offset, &error)));
            continue;
        }
        let item = builder.build_item(node);
        match builder.error.take() {
            Some((span, message)) => {
                diagnostics.push(Diagnostic::error(message).label(source, span.range(), "here"))
            }
            None => items.push(item),
        }
    }
    diagnostics.truncate(MAX_ERRORS);
    (items, diagnostics)
}

/// The parse tree of a file. It fails only past a limit, since the grammar skips invalid items.
fn parse_file(source: &Arc<Source>) -> Result<Node<'_>, Diagnostic> {
    if source.text.len() > MAX_BYTES {
        let message =
            format!("{} is larger than the limit of {} MiB for rules", source.name, MAX_BYTES >> 20);
        return Err(Diagnostic::error(message));
    }
    if let Some(offset) = errors::find_excess_nesting(&source.text) {
        let message = format!("brackets nest more than {MAX_NESTING} deep");
        return Err(Diagnostic::error(message).label(source, offset..offset + 1, "too deep"));
    }
    let pairs = Grammar::parse(Rule::file, &source.text);
    Ok(Children(pairs.map_err(|error| errors::describe_stack_exhaustion(source, &error))?).required())
}

fn get_span(node: &Node) -> Span {
    let span = node.as_span();
    Span { start: span.start() as u32, end: span.end() as u32 }
}

fn to_word(node: Node) -> Word {
    Word { text: node.as_str(), span: get_span(&node) }
}

fn to_words(node: Node) -> Vec<Word> {
    Children::of(node).map(to_word).collect()
}

/// Whether the grammar names the rule only so that an error can ask for it.
fn is_punctuation(rule: Rule) -> bool {
    use Rule::{
        arrow, close_brace, close_bracket, close_paren, colon, equals, keyword_in, line_end, open_brace,
    };
    matches!(
        rule,
        open_brace
            | close_brace
            | close_paren
            | close_bracket
            | colon
            | arrow
            | equals
            | keyword_in
            | line_end
    )
}

/// The remaining children of a node, without punctuation.
#[derive(Clone)]
struct Children<'s>(Pairs<'s, Rule>);

impl<'s> Children<'s> {
    fn of(node: Node<'s>) -> Self {
        Self(node.into_inner())
    }

    fn peek(&self) -> Option<Node<'s>> {
        self.clone().next()
    }

    /// The next child, which the grammar guarantees.
    fn required(&mut self) -> Node<'s> {
        self.next().expect("the grammar requires this child")
    }

    fn optional(&mut self, rule: Rule) -> Option<Node<'s>> {
        if self.peek()?.as_rule() == rule { self.next() } else { None }
    }

    fn repeated(&mut self, rule: Rule) -> impl Iterator<Item = Node<'s>> {
        std::iter::from_fn(move || self.optional(rule))
    }
}

impl<'s> Iterator for Children<'s> {
    type Item = Node<'s>;

    fn next(&mut self) -> Option<Node<'s>> {
        self.0.find(|node| !is_punctuation(node.as_rule()))
    }
}

/// Builds the syntax tree of a file.
#[derive(Default)]
struct Builder {
    /// The number of operators in the expressions that are being built.
    operator_count: Cell<usize>,
    /// The first error in the current item that the flat expression grammar lets through.
    error: Cell<Option<(Span, &'static str)>>,
}

impl Builder {
    fn report_error(&self, span: Span, message: &'static str) {
        self.error.set(self.error.get().or(Some((span, message))));
    }
}
