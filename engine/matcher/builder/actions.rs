//! Running the actions of a case.

use smallvec::SmallVec;

use super::legality::get_match_role;
use crate::analysis::access;
use crate::dsl::{Line, Pattern, Role, Rule, Span};
use crate::matcher::evaluator::Evaluator;
use crate::matcher::failure::{FailureReason, MatchFailure};
use crate::matcher::host::{FollowUp, RuleRewrite};
use crate::matcher::ir::{Action, Node, Replacement, Request, Term};
use crate::matcher::state::FatalError;
use crate::matcher::value::{InstrRef, Value};
use crate::mir::{Form, InstrId, Reg, VReg};
use crate::target::SubReg;
use crate::transform::{EdgeEdit, InsertPosition, PendingInstr, RewriteBuilder, VariableId, make_bundle};

/// The most instructions that one rewrite may write or remove.
const MAX_CHANGED_INSTRS: usize = 4096;

/// Where the actions of a case put their results.
pub(super) struct ActionOutput<'r> {
    rule: &'r Rule,
    pub builder: RewriteBuilder<'r>,
    follow_ups: &'r mut SmallVec<FollowUp, 1>,
}

/// Fills in `found` from the current match and checks it. `root_pattern` is the pattern that matched its root.
#[inline]
pub fn build_rewrite(
    evaluator: &mut Evaluator,
    replacement: &Replacement,
    root_pattern: &Line,
    allows_no_change: bool,
    found: &mut RuleRewrite,
) -> Result<(), MatchFailure> {
    let rule = evaluator.code.get_rules().rule(found.rule);
    let mut output = ActionOutput {
        rule,
        builder: RewriteBuilder::new(&mut found.rewrite),
        follow_ups: &mut found.follow_ups,
    };
    for (pattern, id, _) in evaluator.get_matched_patterns(rule) {
        output.builder.add_matched(id, get_match_role(pattern), pattern.keep);
    }
    evaluator.run_actions(&replacement.actions, &mut output)?;
    let can_become_root = |id| {
        !root_pattern.here
            && evaluator
                .get_matched_patterns(rule)
                .any(|(pattern, other, _)| other == id && pattern.role == Role::Sequence)
    };
    output.builder.finish(evaluator.function, root_pattern.rest.is_none(), can_become_root);
    if !evaluator.state.placeholders.is_empty() {
        found.rewrite.placeholders.clone_from(&evaluator.state.placeholders);
    }
    if found.has_only_requests() {
        return Ok(());
    }
    evaluator.check_match(rule, &replacement.variables, allows_no_change, &mut found.rewrite)
}

fn get_whole_vreg(value: Value) -> Option<VReg> {
    if let Reg::Virt(vreg, SubReg::NONE) = value.reg()? { Some(vreg) } else { None }
}

/// Whether `variable` first appears as the result of a pattern that `rule` removes.
fn is_removed_result(rule: &Rule, variable: VariableId) -> bool {
    let names_variable = |operand: &Pattern| operand.register_variable().map(u16::from) == Some(variable.0);
    rule.lines.iter().find(|pattern| pattern.patterns().any(names_variable)).is_some_and(|pattern| {
        pattern.is_replaced()
            && !pattern.patterns().skip(pattern.results.as_ref().map_or(0, Vec::len)).any(names_variable)
    })
}

impl Evaluator<'_, '_> {
    pub(super) fn run_actions(
        &mut self,
        actions: &[Action],
        output: &mut ActionOutput,
    ) -> Result<(), MatchFailure> {
        actions.iter().try_for_each(|action| self.run_action(action, output))
    }

    fn run_action(&mut self, action: &Action, output: &mut ActionOutput) -> Result<(), MatchFailure> {
        let rewrite = &mut *output.builder.rewrite;
        if rewrite.insertions.len().max(rewrite.removals.len()) > MAX_CHANGED_INSTRS {
            self.state.abort(FatalError::InstrLimit(MAX_CHANGED_INSTRS));
        }
        if !self.state.consume_fuel(1) {
            return Err(FailureReason::RewriteLimit.into());
        }
        match action {
            Action::Emit(term, span) => self.emit_term(term, *span, output)?,
            Action::Call(index, frame, arguments) => {
                self.store_arguments(*frame, arguments);
                let body = self.code.get_action_item(*index, arguments.len());
                let result = self.with_frame(*frame, |evaluator| evaluator.run_actions(body, output));
                // The callee's spans may be in another file.
                result
                    .ok_or(FailureReason::RewriteLimit)?
                    .map_err(|failure| MatchFailure { span: None, ..failure })?;
            }
            Action::Assign(local, value) => _ = self.bind(*local, value),
            Action::Bind(local, value) => {
                if !self.bind(*local, value) {
                    return Err(FailureReason::NoValue.into());
                }
            }
            Action::Require(condition, span) => {
                self.state.observed_access = None;
                if !self.eval_condition(condition) {
                    let failure = self.state.observed_access.unwrap_or(FailureReason::GuardFailed.into());
                    return Err(MatchFailure { span: Some(*span), ..failure });
                }
            }
            Action::ForEach(locals, list, body) => {
                let Value::List(start, end) = self.eval(list) else {
                    return Err(FailureReason::NoValue.into());
                };
                for index in start..end {
                    if !self.bind_element(locals, index) {
                        return Err(FailureReason::NoValue.into());
                    }
                    self.run_actions(body, output)?;
                }
            }
            Action::Tile(tiling) => self.run_tiling(tiling, output)?,
            Action::If(branches, otherwise) => {
                let taken = branches.iter().find(|(condition, _)| self.eval_condition(condition));
                self.run_actions(taken.map_or(otherwise, |(_, body)| body), output)?;
            }
            Action::InsertAt { is_after, instr, body } => {
                let instr = self.eval(instr);
                let anchor = self.get_present_id(instr).ok_or(FailureReason::NoValue)?;
                let position = if *is_after { InsertPosition::After } else { InsertPosition::Before };
                let outer_point = output.builder.insertion_point.replace((anchor, position));
                self.run_actions(body, output)?;
                output.builder.insertion_point = outer_point;
            }
            Action::Bundle { has_header, body } => {
                let first_index = rewrite.insertions.len();
                self.run_actions(body, output)?;
                make_bundle(output.builder.rewrite, first_index, *has_header);
            }
            Action::Request(request, arguments) => {
                self.add_request(*request, arguments, output).ok_or(FailureReason::NoValue)?
            }
            &Action::Apply(group, None) => output.follow_ups.push(FollowUp { group, target: None }),
            &Action::Apply(group, Some(ref targets)) => {
                let targets = self.eval(targets);
                let targets = self.spread(targets).into_iter().filter_map(|target| target.instr()?.id);
                output.follow_ups.extend(targets.map(|target| FollowUp { group, target: Some(target) }));
            }
            Action::Error(message) => {
                self.state.abort(FatalError::Raised(*message));
                return Err(FailureReason::RewriteLimit.into());
            }
        }
        Ok(())
    }

    fn add_request(&mut self, request: Request, arguments: &[Term], output: &mut ActionOutput) -> Option<()> {
        let first = self.eval(&arguments[0]);
        let second = arguments.get(1).map_or(Value::None, |argument| self.eval(argument));
        let rewrite = &mut *output.builder.rewrite;
        match request {
            Request::Hint => {
                let Reg::Virt(vreg, _) = first.reg()? else { return None };
                rewrite.hints.push((vreg, access::whole(second.reg()?)));
            }
            Request::Clobber => rewrite.clobbered.push(first.reg()?),
            Request::Reshape => rewrite.reshaped.push(get_whole_vreg(first)?),
            Request::Redirect => {
                rewrite.edge_edits.push(EdgeEdit::Redirect { from: first.block()?, to: second.block()? })
            }
            Request::Unlink => rewrite.edge_edits.push(EdgeEdit::Unlink(first.block()?)),
            Request::Remove => rewrite.remove(self.get_present_id(first)?),
            Request::Replace => rewrite.renames.push((get_whole_vreg(first)?, second.reg()?)),
            Request::Reclass => rewrite.classes.push((get_whole_vreg(first)?, second.class()?)),
        }
        Some(())
    }

    /// Emits the instruction, or the list of instructions, that `term` gives.
    fn emit_term(&mut self, term: &Term, span: Span, output: &mut ActionOutput) -> Result<(), MatchFailure> {
        let (mark, value) = (self.state.arena.get_mark(), self.eval(term));
        if let Value::Instr(instr) = value {
            let newest = instr.pending.and_then(|id| self.state.arena.take_newest(id, mark));
            let pending = newest.unwrap_or_else(|| self.copy_instr(instr));
            return self.emit(pending, instr.id, span, output);
        }
        for element in self.spread(value) {
            let instr = element.instr().ok_or_else(|| self.explain_missing_instr(term).in_action(span))?;
            self.emit(self.copy_instr(instr), instr.id, span, output)?;
        }
        Ok(())
    }

    #[inline]
    fn emit(
        &self,
        pending: PendingInstr,
        edited: Option<InstrId>,
        span: Span,
        output: &mut ActionOutput,
    ) -> Result<(), MatchFailure> {
        let result = output
            .builder
            .emit(self.function, pending, edited, |variable| is_removed_result(output.rule, variable));
        result.map_err(|violation| FailureReason::Illegal(violation).in_action(span))
    }

    fn explain_missing_instr(&self, term: &Term) -> FailureReason {
        let needs_register = matches!(&**term, Node::Build(template) if template.results.iter().any(|result| matches!(*result.value, Node::NewRegister(..))));
        if needs_register && self.function.form() == Form::Allocated {
            FailureReason::NoVirtualRegisters
        } else {
            FailureReason::NoValue
        }
    }

    /// A pending copy of `instr`.
    pub fn copy_instr(&self, instr: InstrRef) -> PendingInstr {
        match instr.pending {
            Some(id) => self.state.arena.get_instr(id).clone(),
            None => PendingInstr { based_on: instr.id, ..self.get_instr(instr).clone().into() },
        }
    }
}
