//! The cpus on which a rule can fire.

use crate::dsl::{Case, Rule, RuleSet, StepKind};
use crate::matcher::ir::TermTable;
use crate::matcher::{Environment, Lowerer};
use crate::target::Subtarget;

/// Every cpu, in each wave size that it has.
pub fn all() -> Vec<Subtarget> {
    let variants = |cpu| {
        let usual = Subtarget::new("amdgcn", cpu, "").ok();
        let has_both = usual.as_ref().is_some_and(|usual| usual.wave_size() == 32);
        [usual, Subtarget::new("amdgcn", cpu, "+wavefrontsize64").ok().filter(|_| has_both)]
    };
    Subtarget::cpus().flat_map(variants).flatten().collect()
}

/// Those of `cpus` that have the pattern's opcodes, and on which the partial evaluator finds no guard false.
/// A guard may ask for a feature that only `--mattr` gives, so if that leaves none, they all count.
pub fn of_case<'c>(rules: &RuleSet, rule: &Rule, case: &Case, cpus: &'c [Subtarget]) -> Vec<&'c Subtarget> {
    let mut terms = TermTable::default();
    let can_match = |&cpu: &&Subtarget| {
        let environment = Environment { subtarget: cpu.clone(), is_allocated: None, optimizes: true };
        let mut lowerer = Lowerer::new(rules, &environment, &mut terms);
        lowerer.open_frame(rule.variables.len(), rule.variables.len());
        rule.plan.iter().chain(&case.plan).all(|step| match &step.kind {
            StepKind::Guard(condition) => lowerer.lower_expr(condition).as_truth() != Some(false),
            StepKind::Line(line, _) => rule.lines[*line]
                .opcodes
                .as_ref()
                .is_none_or(|set| set.iter().any(|opcode| cpu.encodes(opcode))),
            _ => true,
        })
    };
    let allowed: Vec<_> = cpus.iter().filter(can_match).collect();
    if allowed.is_empty() { cpus.iter().collect() } else { allowed }
}
