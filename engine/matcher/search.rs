//! The loops of a backtracking search, which both interpreters share.
//!
//! A search goes on after a commit for as long as the instructions that it has matched are unchanged. That is how
//! a rule that starts at a definition reaches all of its users in one visit.

use std::ops::Range;

use super::builder::build_rewrite;
use super::compile::RuleCode;
use super::evaluator::Evaluator;
use super::failure::{FailureReason, MatchFailure};
use super::host::{Outcome, RewriteSink, RuleRewrite};
use super::ir::{CandidateSource, LineIndex, Local, Replacement, Term};
use super::state::{FatalError, MatchState};
use super::tracer::SymbolicTracer;
use super::value::{InstrRef, Value};
use crate::analysis::access;
use crate::dsl::{Line, Role, Rule};
use crate::mir::{InstrId, Operand, Reg};

pub struct Search<'s, 'a> {
    pub code: RuleCode<'a>,
    pub state: &'s mut MatchState,
    pub sink: &'s mut dyn RewriteSink,
    pub tracer: Option<&'a dyn SymbolicTracer>,
}

/// Where the loop over the instructions after a match stopped without a result.
pub struct WindowEnd {
    /// The last instruction tried, or the matched one.
    pub last: InstrId,
    pub distance: usize,
}

impl<'a> Search<'_, 'a> {
    #[inline(always)]
    pub fn get_evaluator(&mut self) -> Evaluator<'_, 'a> {
        let provider = &*self.sink;
        Evaluator {
            function: provider.get_function(),
            provider,
            code: self.code,
            state: self.state,
            tracer: self.tracer,
        }
    }

    #[inline]
    pub fn get_rule(&self) -> &'a Rule {
        self.code.get_rules().rule(self.state.rule)
    }

    fn get_matched_id(&self, line: LineIndex) -> Option<InstrId> {
        self.state.matched[line.index()]?.id
    }

    fn is_match_stale(&self, commit_count: usize) -> bool {
        self.state.get_matched_ids().any(|id| self.sink.is_changed_since(id, commit_count))
    }

    /// Tries each candidate, until one changes an instruction that an enclosing loop has matched.
    #[inline]
    pub fn try_each<T>(
        &mut self,
        candidates: impl IntoIterator<Item = T>,
        mut attempt: impl FnMut(&mut Self, T) -> Outcome,
    ) -> Outcome {
        let (commit_count, mark, mut result) =
            (self.sink.get_commit_count(), self.state.arena.get_mark(), Outcome::Missed);
        for candidate in candidates {
            if self.state.error.is_some() || !self.state.consume_fuel(1) {
                break;
            }
            let outcome = attempt(self, candidate);
            self.state.arena.release(mark);
            match outcome {
                Outcome::Missed => {}
                Outcome::Changed if self.is_match_stale(commit_count) => return outcome,
                _ => result = outcome,
            }
        }
        result
    }

    /// Tries each element of `list`, bound to `locals`. `None` if the list has no value.
    pub fn try_elements(
        &mut self,
        locals: &[Local],
        list: &Term,
        mut attempt: impl FnMut(&mut Self) -> Outcome,
    ) -> Option<Outcome> {
        let Value::List(start, end) = self.get_evaluator().eval(list) else { return None };
        Some(self.try_each(start..end, |search, index| {
            if search.get_evaluator().bind_element(locals, index) { attempt(search) } else { Outcome::Missed }
        }))
    }

    /// Tries the candidates for the pattern at `line`.
    #[inline]
    pub fn try_candidates(
        &mut self,
        line: LineIndex,
        source: &CandidateSource,
        attempt: &mut impl FnMut(&mut Self, InstrRef) -> Outcome,
    ) -> Outcome {
        let mut resolve = |term, line: LineIndex| {
            Some((self.get_evaluator().eval(term).reg()?, self.get_matched_id(line)?))
        };
        match source {
            CandidateSource::Anchor => attempt(self, self.state.anchor),
            CandidateSource::Given(term) => {
                self.get_evaluator().eval(term).instr().map_or(Outcome::Missed, |instr| attempt(self, instr))
            }
            CandidateSource::Definitions(reg, user) => {
                let Some((reg, user)) = resolve(reg, *user) else { return Outcome::Missed };
                match &self.sink.find_definitions(reg, user)[..] {
                    &[only] => attempt(self, only),
                    definitions => self.try_each(definitions.iter().copied(), attempt),
                }
            }
            CandidateSource::Users(reg, def) => {
                resolve(reg, *def).map_or(Outcome::Missed, |(reg, def)| self.try_users(reg, def, attempt))
            }
            CandidateSource::Next(_) | CandidateSource::Window(_) => {
                self.try_following(line, source, attempt).unwrap_or(Outcome::Missed)
            }
        }
    }

    fn try_users(
        &mut self,
        reg: Reg,
        def: InstrId,
        attempt: &mut impl FnMut(&mut Self, InstrRef) -> Outcome,
    ) -> Outcome {
        let users = self.sink.get_function().find_users(reg, def);
        let (first_commit_count, step_count) = (self.sink.get_commit_count(), self.state.step_count);
        self.try_each(users, |search, user| {
            // The fuel is for one user, since a register may have any number of them.
            search.state.step_count = step_count;
            let mut result = Outcome::Missed;
            // One instruction may read the register twice.
            while search.sink.get_function().is_present(user) {
                let commit_count = search.sink.get_commit_count();
                if attempt(search, user.into()) != Outcome::Changed {
                    break;
                }
                result = Outcome::Changed;
                if search.state.error.is_some()
                    || !search.sink.get_function()[user]
                        .regs()
                        .any(|operand| access::overlaps(operand.reg, reg))
                    || search.is_match_stale(first_commit_count)
                    || !search.sink.is_changed_since(user, commit_count)
                {
                    break;
                }
            }
            result
        })
    }

    /// Tries the next instruction, or those in the rule's window, up to the first match or unknown instruction.
    pub fn try_following(
        &mut self,
        line: LineIndex,
        source: &CandidateSource,
        attempt: &mut impl FnMut(&mut Self, InstrRef) -> Outcome,
    ) -> Result<Outcome, Option<WindowEnd>> {
        let (previous, window) = match *source {
            CandidateSource::Window(previous) => {
                (previous, self.get_remaining_window(line, previous).ok_or(None)?)
            }
            CandidateSource::Next(previous) => (previous, 1),
            _ => return Err(None),
        };
        let mut end = WindowEnd { last: self.get_matched_id(previous).ok_or(None)?, distance: 0 };
        while end.distance < window {
            let function = self.sink.get_function();
            let Some(next) =
                function.following(end.last).next().filter(|&next| function[next].opaque.is_none())
            else {
                break;
            };
            end = WindowEnd { last: next, distance: end.distance + 1 };
            if self.state.consume_fuel(1)
                && let outcome @ (Outcome::Changed | Outcome::Matched) = attempt(self, next.into())
            {
                return Ok(outcome);
            }
        }
        Err(Some(end))
    }

    /// How many instructions after `previous` the pattern at `line` may be.
    fn get_remaining_window(&self, line: LineIndex, previous: LineIndex) -> Option<usize> {
        let rule = self.get_rule();
        let sequence = rule.lines[..line.index()]
            .iter()
            .zip(&self.state.matched)
            .filter(|(pattern, _)| pattern.role == Role::Sequence);
        let (first, last) =
            (sequence.filter_map(|(_, instr)| *instr).next()?.id?, self.get_matched_id(previous)?);
        let used = if first == last { 0 } else { 1 + self.sink.get_function().between(first, last)?.len() };
        Some(rule.window.saturating_sub(used))
    }

    /// The indexes of the sources of `instr` from `first_index` on, narrowed to those that may overlap `register`.
    #[inline]
    pub fn get_source_indexes(
        &mut self,
        instr: InstrRef,
        first_index: usize,
        register: Option<Reg>,
    ) -> Range<usize> {
        let evaluator = self.get_evaluator();
        let instr = evaluator.get_instr(instr);
        let Some(register) = register else { return first_index..instr.explicit_count() };
        let mut indexes = 0..0;
        for (index, operand) in instr.operands.iter().enumerate().skip(first_index) {
            match operand {
                _ if operand.is_implicit() => break,
                Operand::Reg(source) if access::overlaps(source.reg, register) || source.reg == register => {
                    indexes = if indexes.is_empty() { index } else { indexes.start }..index + 1;
                }
                _ => {}
            }
        }
        indexes
    }

    /// Builds and checks the rewrite of the current match, and submits it.
    #[inline(never)]
    pub fn replace(&mut self, replacement: &Replacement) -> Result<Outcome, MatchFailure> {
        if self.sink.is_at_limit() {
            return Err(FailureReason::RewriteLimit.into());
        }
        let Some((root_pattern, root)) = self.find_root() else { return Ok(Outcome::Missed) };
        let (mut found, allows_no_change) = (RuleRewrite::new(self.state.rule, root), !self.sink.commits());
        build_rewrite(&mut self.get_evaluator(), replacement, root_pattern, allows_no_change, &mut found)?;
        if let Some(tracer) = self.tracer {
            tracer.record_fired(self.state.rule, replacement.case);
        }
        let (outcome, allocated) = self.sink.submit(&mut found);
        if !allocated.is_empty() {
            self.state.resolve_placeholders(&allocated);
        }
        if outcome == Outcome::Aborted {
            self.state.abort(FatalError::Sink);
            return Ok(Outcome::Changed);
        }
        Ok(outcome)
    }

    /// The matched pattern whose position the replacement takes: the one marked `here`, else the last removed
    /// one, else the last of the sequence.
    #[inline]
    fn find_root(&self) -> Option<(&'a Line, InstrId)> {
        let patterns = self.get_rule().lines.iter().zip(&self.state.matched);
        let matched = patterns.filter_map(|(pattern, instr)| Some((pattern, instr.as_ref()?.id?)));
        matched
            .max_by_key(|(pattern, _)| (pattern.here, pattern.is_replaced(), pattern.role == Role::Sequence))
    }

    /// Reports the match of a rule that only searches. The search goes on for more.
    pub fn report_match(&mut self) -> Outcome {
        self.sink.report_match(self.state.rule, &Vec::from_iter(self.state.get_matched_ids()));
        Outcome::Missed
    }
}
