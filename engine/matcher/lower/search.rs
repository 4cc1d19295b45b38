//! Lowering a rule's plan to programs, up to the next loop each time.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::lowerer::Lowerer;
use super::pattern::{Lowered, Subject, Unsatisfiable, require};
use crate::dsl::{self, Expr, Key, RuleId, StepKind, Via};
use crate::matcher::ir::{
    Action, CandidateSource, Continuation, InstrShape, LineIndex, LineSearch, Node, Program, Replacement,
    Scope, SourceSearch, Start, Step, Tail, Term,
};
use crate::matcher::memo::Memo;
use crate::matcher::operands::is_matchable;

impl<'a> Lowerer<'a> {
    /// The search of a rule up to its first pattern; `None` if it cannot succeed.
    pub fn lower_rule(&mut self, rule: RuleId, start: Start) -> Option<Program> {
        self.open_frame(self.rules.rule(rule).variables.len(), 0);
        let (scope, deferred) = (Scope::default(), Vec::new());
        self.lower_plan(Continuation { rule, start, case: None, step_index: 0, scope, deferred }, Vec::new())
            .ok()
    }

    /// The bodies of `search` for a candidate of that shape.
    pub fn lower_line_bodies(&mut self, search: &LineSearch, shape: InstrShape) -> SmallVec<Program, 1> {
        let (line, opcode) = (search.line, shape.opcode);
        let pattern = &self.rules.rule(search.continuation.rule).lines[line.index()];
        if !is_matchable(opcode) || !search.allows(opcode) {
            return SmallVec::new();
        }
        let can_commute = pattern.commutative && self.folder.get_original_index(opcode, 0).is_some();
        let orders = std::iter::once(Node::Instr(line, opcode))
            .chain(can_commute.then_some(Node::Commuted(line, opcode)));
        let lower_order = |order: Node| {
            let mut continuation = self.resume(&search.continuation);
            if matches!(order, Node::Commuted(..)) {
                continuation.deferred.push(self.make(Node::CanCommute(line)));
            }
            let (instr, mut steps) = (self.make(order), Vec::new());
            let subject = self.get_subject(&continuation, line, instr)?;
            self.lower_pattern(&subject, shape.result_count.into(), &mut steps)?;
            self.lower_fields(&subject, 0, shape.result_count.into(), continuation, steps)
        };
        orders.map(lower_order).filter_map(Result::ok).collect()
    }

    /// The body of `search` for the source at `index`.
    pub fn lower_source_body(&mut self, search: &SourceSearch, index: usize) -> Option<Program> {
        let (continuation, mut steps) = (self.resume(&search.continuation), Vec::new());
        let subject = self.get_subject(&continuation, search.line, search.instr.clone()).ok()?;
        let (key, original_index) = (self.make_const(index), self.get_original_index(&subject, index).ok()?);
        self.set_variable(search.key, key.clone());
        let operand =
            self.make(Node::Operand { line: search.line, index: original_index as u32, variable: None });
        self.lower_operand(
            &subject,
            &subject.get_pattern().fields[search.field_index].1,
            operand,
            key,
            &mut steps,
        )
        .ok()?;
        self.lower_fields(&subject, search.field_index + 1, search.first_index, continuation, steps).ok()
    }

    /// The cases that can apply after `continuation`.
    pub fn lower_cases(&mut self, continuation: &Continuation) -> Vec<Program> {
        let case_count = self.rules.rule(continuation.rule).cases.len();
        let lower_case = |case| {
            let continuation = Continuation { case: Some(case), step_index: 0, ..self.resume(continuation) };
            self.lower_plan(continuation, Vec::new()).ok()
        };
        (0..case_count).filter_map(lower_case).collect()
    }

    /// The replacement of a case, in the current scope.
    pub fn lower_replacement(&mut self, rule: RuleId, case: usize) -> Replacement {
        let variables = self.scope.variables.clone();
        Replacement {
            case,
            actions: self.lower_actions(&self.rules.rule(rule).cases[case].actions),
            variables,
        }
    }

    /// Where the candidates for a pattern come from, in the current scope.
    pub fn lower_candidate_source(&mut self, via: Via) -> CandidateSource {
        let mut lower_variable = |slot| self.lower_expr(&Expr::Variable(slot));
        match via {
            Via::Anchor => CandidateSource::Anchor,
            Via::Given(slot) => CandidateSource::Given(lower_variable(slot)),
            Via::DefinitionOf(slot, reader) => {
                CandidateSource::Definitions(lower_variable(slot), LineIndex(reader as u16))
            }
            Via::UsersOf(slot, writer) => {
                CandidateSource::Users(lower_variable(slot), LineIndex(writer as u16))
            }
            Via::After { line, gap: false } => CandidateSource::Next(LineIndex(line as u16)),
            Via::After { line, gap: true } => CandidateSource::Window(LineIndex(line as u16)),
        }
    }

    /// Takes over the scope of `continuation`, and returns the rest of it.
    fn resume(&mut self, continuation: &Continuation) -> Continuation {
        let mut continuation = continuation.clone();
        (self.scope, self.node_count) = (std::mem::take(&mut continuation.scope), 0);
        continuation
    }

    fn suspend(&mut self, continuation: Continuation) -> Continuation {
        Continuation { scope: std::mem::take(&mut self.scope), ..continuation }
    }

    fn get_plan(&self, continuation: &Continuation) -> &'a [dsl::Step] {
        let rule = self.rules.rule(continuation.rule);
        match continuation.case {
            Some(case) => &rule.cases[case].plan,
            None => continuation.start.get_plan(rule).unwrap_or_default(),
        }
    }

    fn get_subject(&self, continuation: &Continuation, line: LineIndex, instr: Term) -> Lowered<Subject<'a>> {
        let (rule, binds) =
            (self.rules.rule(continuation.rule), self.get_plan(continuation)[continuation.step_index].binds);
        Ok(Subject { rule, line, opcode: instr.get_opcode().ok_or(Unsatisfiable)?, instr, binds })
    }

    /// Lowers the fields of a pattern from `first_field` on, and the plan after it.
    fn lower_fields(
        &mut self,
        subject: &Subject,
        first_field: usize,
        first_source: usize,
        mut continuation: Continuation,
        mut steps: Vec<Step>,
    ) -> Lowered<Program> {
        for (field_index, (key, pattern)) in subject.get_pattern().fields.iter().enumerate().skip(first_field)
        {
            if let Key::Variable(key) = *key
                && self.get_variable(key).is_none()
            {
                let is_in_order = matches!(*subject.instr, Node::Instr(..));
                let search = SourceSearch {
                    line: subject.line,
                    instr: subject.instr.clone(),
                    first_index: first_source,
                    register: pattern
                        .register_variable()
                        .and_then(|slot| self.get_variable(slot))
                        .filter(|_| is_in_order),
                    field_index,
                    key,
                    continuation: self.suspend(continuation),
                    bodies: Memo::default(),
                };
                return Ok(Program { steps, tail: Tail::Sources(Box::new(search)) });
            }
            let key = self.lower_key(key);
            self.lower_field(subject, pattern, key, &mut steps)?;
        }
        continuation.step_index += 1;
        self.lower_plan(continuation, steps)
    }

    fn lower_plan(&mut self, mut continuation: Continuation, mut steps: Vec<Step>) -> Lowered<Program> {
        while let Some(step) = self.get_plan(&continuation).get(continuation.step_index) {
            match &step.kind {
                StepKind::Guard(condition) => require(self.lower_expr(condition), &mut steps)?,
                StepKind::Let(slot, value) => {
                    let value = self.lower_expr(value);
                    self.bind(*slot, value, &mut steps)?;
                }
                StepKind::For(slots, list) => {
                    let list = self.lower_expr(list);
                    let binders = slots.iter().map(|&slot| self.bind_to_new_local(slot)).collect();
                    continuation.step_index += 1;
                    let body = self.lower_plan(continuation, Vec::new())?;
                    return Ok(Program { steps, tail: Tail::ForEach(binders, list, Box::new(body)) });
                }
                StepKind::Line(line, via) => {
                    let (line, source) = (LineIndex(*line as u16), self.lower_candidate_source(*via));
                    let opcodes = self.rules.rule(continuation.rule).lines[line.index()].opcodes.clone();
                    let search = LineSearch {
                        line,
                        source,
                        opcodes,
                        continuation: self.suspend(continuation),
                        bodies: Memo::default(),
                    };
                    return Ok(Program { steps, tail: Tail::Line(Arc::new(search)) });
                }
            }
            continuation.step_index += 1;
        }
        steps.extend(continuation.deferred.drain(..).map(Step::Require));
        let tail = match continuation.case {
            Some(case) => {
                let replacement = self.lower_replacement(continuation.rule, case);
                if replacement.actions.first().is_some_and(is_certain_failure) {
                    return Err(Unsatisfiable);
                }
                Tail::Replace(Box::new(replacement))
            }
            None if self.rules.rule(continuation.rule).cases.is_empty() => Tail::Report,
            None => Tail::Cases(Box::new(self.suspend(continuation)), OnceLock::new()),
        };
        Ok(Program { steps, tail })
    }
}

fn is_certain_failure(action: &Action) -> bool {
    matches!(action, Action::Emit(term, _) | Action::Bind(_, term) if term.is_none())
        || matches!(action, Action::Require(term, _) if term.as_truth() == Some(false))
}
