//! What is at a position in a document.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::declarations::{Declaration, find_declarations, is_name_character};
use crate::diagnostic::Source;
use crate::dsl::{Place, Span, TokenKind, outline_items, tokenize};

pub struct Cursor {
    pub source: Arc<Source>,
    pub offset: usize,
    /// The word around the offset, with the `?` of a variable.
    pub word: Range<usize>,
    item: Range<usize>,
    /// All the files that are loaded with this one.
    files: Vec<Arc<Source>>,
}

impl Cursor {
    pub fn new(offset: usize, source: Arc<Source>, files: Vec<Arc<Source>>) -> Self {
        let text = &source.text;
        let at = offset
            + usize::from(
                text[offset..].starts_with('?')
                    && !text[..offset].ends_with(|c| is_name_character(c) || c == '?'),
            );
        let mut word = find_span_around(text, at, is_name_character);
        word.start -= usize::from(text[..word.start].ends_with('?'));
        let starts = Vec::from_iter(outline_items(&source).iter().map(|item| item.start));
        let (before, after) = starts.split_at(starts.partition_point(|&start| start <= offset));
        let item = before.last().copied().unwrap_or(0)..after.first().copied().unwrap_or(text.len());
        Self { source, offset, word, item, files }
    }

    pub fn word(&self) -> &str {
        &self.source.text[self.word.clone()]
    }

    /// The cursor's line up to its word.
    pub fn before(&self) -> &str {
        self.source.text[..self.word.start].rsplit('\n').next().unwrap_or_default()
    }

    /// The item that the cursor is in, up to the start of the next.
    pub fn item(&self) -> Range<usize> {
        self.item.clone()
    }

    /// Each mention of a variable in the item, in order.
    pub fn variables(&self) -> impl Iterator<Item = Range<usize>> {
        let text = &self.source.text;
        let words = tokenize(text, self.item()).filter(|(_, kind)| *kind == TokenKind::Word);
        words.map(|(range, _)| range).filter(|range| text[range.clone()].starts_with('?'))
    }

    /// Every declaration in reach, in the order in which a name is looked up.
    pub fn declarations(&self) -> Vec<Declaration> {
        let mut all: Vec<_> = self.files.iter().flat_map(find_declarations).collect();
        all.sort_by_key(|candidate| {
            (
                !Arc::ptr_eq(&candidate.place.source, &self.source),
                candidate.place.is_shipped(),
                candidate.keyword == "group",
            )
        });
        all
    }

    /// The declaration of the name at the cursor. The names of rules, groups and passes may have dashes.
    pub fn declaration(&self) -> Option<Declaration> {
        let text = &self.source.text;
        let label = &text[find_span_around(text, self.offset, |c| is_name_character(c) || c == '-')];
        let is_match = |candidate: &Declaration| {
            candidate.name() == if candidate.is_value() { self.word() } else { label }
        };
        let names_rules = self.names_rules();
        let matches = self.declarations().into_iter().filter(is_match);
        matches
            .filter(|candidate| {
                candidate.is_value() != names_rules || candidate.place.span.range().contains(&self.offset)
            })
            .min_by_key(|candidate| candidate.is_value() == names_rules)
    }

    /// Whether a name here is that of a rule, a group or a pass.
    pub fn names_rules(&self) -> bool {
        let (item, line) = (&self.source.text[self.item()], self.before().trim_start());
        let in_list = (item.starts_with("pass ") || item.starts_with("pipeline ")) && !line.ends_with(" by ");
        let word_before = line.trim_end_matches(|c| is_name_character(c) || c == '-').trim_end();
        in_list
            || line.starts_with("rule ") && !line.contains('{')
            || line.starts_with("group ")
            || word_before.ends_with("apply")
    }

    /// Where the variable, name or imported file at the cursor comes from.
    pub fn definition(&self) -> Option<Place> {
        let text = &self.source.text;
        if self.word().starts_with('?') {
            let first = self.variables().find(|name| text[name.clone()] == *self.word())?;
            return Some(Place {
                source: self.source.clone(),
                span: Span { start: first.start as u32, end: first.end as u32 },
            });
        }
        if let Some(quoted) =
            text[find_span_around(text, self.offset, |c| c != '\n')].strip_prefix("import \"")
        {
            let path =
                Path::new(&self.source.name).with_file_name(quoted.split('"').next()?).canonicalize().ok()?;
            let is_match = |file: &&Arc<Source>| {
                Path::new(&file.name).canonicalize().is_ok_and(|file| file.starts_with(&path))
            };
            return Some(Place { source: self.files.iter().find(is_match)?.clone(), span: Span::default() });
        }
        Some(self.declaration()?.place)
    }
}

/// The run of characters around an offset that satisfy `predicate`.
pub fn find_span_around(text: &str, offset: usize, predicate: impl Fn(char) -> bool) -> Range<usize> {
    text[..offset].trim_end_matches(&predicate).len()
        ..text.len() - text[offset..].trim_start_matches(&predicate).len()
}
