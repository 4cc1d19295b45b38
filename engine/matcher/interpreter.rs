//! Running compiled rules: the decision tree selects candidates, and their programs search.

use std::cell::Cell;
use std::time::Instant;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::compile::{Dispatch, RuleCode};
use super::decision_tree::{Branch, CandidateIndex, DecisionTree, DefinitionFilter};
use super::evaluator::Evaluator;
use super::host::{DefinitionProvider, Outcome, RewriteSink};
use super::ir::{InstrShape, LineSearch, Local, Program, SourceSearch, Start, Tail};
use super::reference::{NearMiss, Reference};
use super::search::Search;
use super::settings::{RuleProfile, Settings};
use super::state::{FatalError, MatchState};
use super::value::{InstrRef, Value};
use crate::dsl::RuleId;
use crate::mir::{Function, Instr, InstrId, Operand, Reg};
use crate::transform::PendingInstr;

const DISPATCH_CACHE_SIZE: usize = 256;

type DispatchKey = (u32, Start, InstrShape);
type DispatchCacheEntry<'a> = Cell<Option<(DispatchKey, &'a Dispatch)>>;
type Candidates = SmallVec<CandidateIndex, 16>;

/// An error that ends the run, with the rule that caused it.
#[derive(Clone, Copy, Debug)]
pub struct RuleError {
    pub error: FatalError,
    pub rule: RuleId,
    /// The instruction being visited.
    pub anchor: Option<InstrId>,
}

/// Matches rules in one function.
pub struct Interpreter<'a> {
    code: RuleCode<'a>,
    settings: &'a Settings,
    state: MatchState,
    /// Each entry is at the index of its opcode modulo the size.
    dispatch_cache: [DispatchCacheEntry<'a>; DISPATCH_CACHE_SIZE],
    /// The near misses of [`Settings::why_not`].
    pub near_misses: Vec<NearMiss>,
    /// Under [`Settings::time`].
    pub profiles: FxHashMap<RuleId, RuleProfile>,
}

impl<'a> Interpreter<'a> {
    pub fn new(code: RuleCode<'a>, settings: &'a Settings) -> Self {
        let state = MatchState::default();
        Self {
            code,
            settings,
            state,
            dispatch_cache: [const { Cell::new(None) }; _],
            near_misses: Vec::new(),
            profiles: FxHashMap::default(),
        }
    }

    /// The rules of `group` that can start at `instr`.
    #[inline(always)]
    pub fn get_dispatch(&self, group: usize, start: Start, instr: &Instr) -> &'a Dispatch {
        let (shape, entry) =
            (InstrShape::from_instr(instr), &self.dispatch_cache[instr.opcode.index() % DISPATCH_CACHE_SIZE]);
        let key = (group as u32, start, shape);
        match entry.get() {
            Some((cached_key, dispatch)) if cached_key == key => dispatch,
            _ => self.refill_dispatch_cache(entry, key),
        }
    }

    #[inline(never)]
    fn refill_dispatch_cache(
        &self,
        entry: &DispatchCacheEntry<'a>,
        key @ (group, start, shape): DispatchKey,
    ) -> &'a Dispatch {
        let dispatch = self.code.get_dispatch(group as usize, start, shape);
        entry.set(Some((key, dispatch)));
        dispatch
    }

    /// Tries each rule of `dispatch` that `is_selected`, until one changes `anchor`.
    pub fn match_rules(
        &mut self,
        sink: &mut dyn RewriteSink,
        dispatch: &Dispatch,
        start: Start,
        anchor: InstrRef,
        is_selected: impl Fn(RuleId) -> bool,
    ) -> Result<(), RuleError> {
        let (first_commit_count, mut next) = (sink.get_commit_count(), CandidateIndex(0));
        self.state.anchor = anchor;
        self.state.reserve_lines(dispatch.max_line_count);
        // A rewrite nearby may change what the tree saw, so it runs again after each.
        'select: loop {
            let (commit_count, mut selected) = (sink.get_commit_count(), Candidates::new());
            let candidates = if dispatch.tree.branches.is_empty() {
                &dispatch.tree.accepted[..]
            } else {
                self.select_candidates(sink, dispatch, &mut selected);
                &selected[..]
            };
            let first = next;
            for &candidate in candidates.iter().filter(|&&candidate| candidate >= first) {
                let rule = dispatch.rules[candidate.0 as usize];
                if !is_selected(rule)
                    || self.match_rule(sink, rule, start)? == Outcome::Missed
                    || sink.get_commit_count() == commit_count
                {
                    continue;
                }
                if anchor.id.is_some_and(|id| sink.is_changed_since(id, first_commit_count)) {
                    return Ok(());
                }
                next = CandidateIndex(candidate.0 + 1);
                continue 'select;
            }
            return Ok(());
        }
    }

    /// Tries one rule at `anchor`, whatever its opcode.
    pub fn match_single_rule(
        &mut self,
        sink: &mut dyn RewriteSink,
        rule: RuleId,
        anchor: InstrId,
    ) -> Result<(), RuleError> {
        self.state.anchor = anchor.into();
        self.state.reserve_lines(self.code.get_rules().rule(rule).lines.len());
        self.match_rule(sink, rule, Start::First).map(drop)
    }

    #[inline]
    fn begin_search<'s>(&'s mut self, sink: &'s mut dyn RewriteSink, rule: RuleId) -> Search<'s, 'a> {
        self.state.begin_attempt(rule, self.code.get_rules().rule(rule).lines.len());
        Search { code: self.code, state: &mut self.state, sink, tracer: self.settings.symbols.as_deref() }
    }

    #[inline]
    fn match_rule(
        &mut self,
        sink: &mut dyn RewriteSink,
        rule: RuleId,
        start: Start,
    ) -> Result<Outcome, RuleError> {
        let (started, mark) =
            (self.settings.time.then(|| self.begin_timing(rule)).flatten(), self.state.arena.get_mark());
        let outcome = if self.code.is_optimized() {
            let program = self.code.get_program(rule, start);
            program
                .map_or(Outcome::Missed, |program| run_program(&mut self.begin_search(sink, rule), program))
        } else {
            let mut reference = Reference::new(self.settings.why_not == Some(rule));
            let outcome = reference.match_rule(&mut self.begin_search(sink, rule), start);
            self.near_misses.extend(reference.nearest_miss.filter(|_| outcome == Outcome::Missed));
            outcome
        };
        self.state.arena.release(mark);
        if let Some((started, weight)) = started {
            self.profiles.entry(rule).or_default().add_sample(started.elapsed(), weight);
        }
        self.state
            .error
            .take()
            .map_or(Ok(outcome), |error| Err(RuleError { error, rule, anchor: self.state.anchor.id }))
    }

    /// Counts an attempt. If it is to be timed, returns its start and the number of attempts that it stands for.
    fn begin_timing(&mut self, rule: RuleId) -> Option<(Instant, u32)> {
        self.profiles.entry(rule).or_default().count_attempt().map(|weight| (Instant::now(), weight))
    }

    fn select_candidates(
        &mut self,
        sink: &mut dyn RewriteSink,
        dispatch: &Dispatch,
        selected: &mut Candidates,
    ) {
        let mark = self.state.arena.get_mark();
        let mut search = self.begin_search(sink, dispatch.rules[0]);
        dispatch
            .anchor_lines
            .iter()
            .for_each(|line| search.state.matched[line.index()] = Some(search.state.anchor));
        walk_tree(&mut search, &dispatch.tree, selected);
        dispatch.anchor_lines.iter().for_each(|line| self.state.matched[line.index()] = None);
        self.state.arena.release(mark);
        // The tree did the work of many rules on one allowance, so each must now find its own error.
        if self.state.error.take().is_some() {
            *selected = (0..dispatch.rules.len() as u32).map(CandidateIndex).collect();
        } else if !selected.is_sorted_by(|a, b| a < b) {
            selected.sort_unstable();
            selected.dedup();
        }
    }

    /// Stores an instruction that would replace `id`, until [`Self::release_instrs`].
    pub fn retain_instr(&mut self, instr: Instr, id: InstrId) -> InstrRef {
        self.state.arena.add_instr(PendingInstr { based_on: Some(id), ..instr.into() }, Some(id))
    }

    pub fn release_instrs(&mut self) {
        self.state.arena = Default::default();
    }

    #[inline]
    pub fn get_instr<'i>(&'i self, function: &'i Function, instr: InstrRef) -> &'i Instr {
        self.state.arena.resolve(function, instr)
    }

    /// The value of the one-parameter function of the rules at `index` for `instr`.
    pub fn call_function(
        &mut self,
        provider: &dyn DefinitionProvider,
        index: usize,
        instr: InstrRef,
    ) -> Result<Value, RuleError> {
        let mark = self.state.arena.get_mark();
        self.state.begin_attempt(self.state.rule, 0);
        self.state.anchor = instr;
        self.state.stack.set(Local(0), Value::Instr(instr));
        let (function, tracer) = (provider.get_function(), self.settings.symbols.as_deref());
        let value = Evaluator { function, provider, code: self.code, state: &mut self.state, tracer }
            .call_function(index, Local(0));
        self.state.arena.release(mark);
        self.state
            .error
            .take()
            .map_or(Ok(value), |error| Err(RuleError { error, rule: self.state.rule, anchor: instr.id }))
    }
}

fn run_program(search: &mut Search, program: &Program) -> Outcome {
    if !program.steps.is_empty() {
        let mut evaluator = search.get_evaluator();
        if !program.steps.iter().all(|step| evaluator.run_step(step)) {
            return Outcome::Missed;
        }
    }
    match &program.tail {
        Tail::Line(line_search) => {
            search.try_candidates(line_search.line, &line_search.source, &mut |search, instr| {
                match_line(search, line_search, instr)
            })
        }
        Tail::Sources(source_search) => match_sources(search, source_search),
        Tail::ForEach(locals, list, body) => {
            search.try_elements(locals, list, |search| run_program(search, body)).unwrap_or(Outcome::Missed)
        }
        Tail::Cases(continuation, cases) => {
            let mut outcomes =
                search.code.get_cases(continuation, cases).iter().map(|case| run_program(search, case));
            outcomes.find(|&outcome| outcome != Outcome::Missed).unwrap_or(Outcome::Missed)
        }
        Tail::Replace(replacement) => search.replace(replacement).unwrap_or(Outcome::Missed),
        Tail::Report => search.report_match(),
    }
}

fn match_line(search: &mut Search, line_search: &LineSearch, instr: InstrRef) -> Outcome {
    let candidate = search.state.arena.resolve(search.sink.get_function(), instr);
    if !line_search.allows(candidate.opcode) {
        return Outcome::Missed;
    }
    let shape = InstrShape::from_instr(candidate);
    let (bodies, mut result) = (search.code.get_line_bodies(line_search, shape), Outcome::Missed);
    search.state.matched[line_search.line.index()] = Some(instr);
    for body in bodies.iter() {
        match run_program(search, body) {
            Outcome::Missed => {}
            outcome => result = outcome,
        }
        if result == Outcome::Changed {
            break;
        }
    }
    search.state.matched[line_search.line.index()] = None;
    result
}

fn match_sources(search: &mut Search, sources: &SourceSearch) -> Outcome {
    let mut evaluator = search.get_evaluator();
    let (instr, register) = (
        evaluator.get_matched(sources.line),
        sources.register.as_ref().and_then(|term| evaluator.eval(term).reg()),
    );
    let indexes = search.get_source_indexes(instr, sources.first_index, register);
    search.try_each(indexes, |search, index| match &*search.code.get_source_body(sources, index) {
        Some(body) => run_program(search, body),
        None => Outcome::Missed,
    })
}

fn apply_filter(search: &Search, filter: &DefinitionFilter, selected: &mut Candidates) {
    let (function, MatchState { arena, anchor, .. }) = (search.sink.get_function(), &*search.state);
    let Some(Operand::Reg(operand)) = arena.resolve(function, *anchor).operands.get(filter.operand_index)
    else {
        return;
    };
    let (Reg::Virt(..), true, Some(user)) = (operand.reg, function.is_stable(operand.reg), anchor.id) else {
        return selected.extend(filter.searches.iter().map(|&(candidate, _)| candidate));
    };
    for definition in search.sink.find_definitions(operand.reg, user) {
        let shape = InstrShape::from_instr(arena.resolve(function, definition));
        selected.extend(search.code.get_accepted(filter, shape).iter().copied());
    }
}

fn walk_tree(search: &mut Search, tree: &DecisionTree, selected: &mut Candidates) {
    selected.extend(tree.accepted.iter().copied());
    for branch in &tree.branches {
        match branch {
            Branch::Step(step, subtree) => {
                if search.get_evaluator().run_step(step) {
                    walk_tree(search, subtree, selected);
                }
            }
            Branch::Switch(term, intervals) => {
                if let Value::Int(value) = search.get_evaluator().eval(term) {
                    intervals.find(value).for_each(|subtree| walk_tree(search, subtree, selected));
                }
            }
            Branch::IfInteger(term, subtree) => {
                if let Value::Int(_) = search.get_evaluator().eval(term) {
                    walk_tree(search, subtree, selected);
                }
            }
            Branch::Definitions(filter) => apply_filter(search, filter, selected),
            Branch::Loop(shared) => {
                let outer = search.state.matched[shared.line.index()];
                search.try_candidates(shared.line, &shared.source, &mut |search, instr| {
                    let shape =
                        InstrShape::from_instr(search.state.arena.resolve(search.sink.get_function(), instr));
                    search.state.matched[shared.line.index()] = Some(instr);
                    walk_tree(search, search.code.get_subtree(shared, shape), selected);
                    // A register may have any number of users, and each may select the same rules.
                    if selected.len() > 4 * shared.searches.len().max(64) {
                        selected.sort_unstable();
                        selected.dedup();
                    }
                    Outcome::Missed
                });
                search.state.matched[shared.line.index()] = outer;
            }
        }
    }
}
