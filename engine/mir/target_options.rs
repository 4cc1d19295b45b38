//! Choosing the cpu.

use std::ops::Range;

use super::yaml;
use crate::target::{Subtarget, TargetError, get_triple_cpu, split_target_id};

/// Starts the comment in which printed MIR records its target.
const TARGET_COMMENT: &str = "# rewrite-target:";

/// What the command line says of the target. An IR function's own attributes come first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TargetOptions {
    /// llc's `-mtriple`, or `-march`.
    pub triple: Option<String>,
    /// llc's `-mcpu`.
    pub cpu: Option<String>,
    /// llc's `-mattr`.
    pub features: Option<String>,
}

impl TargetOptions {
    /// Options that name only a cpu.
    pub fn for_cpu(cpu: &str) -> Self {
        Self { cpu: Some(cpu.to_owned()), ..Self::default() }
    }

    /// Whether nothing is named.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Checks that the options name a real target, and moves the settings of a target id to the features.
    pub fn normalize(mut self) -> Result<Self, TargetError> {
        let [triple, cpu, features] =
            [&self.triple, &self.cpu, &self.features].map(|flag| flag.as_deref().unwrap_or_default());
        Subtarget::new(triple, cpu, features)?;
        let (cpu, mut feature_list) = split_target_id(cpu)?;
        if !feature_list.is_empty() {
            feature_list.extend(self.features.clone());
            (self.cpu, self.features) = (Some(cpu.to_owned()), Some(feature_list.join(",")));
        }
        Ok(self)
    }

    /// These options, completed from the target comment of `text`. If both are empty, its RUN line counts.
    pub(super) fn complete_from(&self, text: &str) -> Self {
        let Some(comment) = find_target_comment(text) else {
            return if self.is_empty() { Self::from_run_line(text) } else { self.clone() };
        };
        let mut recorded = Self::default();
        recorded.take_flags(&text[comment]);
        // The recorded features belong to the recorded cpu.
        let triple_cpu = self.triple.as_deref().and_then(|triple| get_triple_cpu(triple).ok().flatten());
        if self.cpu.clone().or(triple_cpu).is_some_and(|cpu| recorded.cpu != Some(cpu)) {
            (recorded.cpu, recorded.features) = (None, None);
        }
        let features = match (recorded.features, &self.features) {
            (Some(recorded), Some(given)) if !recorded.ends_with(given) => {
                Some(format!("{recorded},{given}"))
            }
            (recorded, given) => recorded.or_else(|| given.clone()),
        };
        Self {
            triple: self.triple.clone().or(recorded.triple),
            cpu: self.cpu.clone().or(recorded.cpu),
            features,
        }
    }

    /// Whether each option that is set here has the same value in `other`.
    pub(super) fn is_implied_by(&self, other: &Self) -> bool {
        let pairs =
            [(&self.triple, &other.triple), (&self.cpu, &other.cpu), (&self.features, &other.features)];
        pairs.iter().all(|(value, other_value)| value.is_none() || value == other_value)
    }

    /// The comment line from which [`Self::complete_from`] restores these options.
    pub(super) fn format_comment(&self) -> String {
        // Beside a cpu, the default triple says nothing.
        let triple = self.triple.clone().filter(|triple| triple != "amdgcn" || self.cpu.is_none());
        let flags = [("mtriple", &triple), ("mcpu", &self.cpu), ("mattr", &self.features)];
        let flags = flags.into_iter().filter_map(|(flag, value)| {
            Some(format!(" -{flag}={}", value.as_ref()?.replace(char::is_whitespace, "")))
        });
        format!("{TARGET_COMMENT}{}\n", flags.collect::<String>())
    }

    /// The target of the first `# RUN:` line that names one. `\` continues a line.
    fn from_run_line(text: &str) -> Self {
        let bytes = text.as_bytes();
        let mut options = Self::default();
        for found in memchr::memmem::find_iter(bytes, "RUN:") {
            let before = text[..found].trim_end_matches([' ', '\t']);
            let margin = before.trim_end_matches('#');
            let in_comment = margin.len() < before.len() && (margin.is_empty() || margin.ends_with('\n'));
            if !in_comment {
                continue;
            }
            let line = text[found..yaml::line_end(bytes, found)].trim_end();
            options.take_flags(line.split('|').next().unwrap_or(line));
            if !options.is_empty() && (line.contains('|') || !line.ends_with('\\')) {
                break;
            }
        }
        options
    }

    fn take_flags(&mut self, command: &str) {
        let mut words = command.split_whitespace();
        while let Some(word) = words.next() {
            let (flag, value) =
                word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
            let Some(flag) = flag.strip_prefix('-') else { continue };
            let slot = match flag.trim_start_matches('-') {
                "mtriple" => &mut self.triple,
                "march" if self.triple.is_none() => &mut self.triple,
                "mcpu" => &mut self.cpu,
                "mattr" => &mut self.features,
                _ => continue,
            };
            let value = value.or_else(|| words.next()).unwrap_or_default().trim_matches(['"', '\'']);
            *slot = Some(match slot.take() {
                Some(earlier) if flag.ends_with("mattr") => format!("{earlier},{value}"),
                _ => value.to_owned(),
            });
        }
    }
}

/// The line of the target comment, which stands among the comments at the start of `text`.
pub(super) fn find_target_comment(text: &str) -> Option<Range<usize>> {
    let header = &text.as_bytes()[..yaml::skip_empty_lines(text.as_bytes(), 0)];
    let start = memchr::memmem::find_iter(header, TARGET_COMMENT)
        .find(|&start| start == 0 || header[start - 1] == b'\n')?;
    Some(start..yaml::next_line(header, start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_run_line_with_a_target_counts() {
        let text = "# RUN: rm %t\n# RUN: llc -mcpu gfx1100 -mattr=+a \\\n# RUN: --mattr=-b | x -mcpu=no\n\
                    # RUN: llc -mcpu=gfx900\n";
        let options = TargetOptions::from_run_line(text);
        assert_eq!((options.cpu.as_deref(), options.features.as_deref()), (Some("gfx1100"), Some("+a,-b")));
    }
}
