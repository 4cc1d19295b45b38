//! Committed verdicts: a text file with a line for each rule, against which a later run is held.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::Verdict;
use crate::diagnostic::{Diagnostic, Source};

/// A verdict without its details.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum VerdictKind {
    Proved,
    Refuted,
    NotProved,
    NeverFires,
    ChangesNothing,
}

impl VerdictKind {
    /// In the order of the totals.
    pub const ALL: [Self; 5] =
        [Self::Proved, Self::Refuted, Self::NotProved, Self::NeverFires, Self::ChangesNothing];

    /// The words that `rewrite prove` prints.
    pub fn name(self) -> &'static str {
        ["proved", "refuted", "not proved", "never fires", "changes nothing"][self as usize]
    }

    /// A higher rank is a stronger verdict.
    fn get_rank(self) -> u8 {
        match self {
            Self::Refuted => 0,
            Self::NeverFires => 1,
            Self::NotProved => 2,
            Self::Proved | Self::ChangesNothing => 3,
        }
    }
}

impl Verdict {
    /// The verdict without its details.
    pub fn kind(&self) -> VerdictKind {
        match self {
            Self::Proved(_) => VerdictKind::Proved,
            Self::Refuted(_) => VerdictKind::Refuted,
            Self::NotProved(..) => VerdictKind::NotProved,
            Self::NeverFires(_) => VerdictKind::NeverFires,
            Self::ChangesNothing => VerdictKind::ChangesNothing,
        }
    }
}

/// The verdict of each rule, by name. It displays as the text that [`Self::parse`] reads.
#[derive(Clone, Debug, Default)]
pub struct VerdictFile(pub BTreeMap<String, VerdictKind>);

impl VerdictFile {
    /// Reads lines of the form `RULE: VERDICT`. Empty lines and those that start with `#` are skipped.
    pub fn parse(source: &Arc<Source>) -> Result<Self, Diagnostic> {
        let (mut verdicts, mut offset) = (BTreeMap::new(), 0);
        for line in source.text.split_inclusive('\n') {
            let (range, content) = (offset..offset + line.trim_end().len(), line.trim());
            offset += line.len();
            if content.is_empty() || content.starts_with('#') {
                continue;
            }
            let entry = content.rsplit_once(':').and_then(|(rule, verdict)| {
                Some((
                    rule.trim().to_owned(),
                    VerdictKind::ALL.into_iter().find(|kind| kind.name() == verdict.trim())?,
                ))
            });
            let (rule, kind) = entry.ok_or_else(|| {
                let verdicts = VerdictKind::ALL.map(VerdictKind::name).join(", ");
                Diagnostic::error("expected `RULE: VERDICT`")
                    .label(source, range, "")
                    .help(format!("the verdicts are {verdicts}"))
            })?;
            verdicts.insert(rule, kind);
        }
        Ok(Self(verdicts))
    }

    /// A message if `actual` is weaker than the verdict recorded for `rule`. A rule without one must be proved.
    pub fn find_regression(&self, rule: &str, actual: VerdictKind) -> Option<String> {
        let recorded = self.0.get(rule).copied();
        if actual.get_rank() >= recorded.unwrap_or(VerdictKind::Proved).get_rank() {
            return None;
        }
        let expected =
            recorded.map_or("has no recorded verdict".to_owned(), |kind| format!("was `{}`", kind.name()));
        Some(format!("`{rule}` {expected}, and is now `{}`", actual.name()))
    }
}

impl fmt::Display for VerdictFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "# Written by `rewrite prove --verdicts FILE --update-verdicts`.")?;
        self.0.iter().try_for_each(|(rule, kind)| writeln!(formatter, "{rule}: {}", kind.name()))
    }
}
