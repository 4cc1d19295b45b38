//! Building the e-graph: finding every candidate of every value.
//!
//! Definitions come before their users, so one traversal that exhausts each value in turn reaches the fixed point,
//! and the budget is a count that does not depend on the machine.
//!
//! Rules match through merges. When a value turns out equal to an earlier one, its leader, each user gets a candidate
//! that reads the leader. Patterns then see one register for the e-class, and the leader's e-nodes behind it.

use egg::Id;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::candidate::{Candidate, SsaValue, get_copied_register, get_only_result};
use super::collector::Collector;
use super::egraph::RegionGraph;
use super::refinement::is_underspecified;
use super::tree_rewrite::{TreeRewrite, make_copy};
use crate::analysis::FunctionAnalyses;
use crate::analysis::access::{self, EXEC};
use crate::dsl::RuleId;
use crate::matcher::ir::Start;
use crate::matcher::{InstrRef, Interpreter, RewriteSink, RuleError, RuleRewrite, Settings, can_start_match};
use crate::mir::{Instr, InstrId, Operand, Reg, RegFlags, RegOperand, VReg};
use crate::target::Opcode;
use crate::transform::{ClassUpdates, Encoder, Placeholders};

const MAX_CANDIDATES: usize = 128;
/// Once this many values have run out of budget the rules diverge, and the others get [`MAX_REDUCED_CANDIDATES`].
const MAX_TRUNCATED_VALUES: usize = 64;
const MAX_REDUCED_CANDIDATES: usize = 4;
/// The most candidates that a `def` pattern tries.
const MAX_OFFERED_CANDIDATES: usize = 16;
/// A function's budget is this many matches for each instruction, and [`INITIAL_MATCH_BUDGET`] more.
const MATCH_BUDGET_PER_INSTR: usize = 32;
const INITIAL_MATCH_BUDGET: usize = 4096;
/// An instruction that equals a new e-node is sought among the users of a source, if that has no more than this many.
const MAX_SEARCHED_USERS: usize = 32;
/// The serial number of the first placeholder that outlives its match. A match numbers its own from 0.
const FIRST_RETAINED_SERIAL: u32 = 1 << 20;

pub struct Candidates {
    /// Definitions come before their users, and a temporary just before the first value that needs it.
    pub values: Vec<SsaValue>,
    /// The source of the new registers in the candidates.
    pub placeholders: Placeholders,
    pub first_truncated: Option<InstrId>,
    pub unsaturated_rules: Vec<RuleId>,
}

struct EGraphBuilder<'b, 'a> {
    interpreter: &'b mut Interpreter<'a>,
    function: &'b FunctionAnalyses<'b>,
    collector: Collector<'b>,
    group: usize,
    output: Candidates,
    /// The first instruction of the region.
    region_start: Option<InstrId>,
    /// The instructions that are in an e-graph. Those that no rule has a bearing on never are.
    added_instrs: FxHashSet<InstrId>,
    /// For a register that equals an earlier one: that register, and the rule that showed it.
    leaders: FxHashMap<VReg, (VReg, RuleId)>,
    /// The last rule that gave a register a candidate.
    last_rules: FxHashMap<VReg, RuleId>,
    match_budget: usize,
    truncated_count: usize,
}

/// Finds the candidates that the tree rules of `group` give.
pub fn find_candidates(
    interpreter: &mut Interpreter,
    host: &dyn RewriteSink,
    group: usize,
    settings: &Settings,
) -> Result<Candidates, RuleError> {
    let function = host.get_function();
    let graph = RegionGraph::new(
        function,
        settings.symbols.is_none() && function.known_bits().is_applicable(function),
    );
    let (values, placeholders) =
        (Vec::with_capacity(function.instr_capacity()), Placeholders::starting_at(FIRST_RETAINED_SERIAL));
    let mut builder = EGraphBuilder {
        interpreter,
        function,
        collector: Collector {
            host,
            function,
            graph,
            definitions: FxHashMap::default(),
            rewrites: Vec::new(),
        },
        group,
        output: Candidates { values, placeholders, first_truncated: None, unsaturated_rules: Vec::new() },
        region_start: None,
        added_instrs: FxHashSet::default(),
        leaders: FxHashMap::default(),
        last_rules: FxHashMap::default(),
        match_budget: INITIAL_MATCH_BUDGET,
        truncated_count: 0,
    };
    for block in function.cfg().reverse_postorder() {
        builder.region_start = None;
        for id in function.instrs_from(function.first(block)) {
            if builder.region_start.is_none() {
                builder.region_start = Some(id);
                builder.collector.graph.begin_region();
            }
            builder.explore(id)?;
            builder.region_start.take_if(|_| access::may_write(&function[id], EXEC));
        }
    }
    let unreachable = function
        .blocks()
        .filter(|&block| block.index() > 0 && function.dominators().immediate_dominator(block).is_none());
    let unreachable_instrs = unreachable.flat_map(|block| function.instrs_from(function.first(block)));
    builder
        .output
        .values
        .extend(unreachable_instrs.map(|id| make_value(function, id, can_start_match(function, id))));
    Ok(builder.output)
}

#[inline]
fn make_value(function: &FunctionAnalyses, id: InstrId, is_matchable: bool) -> SsaValue {
    let is_removable =
        |result: &RegOperand| matches!(result.reg, Reg::Virt(..)) || result.flags.contains(RegFlags::DEAD);
    let is_read = |result: &RegOperand| result.reg.as_vreg().is_some_and(|vreg| function.use_count(vreg) > 0);
    let instr = &function[id];
    let is_pinned = !(is_matchable
        && instr.opcode != Opcode::PHI
        && access::is_pure(function, instr)
        && access::writes(instr).all(is_removable)
        && access::writes(instr).any(is_read));
    SsaValue {
        id,
        is_temporary: false,
        is_pinned,
        candidates: SmallVec::from([Candidate::new(id.into(), None, false)]),
    }
}

/// Substitutes `new` for `old` in every operand of `instr`.
fn substitute_register(instr: &mut Instr, old: VReg, new: VReg) {
    for operand in instr.operands.iter_mut().filter_map(Operand::as_reg_mut) {
        if let Reg::Virt(vreg, _) = &mut operand.reg
            && *vreg == old
        {
            *vreg = new;
            operand.flags -= RegFlags::KILLED;
        }
    }
}

impl EGraphBuilder<'_, '_> {
    fn explore(&mut self, id: InstrId) -> Result<(), RuleError> {
        let is_matchable = can_start_match(self.function, id);
        let (mut value, mut class) = (make_value(self.function, id, is_matchable), None);
        self.match_budget += MATCH_BUDGET_PER_INSTR;
        if is_matchable {
            let instr = &self.function[id];
            if self.add_canonical_candidate(&mut value, 0) || self.collector.graph.may_contain(instr) {
                class = Some(self.add_definition(id));
            }
            self.match_candidates(&mut value, &mut class)?;
        }
        if let Some(class) = class {
            self.offer_candidates(&value.candidates);
            self.collector.graph.restore_congruence();
            self.record_leader(&mut value, class);
        }
        self.output.values.push(value);
        Ok(())
    }

    /// Runs the rules on each candidate of `value`, the new ones too. `class` is set once it is in the e-graph.
    fn match_candidates(&mut self, value: &mut SsaValue, class: &mut Option<Id>) -> Result<(), RuleError> {
        let max_count =
            if self.truncated_count < MAX_TRUNCATED_VALUES { MAX_CANDIDATES } else { MAX_REDUCED_CANDIDATES };
        let mut parent = 0;
        while let Some(&Candidate { instr, .. }) = value.candidates.get(parent) {
            let dispatch = self.interpreter.get_dispatch(
                self.group,
                Start::Root,
                self.interpreter.get_instr(self.function, instr),
            );
            if !dispatch.rules.is_empty() {
                self.interpreter.match_rules(&mut self.collector, dispatch, Start::Root, instr, |_| true)?;
            }
            let mut rewrites = std::mem::take(&mut self.collector.rewrites);
            for found in rewrites.drain(..) {
                let class = *class.get_or_insert_with(|| self.add_definition(value.id));
                if value.candidates.len() >= max_count || self.match_budget == 0 {
                    self.output.first_truncated.get_or_insert(value.id);
                    self.truncated_count += 1;
                    return Ok(());
                }
                self.match_budget -= 1;
                if let Some(candidate) = self.add_rewrite(found, class, parent) {
                    value.candidates.push(candidate);
                    self.add_canonical_candidate(value, value.candidates.len() - 1);
                }
            }
            (self.collector.rewrites, parent) = (rewrites, parent + 1);
        }
        Ok(())
    }

    /// If the candidate at `parent` reads registers that have a leader, adds one that reads the leaders.
    fn add_canonical_candidate(&mut self, value: &mut SsaValue, parent: usize) -> bool {
        let instr = self.interpreter.get_instr(self.function, value.candidates[parent].instr);
        if self.leaders.is_empty() || value.candidates[parent].is_alias || instr.opcode == Opcode::PHI {
            return false;
        }
        let mut canonical = None;
        for vreg in access::reads(instr).filter_map(|source| source.reg.as_vreg()) {
            if let Some(&(leader, rule)) = self.leaders.get(&vreg) {
                substitute_register(
                    &mut canonical.get_or_insert_with(|| (instr.clone(), rule)).0,
                    vreg,
                    leader,
                );
                // A leader from another region is not yet known to be equal in this one.
                let classes = [leader, vreg].map(|vreg| self.collector.graph.add_register(vreg));
                self.collector.graph.union(classes[0], classes[1]);
            }
        }
        let (encoder, mut classes) =
            (Encoder { function: self.function, symbols: None }, ClassUpdates::new());
        let Some((canonical, rule)) = canonical.filter(|(canonical, _)| {
            encoder.check_instr(canonical, Some(instr), &mut classes, std::iter::empty()).is_ok()
                && classes.is_empty()
        }) else {
            return false;
        };
        self.add_equal_instrs(&canonical, value.id);
        value.candidates.push(Candidate::new(
            self.interpreter.retain_instr(canonical, value.id),
            Some((rule, parent)),
            false,
        ));
        true
    }

    fn add_definition(&mut self, id: InstrId) -> Id {
        self.added_instrs.insert(id);
        self.collector.graph.add_definition(&self.function[id], id)
    }

    /// Adds the instructions of the region before `id` that may equal `instr`, so that hash-consing finds them.
    fn add_equal_instrs(&mut self, instr: &Instr, id: InstrId) {
        let function = self.function;
        let sources = access::reads(instr).filter_map(|source| source.reg.as_vreg());
        let source = sources
            .min_by_key(|&vreg| function.use_count(vreg))
            .filter(|&vreg| function.use_count(vreg) <= MAX_SEARCHED_USERS);
        for user in source.into_iter().flat_map(|vreg| function.users(vreg)) {
            let is_in_region = function.precedes_in_block(user, id)
                && self.region_start.is_some_and(|start| !function.precedes(user, start));
            if function[user].opcode == instr.opcode
                && is_in_region
                && !self.added_instrs.contains(&user)
                && can_start_match(function, user)
                && self.collector.graph.is_shareable(&function[user])
            {
                self.add_definition(user);
            }
        }
    }

    /// Offers a value's first candidates to the `def` patterns of its users. Of the copies from one register class,
    /// only the last is offered: it reaches furthest back, and so a chain of copies takes linear time.
    fn offer_candidates(&mut self, candidates: &[Candidate]) {
        let get_instr = |instr| self.interpreter.get_instr(self.function, instr);
        let get_copied_class = |candidate: &Candidate| {
            let instr = get_instr(candidate.instr);
            let Reg::Virt(vreg, sub) =
                access::reads(instr).next().filter(|_| instr.opcode == Opcode::COPY)?.reg
            else {
                return None;
            };
            Some((self.function.vreg(vreg).class, sub))
        };
        let is_superseded = |index: usize| {
            get_copied_class(&candidates[index]).is_some_and(|class| {
                candidates[index + 1..].iter().any(|later| get_copied_class(later) == Some(class))
            })
        };
        for index in (0..candidates.len()).filter(|&index| !is_superseded(index)).take(MAX_OFFERED_CANDIDATES)
        {
            let instr: InstrRef = candidates[index].instr;
            for vreg in access::writes(get_instr(instr)).filter_map(|result| result.reg.as_vreg()) {
                self.collector.definitions.entry(vreg).or_default().push(instr);
            }
        }
    }

    /// Whether any user of `vreg` can read `other` instead.
    fn can_substitute(&self, vreg: VReg, other: VReg) -> bool {
        let (old, new) = (self.function.vreg(vreg), self.function.vreg(other));
        old.class.zip(new.class).is_some_and(|(old, new)| new.is_subclass_of(old))
    }

    /// If `value` has turned out equal to an earlier one, lets it be a copy of that.
    fn record_leader(&mut self, value: &mut SsaValue, class: Id) {
        let original = &self.function[value.id];
        let Some(vreg) = get_only_result(original).filter(|&vreg| self.function.use_count(vreg) > 0) else {
            return;
        };
        let own_rule =
            value.candidates.last().and_then(|candidate| candidate.derivation).map(|(rule, _)| rule);
        self.last_rules.extend(own_rule.map(|rule| (vreg, rule)));
        let leader = self
            .collector
            .graph
            .get_data(class)
            .leader
            .filter(|&leader| leader != vreg && self.can_substitute(vreg, leader));
        let Some((leader, rule)) =
            leader.and_then(|leader| Some((leader, own_rule.or(self.last_rules.get(&leader).copied())?)))
        else {
            return;
        };
        let is_copy_of_leader = |candidate: &Candidate| {
            candidate.is_alias
                && get_copied_register(self.interpreter.get_instr(self.function, candidate.instr))
                    == Some(leader)
        };
        if !value.candidates.iter().any(is_copy_of_leader) {
            // A leader from before the region may be a scalar that a loop has since changed for some lanes.
            if value.is_pinned || !self.is_available(leader, original, value.id) {
                return;
            }
            let alias = self.interpreter.retain_instr(make_copy(original, vreg, leader.into()), value.id);
            value.candidates.push(Candidate::new(alias, Some((rule, 0)), true));
        }
        self.leaders.insert(vreg, (leader, rule));
    }

    /// Whether `vreg` can stand in for the equal `instr` at `id`: the region defines it before `id`, something already
    /// reads it, and it allows no result that `instr` does not.
    fn is_available(&self, vreg: VReg, instr: &Instr, id: InstrId) -> bool {
        let function = self.function;
        let definition =
            function.unique_def(vreg).filter(|&definition| function.precedes_in_block(definition, id));
        function.use_count(vreg) > 0
            && !is_underspecified(function, vreg, instr.flags)
            && definition
                .zip(self.region_start)
                .is_some_and(|(definition, start)| !function.precedes(definition, start))
    }

    /// Adds the e-nodes of `found` to `class`. Returns the candidate for its root, if that is new.
    fn add_rewrite(&mut self, found: RuleRewrite, class: Id, parent: usize) -> Option<Candidate> {
        let (rule, id) = (found.rule, found.rewrite.root);
        let Some(TreeRewrite { temporaries: mut instrs, root, is_alias }) =
            TreeRewrite::from_rewrite(self.function, found)
        else {
            if !self.output.unsaturated_rules.contains(&rule) {
                self.output.unsaturated_rules.push(rule);
            }
            return None;
        };
        instrs.push(root);
        self.retain_new_registers(&mut instrs)?;
        for index in 0..instrs.len() - 1 {
            let (temporary, users) = instrs[index..].split_first_mut()?;
            self.add_temporary(temporary, users, id, rule)?;
        }
        let root = instrs.pop()?;
        self.add_equal_instrs(&root, id);
        let node = self.collector.graph.add_instr(&root, id);
        self.collector.graph.union(class, node).then_some(())?;
        if let Some((result, source)) = get_only_result(&root).zip(get_copied_register(&root))
            && is_alias
            && self.can_substitute(result, source)
        {
            let source = self.collector.graph.add_register(source);
            self.collector.graph.union(source, class);
        }
        Some(Candidate::new(self.interpreter.retain_instr(root, id), Some((rule, parent)), is_alias))
    }

    /// Renumbers the registers that one match has created, so that they differ from those of every other.
    fn retain_new_registers(&mut self, instrs: &mut [Instr]) -> Option<()> {
        let results = instrs.iter().flat_map(access::writes).filter_map(|result| result.reg.as_vreg());
        for old in results.filter(|vreg| vreg.is_placeholder()).collect::<SmallVec<_, 4>>() {
            old.placeholder_serial().filter(|&serial| serial < FIRST_RETAINED_SERIAL)?;
            let new = self.output.placeholders.new_vreg_like(self.function, self.function.vreg(old))?;
            instrs.iter_mut().for_each(|instr| substitute_register(instr, old, new));
        }
        Some(())
    }

    /// Makes a value of the temporary `instr` or, if the region has an equal one, has `users` read that.
    fn add_temporary(
        &mut self,
        instr: &mut Instr,
        users: &mut [Instr],
        id: InstrId,
        rule: RuleId,
    ) -> Option<()> {
        let vreg = access::writes(instr).next()?.reg.as_vreg()?;
        let is_read = |reg| users.iter().any(|user| access::may_read(self.function, user, reg));
        let results = instr.operands.iter_mut().filter_map(Operand::as_reg_mut);
        for result in results.filter(|result| result.flags.contains(RegFlags::DEF | RegFlags::IMPLICIT)) {
            result.flags.set(RegFlags::DEAD, !is_read(result.reg));
        }
        self.add_equal_instrs(instr, id);
        let class = self.collector.graph.add_instr(instr, id);
        let data = self.collector.graph.get_data(class);
        let mut existing = data
            .leader
            .filter(|&leader| self.is_available(leader, instr, id))
            .into_iter()
            .chain(data.temporary);
        if let Some(existing) =
            existing.find(|&existing| self.function.vreg(existing).class == self.function.vreg(vreg).class)
        {
            users.iter_mut().for_each(|user| substitute_register(user, vreg, existing));
            return Some(());
        }
        self.collector.graph.add_definition(instr, id);
        let candidates = SmallVec::from([Candidate::new(
            self.interpreter.retain_instr(instr.clone(), id),
            Some((rule, 0)),
            false,
        )]);
        self.offer_candidates(&candidates);
        self.output.values.push(SsaValue { id, is_temporary: true, is_pinned: false, candidates });
        Some(())
    }
}
