//! What the matcher needs of its caller: where definitions come from, and where rewrites go.

use smallvec::SmallVec;

use super::value::InstrRef;
use crate::analysis::FunctionAnalyses;
use crate::analysis::known_bits::ValueFacts;
use crate::dsl::RuleId;
use crate::mir::{InstrId, Reg};
use crate::transform::{PlaceholderMap, Rewrite};

/// How a branch of a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Nothing matched.
    Missed,
    /// A case matched and left the function as it is. The other cases of this match are not tried.
    Matched,
    /// The function changed.
    Changed,
    /// The sink has an error, which ends the run.
    Aborted,
}

/// A request to try a group of rules once the current visit ends.
#[derive(Clone, Copy, Debug)]
pub struct FollowUp {
    pub group: usize,
    /// `None` for each instruction that the rewrite writes.
    pub target: Option<InstrId>,
}

/// A rewrite that has passed the legality check.
#[derive(Clone, Debug)]
pub struct RuleRewrite {
    pub rule: RuleId,
    pub rewrite: Rewrite,
    pub follow_ups: SmallVec<FollowUp, 1>,
}

impl RuleRewrite {
    /// A rewrite at `root` that changes nothing yet.
    #[inline]
    pub fn new(rule: RuleId, root: InstrId) -> Self {
        Self { rule, rewrite: Rewrite::new(root), follow_ups: SmallVec::new() }
    }

    /// Whether its only actions are `apply` and `hint`.
    #[inline]
    pub fn has_only_requests(&self) -> bool {
        !self.rewrite.changes_code() && self.follow_ups.len() + self.rewrite.hints.len() > 0
    }
}

/// The code that rules match: a function, or an e-graph over one.
pub trait DefinitionProvider {
    fn get_function(&self) -> &FunctionAnalyses<'_>;

    /// The instructions that a `def` pattern tries for `reg` as `user` reads it.
    fn find_definitions(&self, reg: Reg, user: InstrId) -> SmallVec<InstrRef, 2> {
        self.get_function().find_def(reg, user).into_iter().map(InstrRef::from).collect()
    }

    /// What is known of the value of `reg` beyond the function's own analysis.
    fn get_extra_facts(&self, _reg: Reg) -> Option<ValueFacts> {
        None
    }

    /// Whether the current pass wrote or edited `id`.
    fn is_changed_in_pass(&self, id: InstrId) -> bool;
}

/// Receives what a search finds, to commit or to collect it.
pub trait RewriteSink: DefinitionProvider {
    /// Takes `found`, and returns what it has allocated for its placeholders.
    fn submit(&mut self, found: &mut RuleRewrite) -> (Outcome, PlaceholderMap);

    /// Receives a match of a rule that only searches.
    fn report_match(&mut self, rule: RuleId, instrs: &[InstrId]);

    /// Whether it commits each rewrite, so that one which changes nothing is a failure.
    fn commits(&self) -> bool;

    fn get_commit_count(&self) -> usize;

    /// Whether `id` was removed or edited after that many commits.
    fn is_changed_since(&self, id: InstrId, commit_count: usize) -> bool;

    /// Whether it accepts no more rewrites.
    fn is_at_limit(&self) -> bool;
}
