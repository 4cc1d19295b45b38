//! Counts that add up over functions and files, in any order.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::final_code::FinalCode;
use super::patterns::Patterns;
use crate::dsl::RuleId;
use crate::pipeline::Report;

/// What one rule did.
#[derive(Clone, Copy, Default, Serialize)]
pub struct RuleCounters {
    /// The number of rewrites, or of matches for a rule that only searches.
    pub fired: u64,
    /// The number of functions in which it fired.
    pub functions: u64,
    /// The instructions that its rewrites erased, less those that they inserted.
    pub instructions_saved: i64,
    /// The same difference in encoded bytes.
    pub bytes_saved: i64,
}

impl RuleCounters {
    pub(super) fn merge(&mut self, other: Self) {
        self.fired += other.fired;
        self.functions += other.functions;
        self.instructions_saved += other.instructions_saved;
        self.bytes_saved += other.bytes_saved;
    }
}

/// What the rules did to a set of files.
#[derive(Default)]
pub struct CorpusCounters {
    pub files: u64,
    pub functions: u64,
    /// The functions that any rule fired in.
    pub rewritten_functions: u64,
    pub rules: FxHashMap<RuleId, RuleCounters>,
    pub final_code: FinalCode,
    pub patterns: Patterns,
    pub failures: Vec<String>,
    /// The number of functions on which no rule ran, by reason.
    pub skipped: BTreeMap<String, u64>,
}

impl CorpusCounters {
    /// Adds the reports of all the hooks of one function.
    pub fn count_function(&mut self, reports: &[Report]) {
        let mut fired = FxHashSet::default();
        for (&rule, count) in reports.iter().flat_map(|report| &report.statistics.counts) {
            self.rules.entry(rule).or_default().merge(RuleCounters {
                fired: count.fired,
                functions: u64::from(fired.insert(rule)),
                instructions_saved: count.instructions,
                bytes_saved: count.bytes,
            });
        }
        self.rewritten_functions += u64::from(!fired.is_empty());
    }

    pub fn count_skipped(&mut self, reason: String, function_count: u64) {
        if function_count > 0 {
            *self.skipped.entry(reason).or_default() += function_count;
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.skipped.into_iter().for_each(|(reason, count)| self.count_skipped(reason, count));
        self.files += other.files;
        self.functions += other.functions;
        self.rewritten_functions += other.rewritten_functions;
        other
            .rules
            .into_iter()
            .for_each(|(rule, counters)| self.rules.entry(rule).or_default().merge(counters));
        self.final_code.merge(other.final_code);
        self.patterns.merge(other.patterns);
        self.failures.extend(other.failures);
    }
}

impl FromIterator<Self> for CorpusCounters {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.into_iter().for_each(|counters| total.merge(counters));
        total
    }
}
