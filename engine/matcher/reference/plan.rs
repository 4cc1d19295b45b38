//! Following a rule's plan step by step.
//!
//! For an observed rule, the search may tolerate one pattern that does not quite match, and go on. Of all that it
//! then tries from one instruction, the attempt with the most matched patterns is the nearest miss.

use super::state::{Cursor, MismatchKind, Precision, Reference, ToleratedMismatch};
use crate::dsl::{Key, MAX_WINDOW, StepKind, Via};
use crate::matcher::failure::{FailureReason, MatchFailure};
use crate::matcher::host::Outcome;
use crate::matcher::ir::{CandidateSource, InstrShape, LineIndex, Local, Start};
use crate::matcher::operands::is_matchable;
use crate::matcher::operators::get_operand_index;
use crate::matcher::search::{Search, WindowEnd};
use crate::matcher::value::{InstrRef, Value};

impl Reference {
    pub fn match_rule(&mut self, search: &mut Search, start: Start) -> Outcome {
        let rule = search.get_rule();
        (0..rule.variables.len()).for_each(|slot| search.set_variable(slot as u8, Value::None));
        self.run_steps(
            search,
            Cursor { rule, steps: start.get_plan(rule).unwrap_or_default(), case: None, taken_count: 0 },
        )
    }

    fn run_steps<'a>(&mut self, search: &mut Search<'_, 'a>, mut cursor: Cursor<'a>) -> Outcome {
        while let Some(step) = cursor.steps.first() {
            search.state.observed_access = None;
            let reason = match &step.kind {
                StepKind::Line(line, via) => {
                    return self.find_line(search, cursor, LineIndex(*line as u16), via);
                }
                StepKind::For(slots, list) => {
                    let locals = Vec::from_iter(slots.iter().map(|&slot| Local(slot.into())));
                    let list = search.code.get_expr(cursor.rule, list);
                    let outcome =
                        search.try_elements(&locals, list, |search| self.run_steps(search, cursor.advance()));
                    return outcome
                        .unwrap_or_else(|| self.fail(search, cursor, FailureReason::NoValue.into()));
                }
                StepKind::Guard(condition) => {
                    let condition = search.code.get_expr(cursor.rule, condition);
                    (!search.get_evaluator().eval_condition(condition)).then_some(FailureReason::GuardFailed)
                }
                StepKind::Let(slot, value) => {
                    let value = search.eval_expr(value);
                    search.set_variable(*slot, value);
                    value.is_none().then_some(FailureReason::NoValue)
                }
            };
            if let Some(reason) = reason {
                return self.fail(search, cursor, search.state.observed_access.unwrap_or(reason.into()));
            }
            cursor = cursor.advance();
        }
        self.finish_plan(search, cursor)
    }

    /// The end of the shared plan leads to the cases, and the end of a case to its replacement.
    fn finish_plan<'a>(&mut self, search: &mut Search<'_, 'a>, cursor: Cursor<'a>) -> Outcome {
        if self.tolerated.is_some() {
            return self.fail(search, cursor, FailureReason::NoMatch.into());
        }
        if let Some(case) = cursor.case {
            let result = search.replace(search.code.get_replacement(search.state.rule, case));
            return result
                .unwrap_or_else(|failure| self.record_miss(search, cursor, Precision::Refused, failure));
        }
        if cursor.rule.cases.is_empty() {
            return search.report_match();
        }
        let cases = cursor.rule.cases.iter().enumerate();
        let mut outcomes = cases.map(|(index, case)| {
            self.run_steps(search, Cursor { steps: &case.plan, case: Some(index), ..cursor })
        });
        outcomes.find(|&outcome| outcome != Outcome::Missed).unwrap_or(Outcome::Missed)
    }

    fn fail(&mut self, search: &mut Search, cursor: Cursor, failure: MatchFailure) -> Outcome {
        self.record_miss(
            search,
            cursor,
            if failure.blocker.is_some() { Precision::Instr } else { Precision::Vague },
            failure,
        )
    }

    fn find_line<'a>(
        &mut self,
        search: &mut Search<'_, 'a>,
        cursor: Cursor<'a>,
        line: LineIndex,
        via: &'a Via,
    ) -> Outcome {
        let source = search.code.get_candidate_source(cursor.rule, via);
        let mut attempt = |search: &mut Search<'_, 'a>, instr| self.match_line(search, cursor, line, instr);
        let outcome = match source {
            CandidateSource::Anchor => return search.try_candidates(line, source, &mut attempt),
            CandidateSource::Next(_) | CandidateSource::Window(_) => {
                match search.try_following(line, source, &mut attempt) {
                    Ok(outcome) => outcome,
                    Err(Some(end)) if self.is_observed => {
                        self.look_past_window(search, cursor, line, source, end)
                    }
                    Err(_) => Outcome::Missed,
                }
            }
            _ => search.try_candidates(line, source, &mut attempt),
        };
        if outcome == Outcome::Missed {
            self.fail(search, cursor, FailureReason::NoMatch.into())
        } else {
            outcome
        }
    }

    /// Records a miss if an unknown instruction ended the search, or the pattern matches just out of reach.
    fn look_past_window<'a>(
        &mut self,
        search: &mut Search<'_, 'a>,
        cursor: Cursor<'a>,
        line: LineIndex,
        source: &CandidateSource,
        end: WindowEnd,
    ) -> Outcome {
        let (reach, reason) = match source {
            CandidateSource::Window(_) => (MAX_WINDOW, FailureReason::OutsideWindow(cursor.rule.window)),
            _ => (cursor.rule.window, FailureReason::NotAdjacent),
        };
        let (mut id, pattern) = (end.last, &cursor.rule.lines[line.index()]);
        for _ in end.distance..if self.tolerated.is_none() { reach } else { 0 } {
            let Some(next) = search.sink.get_function().following(id).next() else { break };
            id = next;
            if search.get_instr(id.into()).opaque.is_some() {
                return self.fail(
                    search,
                    cursor,
                    FailureReason::Illegal(crate::transform::Violation::OpaqueInstr).at(id),
                );
            }
            self.begin_pattern(search, cursor);
            if self.match_head(search, pattern, id.into()) && self.match_operands(search, pattern, id.into())
            {
                return self.record_miss(search, cursor, Precision::Refused, reason.at(id));
            }
        }
        Outcome::Missed
    }

    fn begin_pattern(&mut self, search: &mut Search, cursor: Cursor) {
        (self.pattern_binds, self.operand_failure) = (cursor.steps[0].binds, None);
        search.unbind(self.pattern_binds);
    }

    fn match_line<'a>(
        &mut self,
        search: &mut Search<'_, 'a>,
        cursor: Cursor<'a>,
        line: LineIndex,
        instr: InstrRef,
    ) -> Outcome {
        let (pattern, opcode) = (&cursor.rule.lines[line.index()], search.get_instr(instr).opcode);
        if !is_matchable(opcode) {
            return Outcome::Missed;
        }
        if pattern.opcodes.as_ref().is_some_and(|set| !set.contains(opcode)) {
            return self.tolerate_mismatch(search, cursor, line, instr);
        }
        let outcome = self.match_in_order(search, cursor, line, instr);
        if !pattern.commutative || outcome == Outcome::Changed {
            return outcome;
        }
        let commuted = search.get_evaluator().commute(instr);
        match commuted.map(|commuted| self.match_in_order(search, cursor, line, commuted)) {
            None | Some(Outcome::Missed) => outcome,
            Some(other) => other,
        }
    }

    /// Matches a pattern against the operands in the order that they have.
    fn match_in_order<'a>(
        &mut self,
        search: &mut Search<'_, 'a>,
        cursor: Cursor<'a>,
        line: LineIndex,
        instr: InstrRef,
    ) -> Outcome {
        let pattern = &cursor.rule.lines[line.index()];
        self.begin_pattern(search, cursor);
        // Terms may ask for the matched instructions, as `legal` does.
        search.state.matched[line.index()] = Some(instr);
        let is_match = self.match_head(search, pattern, instr) && self.match_operands(search, pattern, instr);
        let outcome =
            if is_match { self.match_fields(search, cursor, line, instr, 0) } else { Outcome::Missed };
        search.state.matched[line.index()] = None;
        match (self.operand_failure.take(), instr.id) {
            (Some(reason), Some(id)) if !is_match => {
                self.record_miss(search, cursor, Precision::Refused, reason.at(id))
            }
            _ if !is_match || outcome == Outcome::Missed && !pattern.fields.is_empty() => {
                self.tolerate_mismatch(search, cursor, line, instr)
            }
            _ => outcome,
        }
    }

    /// Matches a pattern's fields from `first_field` on, and goes on with the plan.
    fn match_fields<'a>(
        &mut self,
        search: &mut Search<'_, 'a>,
        cursor: Cursor<'a>,
        line: LineIndex,
        instr: InstrRef,
        first_field: usize,
    ) -> Outcome {
        for (field_index, (key, pattern)) in
            cursor.rule.lines[line.index()].fields.iter().enumerate().skip(first_field)
        {
            let key = match key {
                Key::Name(name) => Value::OperandName(*name),
                Key::Computed(key) => search.eval_expr(key),
                Key::Variable(slot) if !search.get_variable(*slot).is_none() => search.get_variable(*slot),
                Key::Variable(slot) => {
                    let first_index = InstrShape::from_instr(search.get_instr(instr)).result_count.into();
                    let (indexes, unbound) =
                        (search.get_source_indexes(instr, first_index, None), self.get_unbound(search));
                    return search.try_each(indexes, |search, index| {
                        self.pattern_binds = cursor.steps[0].binds;
                        search.unbind(unbound);
                        search.set_variable(*slot, index.into());
                        if !self.match_operand(search, pattern, instr, index) {
                            return Outcome::Missed;
                        }
                        self.match_fields(search, cursor, line, instr, field_index + 1)
                    });
                }
            };
            let index = get_operand_index(search.get_instr(instr).opcode, key);
            if !index.is_some_and(|index| self.match_operand(search, pattern, instr, index)) {
                return Outcome::Missed;
            }
        }
        self.run_steps(search, cursor.advance())
    }

    /// For an observed rule, records how the pattern differs from `instr`, and goes on if it does so only a little.
    fn tolerate_mismatch<'a>(
        &mut self,
        search: &mut Search<'_, 'a>,
        cursor: Cursor<'a>,
        line: LineIndex,
        instr: InstrRef,
    ) -> Outcome {
        let (StepKind::Line(_, via), true) =
            (&cursor.steps[0].kind, self.is_observed && self.tolerated.is_none())
        else {
            return Outcome::Missed;
        };
        self.begin_pattern(search, cursor);
        let Some(comparison) = self.compare_pattern(search, &cursor.rule.lines[line.index()], instr) else {
            return Outcome::Missed;
        };
        let is_near = comparison.distance <= 1 && comparison.is_bound;
        let is_same_operation =
            !matches!(comparison.mismatch.kind, MismatchKind::Opcode { is_related: false });
        // Where any instruction is a candidate, most have nothing to do with the rule.
        let is_intended = match via {
            Via::After { gap: true, .. } if !is_near || !comparison.is_linked => return Outcome::Missed,
            Via::Anchor | Via::After { gap: true, .. } => is_same_operation,
            _ => true,
        };
        self.tolerated = Some(ToleratedMismatch { mismatch: comparison.mismatch, is_intended });
        search.state.matched[line.index()] = Some(instr);
        let precision = if is_near { Precision::SingleDifference } else { Precision::Instr };
        self.record_miss(search, cursor, precision, FailureReason::NoMatch.into());
        if is_near && search.state.error.is_none() {
            // The guards now see what their author has ruled out, which must not end the run.
            let step_count = search.state.step_count;
            self.run_steps(search, cursor.advance());
            (search.state.error, search.state.step_count) = (None, step_count);
        }
        (search.state.matched[line.index()], self.tolerated) = (None, None);
        Outcome::Missed
    }
}
