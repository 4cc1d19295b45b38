//! A rule that is never reached, because one tried before it takes everything that it matches.

use super::shape::{Bindings, Summary, Term};
use super::{Context, Finding, cpus, encoding};
use crate::diagnostic::Diagnostic;
use crate::dsl::{Action, Expr};

/// The most combinations of opcodes that are tried for one pair of rules.
const MAX_ATTEMPTS: usize = 4096;

pub fn check<'r>(context: &Context<'r>) -> Vec<Finding<'r>> {
    let mut pairs = context.rivals();
    pairs.retain(|&(first, second)| shadows(context, context.summary(first), context.summary(second)));
    pairs.dedup_by_key(|(_, second)| *second);
    let finding = |(first, second)| {
        let (first, second) = (context.rules.rule(first), context.rules.rule(second));
        let priority = first.priority.unwrap_or(0) + 1;
        let warning = Diagnostic::warning(format!("`{}` is shadowed by `{}`", second.name, first.name))
            .label(&second.place.source, second.lines[0].span.range(), "whatever this matches")
            .label(&first.place.source, first.lines[0].span.range(), "this matches too, and is tried first")
            .help(format!("to try it first, write `rule {} priority {priority}`", second.name));
        Finding { about: vec![&second.place, &first.place], warning }
    };
    pairs.into_iter().map(finding).collect()
}

/// Whether `first` matches all that `second` does, and has no evident reason to give up afterwards.
pub fn shadows(context: &Context, first: &Summary, second: &Summary) -> bool {
    first.is_exact
        && first.guards.iter().all(|guard| second.guards.contains(guard))
        && covers(first, second, 0, &Bindings::new(), &mut (0..MAX_ATTEMPTS))
        && first.is_linked_like(second)
        && always_builds(context, first)
}

fn covers(
    first: &Summary,
    second: &Summary,
    line: usize,
    bindings: &Bindings,
    attempts: &mut std::ops::Range<usize>,
) -> bool {
    let Some(patterns) = first.lines.get(line) else {
        // Guards that read alike mean the same only if their variables do.
        let keeps_name = |(slot, (term, _)): &(u8, (Term, _))| matches!(term, Term::Variable(its) if second.rule.variables[usize::from(*its)] == first.rule.variables[usize::from(*slot)]);
        return first.guards.is_empty() || bindings.iter().all(keeps_name);
    };
    second.lines.get(line).is_some_and(|forms| {
        forms.iter().all(|form| {
            let mut matches = patterns.iter().filter_map(|pattern| pattern.covers(form, bindings));
            matches.any(|bindings| {
                attempts.next().is_some() && covers(first, second, line + 1, &bindings, attempts)
            })
        })
    })
}

/// A rule whose result is computed, or exists only on some cpus, may well leave work for the next.
fn always_builds(context: &Context, summary: &Summary) -> bool {
    let Some(actions) = summary.plain_actions() else { return false };
    let cpus = cpus::of_case(context.rules, summary.rule, &summary.rule.cases[0], &context.cpus);
    actions.iter().all(|action| match action {
        Action::Emit(Expr::Build(template), _) => {
            let mut values = template.operands.iter().chain(template.fields.iter().map(|(_, value)| value));
            let is_everywhere =
                |opcode| cpus.iter().all(|cpu| encoding::fault(template, opcode, cpu).is_none());
            template.opcode.is_none()
                && values.all(|argument| matches!(argument.value, Expr::Variable(_) | Expr::Constant(_)))
                && template.known_opcode().is_some_and(is_everywhere)
        }
        Action::Replace(Expr::Variable(_), Expr::Variable(_)) => true,
        _ => false,
    })
}
