//! Patterns over opcode names.

use super::syntax::{Expr, Span};

#[derive(Debug)]
pub enum Part {
    /// As little text as lets the rest match.
    Glob,
    /// One of several texts, each with the value that it gives the named variable.
    Choice(Option<Span>, Vec<(String, Option<Expr>)>),
}

#[derive(Debug)]
pub struct Pattern(pub Vec<Part>);

/// What a pattern found in a name.
#[derive(Default)]
pub struct Found<'a> {
    pub captures: Vec<(&'a str, &'a Expr)>,
    /// How many bytes of the name follow the last `*`.
    pub after_glob: Option<usize>,
}

impl Pattern {
    /// Matches the whole of `name`.
    pub fn find(&self, name: &str) -> Option<Found<'_>> {
        find(&self.0, name, &mut Vec::new())
    }
}

/// `failed` holds the places already tried, which keeps many globs from taking exponential time.
fn find<'a>(parts: &'a [Part], name: &str, failed: &mut Vec<(usize, usize)>) -> Option<Found<'a>> {
    let Some((part, rest)) = parts.split_first() else { return name.is_empty().then(Found::default) };
    if failed.contains(&(parts.len(), name.len())) {
        return None;
    }
    let found = match part {
        Part::Glob => (0..=name.len()).find_map(|taken| {
            let mut found = find(rest, &name[taken..], failed)?;
            found.after_glob.get_or_insert(name.len() - taken);
            Some(found)
        }),
        Part::Choice(capture, alternatives) => alternatives.iter().find_map(|(text, value)| {
            let mut found = find(rest, name.strip_prefix(text.as_str())?, failed)?;
            found.captures.extend(capture.as_ref().map(Span::text).zip(value.as_ref()));
            Some(found)
        }),
    };
    failed.push((parts.len(), name.len()));
    found
}
