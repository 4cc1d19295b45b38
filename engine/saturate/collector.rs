//! The matcher's view of the e-graph: it offers e-nodes to `def` patterns, and collects rewrites without a commit.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::egraph::RegionGraph;
use crate::analysis::FunctionAnalyses;
use crate::analysis::known_bits::ValueFacts;
use crate::dsl::RuleId;
use crate::matcher::{DefinitionProvider, InstrRef, Outcome, RewriteSink, RuleRewrite};
use crate::mir::{InstrId, Reg, VReg};
use crate::target::SubReg;
use crate::transform::PlaceholderMap;

pub struct Collector<'f> {
    pub host: &'f dyn RewriteSink,
    pub function: &'f FunctionAnalyses<'f>,
    pub graph: RegionGraph<'f>,
    /// The candidates that a `def` pattern tries in place of a register's definition.
    pub definitions: FxHashMap<VReg, SmallVec<InstrRef, 2>>,
    pub rewrites: Vec<RuleRewrite>,
}

impl DefinitionProvider for Collector<'_> {
    #[inline]
    fn get_function(&self) -> &FunctionAnalyses<'_> {
        self.function
    }

    fn find_definitions(&self, reg: Reg, user: InstrId) -> SmallVec<InstrRef, 2> {
        match reg.as_vreg().and_then(|vreg| self.definitions.get(&vreg)) {
            Some(definitions) => definitions.clone(),
            None => self.function.find_def(reg, user).into_iter().map(InstrRef::from).collect(),
        }
    }

    fn get_extra_facts(&self, reg: Reg) -> Option<ValueFacts> {
        if let Reg::Virt(vreg, SubReg::NONE) = reg { self.graph.get_facts(vreg) } else { None }
    }

    fn is_changed_in_pass(&self, id: InstrId) -> bool {
        self.host.is_changed_in_pass(id)
    }
}

impl RewriteSink for Collector<'_> {
    fn submit(&mut self, found: &mut RuleRewrite) -> (Outcome, PlaceholderMap) {
        self.rewrites.push(std::mem::replace(found, RuleRewrite::new(found.rule, found.rewrite.root)));
        (Outcome::Matched, PlaceholderMap::default())
    }

    /// An empty rewrite is no tree, which leaves the rule to the traversal that follows.
    fn report_match(&mut self, rule: RuleId, instrs: &[InstrId]) {
        self.rewrites.extend(instrs.first().map(|&id| RuleRewrite::new(rule, id)));
    }

    fn commits(&self) -> bool {
        false
    }

    fn get_commit_count(&self) -> usize {
        0
    }

    fn is_changed_since(&self, _: InstrId, _: usize) -> bool {
        false
    }

    fn is_at_limit(&self) -> bool {
        self.host.is_at_limit()
    }
}
