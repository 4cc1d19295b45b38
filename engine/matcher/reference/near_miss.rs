//! Keeping the nearest miss of an observed rule.

use super::state::{Cursor, NearMiss, Nearness, Precision, Reference, ToleratedMismatch, iterate_slots};
use crate::dsl::{Rule, Slots, Span, StepKind};
use crate::matcher::failure::{FailureReason, MatchFailure};
use crate::matcher::host::Outcome;
use crate::matcher::search::Search;
use crate::mir::InstrId;

impl Reference {
    /// Records the failure of the step at `cursor`, if no attempt has come nearer.
    pub(super) fn record_miss(
        &mut self,
        search: &mut Search,
        cursor: Cursor,
        precision: Precision,
        failure: MatchFailure,
    ) -> Outcome {
        if !self.is_observed {
            return Outcome::Missed;
        }
        let (step, matched_count) = (cursor.steps.first(), search.state.get_matched_instrs().count());
        let expected_count =
            cursor.rule.plan.iter().filter(|step| matches!(step.kind, StepKind::Line(..))).count();
        let matched_count = match self.tolerated {
            // Another operation is worth a mention only if every other pattern matches.
            Some(ToleratedMismatch { is_intended: false, .. }) if matched_count < expected_count.max(2) => {
                return Outcome::Missed;
            }
            Some(_) => matched_count - 1,
            None => matched_count + usize::from(precision == Precision::Refused && step.is_some()),
        };
        let nearness = Nearness(matched_count, cursor.taken_count, precision);
        if self.nearest_miss.as_ref().is_some_and(|nearest| nearest.nearness >= nearness) {
            return Outcome::Missed;
        }
        let (clause, reason, help, blocker) = match self.tolerated {
            Some(ToleratedMismatch { mismatch, .. }) => (
                mismatch.span,
                search.describe_mismatch(mismatch),
                search.get_mismatch_help(mismatch),
                mismatch.instr.id,
            ),
            None => {
                let case_span = cursor.case.map(|case| cursor.rule.cases[case].span);
                let clause = failure.span.or(step.map(|step| step.span)).or(case_span).unwrap_or_default();
                let (mut reason, mut blocker) =
                    (failure.reason.describe(search.sink.get_function()), failure.blocker);
                let inputs = find_named_variables(cursor.rule, clause) & !step.map_or(0, |step| step.binds);
                if matches!(
                    failure.reason,
                    FailureReason::GuardFailed | FailureReason::NoValue | FailureReason::NoMatch
                ) {
                    reason += &search.format_variables(inputs);
                }
                if matches!(failure.reason, FailureReason::GuardFailed) {
                    blocker = blocker.or(search.find_binder(inputs));
                }
                (clause, reason, failure.reason.get_help(), blocker)
            }
        };
        let get_origin = |id| search.sink.get_function()[id].origin;
        self.nearest_miss = Some(NearMiss {
            matched: search.state.get_matched_ids().map(get_origin).collect(),
            is_complete: self.tolerated.is_none() && matched_count >= expected_count,
            nearness,
            clause,
            reason,
            help,
            obstacle: blocker.map(get_origin),
        });
        Outcome::Missed
    }
}

/// The variables that the text of `clause` names.
fn find_named_variables(rule: &Rule, clause: Span) -> Slots {
    let is_separator = |character: char| !character.is_alphanumeric() && !"?_".contains(character);
    let words = Vec::from_iter(rule.place.source.text[clause.range()].split(is_separator));
    let named = rule.variables.iter().enumerate().filter(|(_, name)| words.contains(&name.as_str()));
    named.fold(0, |slots, (slot, _)| slots | 1 << slot)
}

impl Search<'_, '_> {
    /// The last matched instruction that gave one of `variables` its value.
    fn find_binder(&self, variables: Slots) -> Option<InstrId> {
        self.get_rule().plan.iter().rev().filter(|step| step.binds & variables != 0).find_map(|step| {
            match step.kind {
                StepKind::Line(line, _) => self.state.matched[line]?.id,
                _ => None,
            }
        })
    }

    /// The end of a sentence that lists the values of `variables`.
    fn format_variables(&mut self, variables: Slots) -> String {
        let names = &self.get_rule().variables;
        let format_variable = |slot| {
            Some(format!("{} = {}", names[usize::from(slot)], self.format_value(self.get_variable(slot))?))
        };
        let values = Vec::from_iter(iterate_slots(variables).filter_map(format_variable)).join(", ");
        if values.is_empty() { values } else { format!(", with {values}") }
    }
}
