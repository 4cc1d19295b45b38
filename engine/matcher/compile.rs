//! The rule compiler's driver and caches.
//!
//! ```text
//! checked rules -> lower, with partial evaluation -> programs -> a decision tree for each group and opcode
//! ```
//!
//! Everything is compiled on first use, so a run pays only for the opcodes that it meets.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::decision_tree::{CandidateIndex, DecisionTree, DefinitionFilter, SharedLoop, Suffix};
use super::definition_filter::{RequiredDefinitions, find_required_definitions};
use super::group_index::GroupIndex;
use super::ir::{
    Action, CandidateSource, Continuation, InstrShape, LineIndex, LineSearch, Program, Replacement,
    SourceSearch, Start, Tail, Term, TermTable,
};
use super::lower::Lowerer;
use super::memo::Memo;
use super::partial_eval::Environment;
use crate::dsl::{Expr, Rule, RuleId, RuleSet, Test, Via};
use crate::mir::{Form, Function};

/// A rule with many open patterns could need a program for each match. Past this many, none is cached.
const MAX_CACHED_BODIES: usize = 200_000;

/// Checked rules with their compiled code, shared by any number of functions and threads.
pub struct CompiledRules {
    rules: RuleSet,
    disabled: FxHashSet<RuleId>,
    /// By group and [`Start`].
    group_indexes: Box<[[OnceLock<GroupIndex>; 2]]>,
    terms: Mutex<TermTable>,
    specializations: Memo<Environment, Specialization>,
    cached_body_count: AtomicUsize,
}

/// Holds `None` for a rule that cannot match.
type LazyProgram = OnceLock<Option<Box<Program>>>;

/// The code for one [`Environment`].
struct Specialization {
    environment: Environment,
    /// By rule and [`Start`].
    programs: Box<[[LazyProgram; 2]]>,
    functions: Box<[OnceLock<Term>]>,
    action_items: Box<[OnceLock<Vec<Action>>]>,
    /// By group and [`Start`].
    dispatches: Box<[[Memo<InstrShape, Dispatch>; 2]]>,
    /// The pieces of rules that the reference interpreter evaluates, by their address in the rule set.
    exprs: Memo<usize, Term>,
    tests: Memo<usize, Term>,
    sources: Memo<usize, CandidateSource>,
    replacements: Memo<(RuleId, usize), Replacement>,
}

/// The rules of one group that can start at one shape of instruction.
#[derive(Default)]
pub struct Dispatch {
    /// In order of priority, indexed by [`CandidateIndex`].
    pub rules: Vec<RuleId>,
    pub tree: DecisionTree,
    /// The patterns that the rules start from.
    pub anchor_lines: SmallVec<LineIndex, 2>,
    /// Whether some rule lists the opcode, and does not merely allow it.
    pub names_opcode: bool,
    /// Whether some rule is not a tree, so that saturation leaves it out.
    pub has_non_tree_rule: bool,
    /// The most patterns that one of the rules has.
    pub max_line_count: usize,
}

/// A value from a cache, or one that was too many for it.
pub enum MaybeCached<'a, T> {
    Cached(&'a T),
    Temporary(Box<T>),
}

impl<T> std::ops::Deref for MaybeCached<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        match self {
            Self::Cached(value) => value,
            Self::Temporary(value) => value,
        }
    }
}

impl CompiledRules {
    pub fn new(rules: RuleSet, disabled: impl IntoIterator<Item = RuleId>) -> Self {
        let (terms, specializations, cached_body_count) = Default::default();
        Self {
            group_indexes: rules.groups.iter().map(|_| Default::default()).collect(),
            rules,
            disabled: disabled.into_iter().collect(),
            terms,
            specializations,
            cached_body_count,
        }
    }

    pub fn get_rules(&self) -> &RuleSet {
        &self.rules
    }

    /// Whether a rule may fire.
    pub fn is_enabled(&self, rule: RuleId) -> bool {
        !self.disabled.contains(&rule)
    }

    /// Whether a group has no rule that may fire.
    pub fn is_idle(&self, group: usize) -> bool {
        !self.rules.groups[group].rules.iter().any(|&rule| self.is_enabled(rule))
    }

    /// The code for `function`: optimized, or as written for the reference interpreter.
    pub fn specialize(&self, function: &Function, optimizes: bool) -> RuleCode<'_> {
        let is_allocated = Some(function.form() == Form::Allocated);
        let environment = Environment { subtarget: function.subtarget().clone(), is_allocated, optimizes };
        let specialization = self.specializations.get_or_insert_with(&environment, || Specialization {
            environment: environment.clone(),
            programs: (0..self.rules.rules.len()).map(|_| Default::default()).collect(),
            functions: (0..self.rules.functions.len()).map(|_| OnceLock::new()).collect(),
            action_items: (0..self.rules.macros.len()).map(|_| OnceLock::new()).collect(),
            dispatches: self.rules.groups.iter().map(|_| Default::default()).collect(),
            exprs: Memo::default(),
            tests: Memo::default(),
            sources: Memo::default(),
            replacements: Memo::default(),
        });
        RuleCode { compiled: self, specialization }
    }
}

/// The compiled rules as one function sees them.
#[derive(Clone, Copy)]
pub struct RuleCode<'a> {
    compiled: &'a CompiledRules,
    specialization: &'a Specialization,
}

impl<'a> RuleCode<'a> {
    #[inline]
    pub fn get_rules(self) -> &'a RuleSet {
        &self.compiled.rules
    }

    #[inline]
    pub fn is_optimized(self) -> bool {
        self.specialization.environment.optimizes
    }

    #[cold]
    fn lower<T>(self, lower: impl FnOnce(&mut Lowerer) -> T) -> T {
        let mut terms = self.compiled.terms.lock().unwrap_or_else(PoisonError::into_inner);
        lower(&mut Lowerer::new(self.get_rules(), &self.specialization.environment, &mut terms))
    }

    /// `None` if the rule cannot match in this environment.
    #[inline]
    pub fn get_program(self, rule: RuleId, start: Start) -> Option<&'a Program> {
        let program = &self.specialization.programs[rule.0 as usize][start as usize];
        program.get_or_init(|| self.lower(|lowerer| lowerer.lower_rule(rule, start)).map(Box::new)).as_deref()
    }

    #[inline]
    fn get_body<'m, K: Clone + std::hash::Hash + Eq, T>(
        self,
        bodies: &'m Memo<K, T>,
        key: K,
        lower: impl FnOnce(&mut Lowerer) -> T,
    ) -> MaybeCached<'m, T> {
        if let Some(body) = bodies.get(&key) {
            return MaybeCached::Cached(body);
        }
        if self.compiled.cached_body_count.fetch_add(1, Ordering::Relaxed) >= MAX_CACHED_BODIES {
            return MaybeCached::Temporary(Box::new(self.lower(lower)));
        }
        MaybeCached::Cached(bodies.get_or_insert_with(&key, || self.lower(lower)))
    }

    #[inline]
    pub fn get_line_bodies(
        self,
        search: &LineSearch,
        shape: InstrShape,
    ) -> MaybeCached<'_, SmallVec<Program, 1>> {
        self.get_body(&search.bodies, shape, |lowerer| lowerer.lower_line_bodies(search, shape))
    }

    #[inline]
    pub fn get_source_body(self, search: &SourceSearch, index: usize) -> MaybeCached<'_, Option<Program>> {
        self.get_body(&search.bodies, index, |lowerer| lowerer.lower_source_body(search, index))
    }

    #[inline]
    pub fn get_cases<'p>(
        self,
        continuation: &Continuation,
        cases: &'p OnceLock<Vec<Program>>,
    ) -> &'p [Program] {
        cases.get_or_init(|| self.lower(|lowerer| lowerer.lower_cases(continuation)))
    }

    #[inline]
    pub fn get_function(self, index: usize) -> &'a Term {
        self.specialization.functions[index]
            .get_or_init(|| self.lower(|lowerer| lowerer.lower_function(index)))
    }

    pub fn get_action_item(self, index: usize, argument_count: usize) -> &'a [Action] {
        let item = &self.specialization.action_items[index];
        item.get_or_init(|| self.lower(|lowerer| lowerer.lower_action_item(index, argument_count)))
    }

    #[inline]
    pub fn get_dispatch(self, group: usize, start: Start, shape: InstrShape) -> &'a Dispatch {
        let dispatches = &self.specialization.dispatches[group][start as usize];
        dispatches.get_or_insert_with(&shape, || self.build_dispatch(group, start, shape))
    }

    #[cold]
    fn build_dispatch(self, group: usize, start: Start, shape: InstrShape) -> Dispatch {
        let (mut dispatch, mut entries) = (Dispatch::default(), Vec::new());
        let build_index = || GroupIndex::new(self.get_rules(), &self.get_rules().groups[group], start);
        for (id, line) in self.compiled.group_indexes[group][start as usize]
            .get_or_init(build_index)
            .find_rules(shape.opcode)
        {
            let pattern = &self.get_rules().rule(id).lines[line.index()];
            if pattern.opcodes.as_ref().is_some_and(|set| !set.contains(shape.opcode))
                || !self.compiled.is_enabled(id)
            {
                continue;
            }
            dispatch.names_opcode |= pattern.opcodes.is_some();
            let candidate = CandidateIndex(dispatch.rules.len() as u32);
            if !self.is_optimized() {
                // This keeps unrelated instructions out of the near misses.
                if pattern.commutative
                    || pattern.test.as_ref().is_none_or(|test| test.decides(shape.opcode) != Some(false))
                {
                    dispatch.rules.push(id);
                    dispatch.tree.accepted.push(candidate);
                }
                continue;
            }
            let Some(program) = self.get_program(id, start) else { continue };
            let bodies = match &program.tail {
                Tail::Line(search) => Some(self.get_line_bodies(search, shape)),
                _ => None,
            };
            if bodies.as_ref().is_none_or(|bodies| !bodies.is_empty()) {
                dispatch.rules.push(id);
                if !dispatch.anchor_lines.contains(&line) {
                    dispatch.anchor_lines.push(line);
                }
                let bodies = bodies.filter(|_| program.steps.is_empty());
                let definitions = bodies
                    .iter()
                    .flat_map(|bodies| bodies.iter())
                    .map(|body| self.get_required_definitions(body, line, shape));
                entries.push((candidate, program, Vec::from_iter(definitions), bodies));
            }
        }
        for rule in dispatch.rules.iter().map(|&rule| self.get_rules().rule(rule)) {
            dispatch.has_non_tree_rule |= rule.root_plan.is_none();
            dispatch.max_line_count = dispatch.max_line_count.max(rule.lines.len());
        }
        if self.is_optimized() {
            let suffixes = entries.iter().flat_map(|(candidate, program, definitions, bodies)| {
                let programs = bodies.as_ref().map_or(std::slice::from_ref(*program), |bodies| &bodies[..]);
                programs.iter().enumerate().map(|(index, program)| Suffix {
                    required_definitions: definitions.get(index).and_then(Option::as_ref),
                    ..Suffix::new(*candidate, program)
                })
            });
            dispatch.tree = DecisionTree::build(suffixes.collect());
        }
        dispatch
    }

    fn get_required_definitions(
        self,
        body: &Program,
        anchor: LineIndex,
        shape: InstrShape,
    ) -> Option<RequiredDefinitions> {
        // The filter knows only the definitions of virtual registers.
        self.specialization.environment.is_allocated.filter(|is_allocated| !is_allocated)?;
        find_required_definitions(body, anchor, shape.opcode, &|sources, index, visit| {
            self.get_source_body(sources, index).iter().for_each(visit)
        })
    }

    /// The rules of `filter` that can match a definition of that shape.
    #[inline]
    pub fn get_accepted(self, filter: &DefinitionFilter, shape: InstrShape) -> &[CandidateIndex] {
        filter.accepted.get_or_insert_with(&shape, || {
            let can_match = |search: &LineSearch| {
                search.allows(shape.opcode) && !self.get_line_bodies(search, shape).is_empty()
            };
            filter
                .searches
                .iter()
                .filter(|(_, search)| can_match(search))
                .map(|&(candidate, _)| candidate)
                .collect()
        })
    }

    /// The subtree of `shared` for a candidate of that shape.
    #[inline]
    pub fn get_subtree(self, shared: &SharedLoop, shape: InstrShape) -> &DecisionTree {
        shared.subtrees.get_or_insert_with(&shape, || {
            let bodies = shared
                .searches
                .iter()
                .map(|(candidate, search)| (*candidate, self.get_line_bodies(search, shape)));
            let bodies = Vec::from_iter(bodies);
            let suffixes = bodies
                .iter()
                .flat_map(|(candidate, bodies)| bodies.iter().map(|body| Suffix::new(*candidate, body)));
            DecisionTree::build(suffixes.collect())
        })
    }

    /// Lowers a piece of `rule` with each variable in the local of its slot, and one more local for a subject.
    fn lower_as_written<T>(self, rule: &Rule, lower: impl FnOnce(&mut Lowerer) -> T) -> T {
        self.lower(|lowerer| {
            lowerer.open_frame(rule.variables.len() + 1, rule.variables.len() + 1);
            lower(lowerer)
        })
    }

    pub fn get_expr(self, rule: &Rule, expr: &'a Expr) -> &'a Term {
        let lower = || self.lower_as_written(rule, |lowerer| lowerer.lower_expr(expr));
        self.specialization.exprs.get_or_insert_with(&std::ptr::from_ref(expr).addr(), lower)
    }

    /// The condition that the local after the rule's variables passes `test`.
    pub fn get_test(self, rule: &Rule, test: &'a Test) -> &'a Term {
        let lower = |lowerer: &mut Lowerer| {
            let subject = lowerer.lower_expr(&Expr::Variable(rule.variables.len() as u8));
            lowerer.lower_test(subject, test)
        };
        self.specialization
            .tests
            .get_or_insert_with(&std::ptr::from_ref(test).addr(), || self.lower_as_written(rule, lower))
    }

    pub fn get_candidate_source(self, rule: &Rule, via: &'a Via) -> &'a CandidateSource {
        let lower = || self.lower_as_written(rule, |lowerer| lowerer.lower_candidate_source(*via));
        self.specialization.sources.get_or_insert_with(&std::ptr::from_ref(via).addr(), lower)
    }

    pub fn get_replacement(self, rule: RuleId, case: usize) -> &'a Replacement {
        let lower = || {
            self.lower_as_written(self.get_rules().rule(rule), |lowerer| {
                lowerer.lower_replacement(rule, case)
            })
        };
        self.specialization.replacements.get_or_insert_with(&(rule, case), lower)
    }
}
