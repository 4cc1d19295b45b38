//! Rules that undo each other in a pass that revisits its results, and so never finish.

use rustc_hash::FxHashMap;

use super::shape::{Bindings, Instr, Summary, constant};
use super::{Context, Finding, MAX_RIVALS};
use crate::diagnostic::Diagnostic;
use crate::dsl::Given;
use crate::dsl::{Action, Constant, Expr, RuleId, Strategy};
use crate::target::Opcode;

/// The longest chain of rewrites that is followed.
const MAX_STEPS: usize = 8;

pub fn check<'r>(context: &Context<'r>) -> Vec<Finding<'r>> {
    let rules = context.rules;
    let mut cycles = Vec::new();
    for pass in
        rules.passes.iter().filter(|pass| pass.strategy != Strategy::Saturate && (!pass.once || pass.repeat))
    {
        let is_simple =
            |summary: &Summary| summary.is_exact && summary.guards.is_empty() && summary.lines.len() == 1;
        let members = rules.groups[pass.group].rules.iter().filter(|&&id| is_simple(context.summary(id)));
        let mut by_opcode = FxHashMap::<Opcode, Vec<RuleId>>::default();
        for &id in members.clone() {
            context
                .summary(id)
                .starts()
                .iter()
                .for_each(|&opcode| by_opcode.entry(opcode).or_default().push(id));
        }
        cycles.extend(members.filter_map(|&id| {
            context.summary(id).lines[0].iter().find_map(|form| cycle(context, &by_opcode, form))
        }));
    }
    cycles.sort_unstable();
    cycles.dedup();
    let finding = |cycle: Vec<RuleId>| {
        let cycle: Vec<_> = cycle.into_iter().map(|id| rules.rule(id)).collect();
        let names = Vec::from_iter(cycle.iter().map(|rule| format!("`{}`", rule.name))).join(" and ");
        let what = if cycle.len() == 1 { "undoes itself" } else { "undo each other" };
        let mut warning = Diagnostic::warning(format!("{names} {what} without end"))
            .help("add a guard, or put the rules in a pass with `once` or `saturate`");
        for (rule, next) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
            let Some(Action::Emit(_, span)) = rule.cases[0].actions.first() else { continue };
            warning =
                warning.label(&rule.place.source, span.range(), format!("`{}` matches this", next.name));
        }
        Finding { about: cycle.iter().map(|rule| &rule.place).collect(), warning }
    };
    cycles.into_iter().map(finding).collect()
}

/// Rewrites an instruction as the pass would. If it comes back to an earlier state, gives the rules on the way.
fn cycle(
    context: &Context,
    by_opcode: &FxHashMap<Opcode, Vec<RuleId>>,
    start: &Instr,
) -> Option<Vec<RuleId>> {
    let (mut states, mut rules) = (vec![start.clone()], Vec::new());
    for _ in 0..MAX_STEPS {
        let state = states.last()?;
        let attempt = |&id: &RuleId| {
            let bindings =
                context.summary(id).lines[0].iter().find_map(|form| form.covers(state, &Bindings::new()))?;
            Some((id, result(context.summary(id), &bindings)))
        };
        // The engine refuses a replacement that changes nothing.
        let mut attempts = by_opcode.get(&state.opcode)?.iter().take(MAX_RIVALS).filter_map(attempt);
        let (rule, next) = attempts.find(|(_, next)| next.as_ref() != Some(state))?;
        let next = next?;
        rules.push(rule);
        if let Some(earlier) = states.iter().position(|state| *state == next) {
            let mut cycle = rules.split_off(earlier);
            let lowest = (0..cycle.len()).min_by_key(|&index| cycle[index])?;
            cycle.rotate_left(lowest);
            cycle.dedup();
            return Some(cycle);
        }
        states.push(next);
    }
    None
}

/// The one instruction that a rule writes, if it is made of its variables and constants.
fn result(summary: &Summary, bindings: &Bindings) -> Option<Instr> {
    let [Action::Emit(Expr::Build(template), _)] = summary.plain_actions()? else { return None };
    let opcode = template.known_opcode().filter(|_| summary.rule.lines[0].is_replaced())?;
    let term = |given: Given<crate::dsl::Argument>| match given {
        Given::Nothing => None,
        Given::Zero => Some(constant(Constant::Int(0))),
        Given::This(argument) => match argument.value {
            Expr::Constant(value) => Some(constant(value)),
            Expr::Variable(slot) => bindings.iter().find(|(its, _)| *its == slot).map(|&(_, term)| term),
            _ => None,
        },
    };
    Some(Instr { opcode, operands: template.layout(opcode)?.into_iter().map(term).collect::<Option<_>>()? })
}
