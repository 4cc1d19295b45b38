//! What a run records: counts, traces and near misses.

use rustc_hash::FxHashMap;

use crate::dsl::RuleId;
use crate::matcher::{NearMiss, RuleProfile};

/// What one rule did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RuleCounts {
    /// How often it fired.
    pub fired: u64,
    /// The instructions that it saved.
    pub instructions: i64,
    /// The bytes that it saved, under [`crate::matcher::Settings::measure`].
    pub bytes: i64,
}

/// One rewrite, or one match of a rule that only searches.
#[derive(Clone, Debug)]
pub struct Trace {
    pub rule: RuleId,
    /// Under saturation, the rules that made the e-node which `rule` matched, in order.
    pub derivation: Vec<RuleId>,
    /// The index of the pass.
    pub pass: usize,
    /// The offset in the input of the instruction that was replaced.
    pub origin: u32,
    /// The removed instructions; for a search, the matched ones.
    pub before: Vec<String>,
    /// The written instructions.
    pub after: Vec<String>,
}

/// The record of a run on one function.
#[derive(Clone, Debug, Default)]
pub struct RewriteStatistics {
    pub rewrite_count: usize,
    /// The rules that fired or, if they only search, matched.
    pub counts: FxHashMap<RuleId, RuleCounts>,
    /// The rules that were tried, under [`crate::matcher::Settings::time`].
    pub profiles: FxHashMap<RuleId, RuleProfile>,
    /// The rewrites in order, under [`crate::matcher::Settings::trace`].
    pub traces: Vec<Trace>,
    /// The matches of rules that only search.
    pub matches: Vec<Trace>,
    /// The near misses, under [`crate::matcher::Settings::why_not`].
    pub near_misses: Vec<NearMiss>,
}
