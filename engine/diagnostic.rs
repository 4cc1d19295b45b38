//! Input texts, and errors that point into them.

mod lines;
mod render;
mod source;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub use lines::Lines;
pub use source::Source;

/// How bad a [`Diagnostic`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The input cannot be used.
    Error,
    /// The input works, but is probably not what was meant.
    Warning,
}

/// A remark on a stretch of a source.
#[derive(Clone, Debug)]
pub struct Label {
    /// The text that `range` indexes.
    pub source: Arc<Source>,
    /// Byte offsets; may be empty.
    pub range: Range<usize>,
    /// What to say there; may be empty.
    pub text: String,
}

/// An error or a warning. Its labels may lie in several files; the first is its place.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// Error or warning.
    pub severity: Severity,
    /// The headline.
    pub message: String,
    /// The places concerned.
    pub labels: Vec<Label>,
    /// What to do about it.
    pub help: Option<String>,
}

impl Diagnostic {
    /// An error with no place yet.
    pub fn error(message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, message: message.into(), labels: Vec::new(), help: None }
    }

    /// A warning with no place yet.
    pub fn warning(message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message) }
    }

    /// Adds a remark on the bytes `range` of `source`.
    #[must_use]
    pub fn label(mut self, source: &Arc<Source>, range: Range<usize>, text: impl Into<String>) -> Self {
        self.labels.push(Label { source: Arc::clone(source), range, text: text.into() });
        self
    }

    /// Says what to do about it.
    #[must_use]
    pub fn help(mut self, text: impl Into<String>) -> Self {
        self.help = Some(text.into());
        self
    }

    /// Adds "did you mean" as the help, if one of `candidates` is close to `name`.
    #[must_use]
    pub fn suggest(self, name: &str, candidates: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        match did_you_mean(name, candidates) {
            Some(close) => self.help(format!("did you mean `{close}`?")),
            None => self,
        }
    }

    /// Whether this is an error rather than a warning.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// The report without colour.
impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.render(false))
    }
}

impl std::error::Error for Diagnostic {}

/// The candidate that `name` is most likely a misspelling of, if any is close. Case counts least.
pub fn did_you_mean(name: &str, candidates: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    let wanted = name.to_ascii_lowercase();
    let allowed = name.len().div_ceil(3).min(5);
    // Each letter that the name lacks takes an edit, which rules out most opcodes at little cost.
    let mut letters = [0_u8; 128];
    wanted.bytes().for_each(|byte| {
        letters[usize::from(byte % 128)] = letters[usize::from(byte % 128)].saturating_add(1)
    });
    let is_near = |candidate: &str| {
        let mut left = letters;
        let lacking = candidate.bytes().filter(|byte| {
            let count = &mut left[usize::from(byte.to_ascii_lowercase() % 128)];
            std::mem::replace(count, count.saturating_sub(1)) == 0
        });
        lacking.take(allowed + 1).count() + name.len().saturating_sub(candidate.len()) <= allowed
    };
    candidates
        .into_iter()
        .filter(|candidate| {
            let candidate = candidate.as_ref();
            candidate.len().abs_diff(name.len()) <= allowed && candidate != name && is_near(candidate)
        })
        .map(|candidate| (strsim::osa_distance(&wanted, &candidate.as_ref().to_ascii_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed && *distance < name.len())
        .min_by(|(a, first), (b, second)| a.cmp(b).then_with(|| first.as_ref().cmp(second.as_ref())))
        .map(|(_, candidate)| candidate.as_ref().to_owned())
}

/// Formats `count` with the singular or plural of `noun`, as in `1 rule` or `2 rules`.
pub fn format_count(count: usize, noun: &str) -> String {
    let suffix = if noun.ends_with(['s', 'h']) { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { suffix })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggestions_are_close_names_only() {
        let names = ["S_MOV_B32", "S_MOV_B64", "V_MOV_B32_e32"];
        assert_eq!(did_you_mean("s_mvo_b32", names).as_deref(), Some("S_MOV_B32"));
        assert_eq!(did_you_mean("BUFFER_LOAD", names), None);
    }
}
