//! New instructions that no cpu can encode, whatever the variables hold.

use super::{Context, Finding, cpus, each_template};
use crate::diagnostic::Diagnostic;
use crate::dsl::Given;
use crate::dsl::{Action, Argument, Case, Constant, Expr, Place, Rule, Template};
use crate::mir::Reg;
use crate::target::{Arg, Illegal, Opcode, SubReg, Subtarget};

pub fn check<'r>(context: &Context<'r>) -> Vec<Finding<'r>> {
    let (rules, mut findings) = (context.rules, Vec::new());
    let every_cpu: Vec<_> = context.cpus.iter().collect();
    let mut look_at = |place: &'r Place, actions: &[Action], case: Option<(&Rule, &Case)>| {
        let cpus = std::cell::LazyCell::new(|| {
            case.map_or_else(
                || every_cpu.clone(),
                |(rule, case)| cpus::of_case(rules, rule, case, &context.cpus),
            )
        });
        each_template(actions, false, &mut |template, span, is_guarded| {
            let Some(opcode) = template.known_opcode() else { return };
            if every_cpu.iter().all(|cpu| fault(template, opcode, cpu).is_none()) {
                return;
            }
            let Some(why) = fault_on_all(template, opcode, if is_guarded { &every_cpu } else { &cpus })
            else {
                return;
            };
            let elsewhere = every_cpu.iter().filter(|cpu| fault(template, opcode, cpu).is_none());
            let scope = if elsewhere.count() == 0 { "no cpu" } else { "no cpu that the rule is for" };
            let operand = why.operand().and_then(|at| opcode.operands().get(at)?.name());
            let label = operand.map_or(why.to_string(), |name| format!("{}: {why}", name.name()));
            let warning = Diagnostic::warning(format!("{scope} can encode this `{}`", opcode.name()))
                .label(&place.source, span.range(), label)
                .help(format!("`rewrite target {}` shows its operands and cpus", opcode.name()));
            findings.push(Finding { about: vec![place], warning });
        });
    };
    for rule in &rules.rules {
        for case in &rule.cases {
            look_at(&rule.place, &case.actions, Some((rule, case)));
        }
    }
    rules.macros.iter().for_each(|action| look_at(&action.place, &action.actions, None));
    findings
}

/// The most telling fault, if there is one on each cpu.
fn fault_on_all(template: &Template, opcode: Opcode, cpus: &[&Subtarget]) -> Option<Illegal> {
    let faults: Vec<_> = cpus.iter().map(|cpu| fault(template, opcode, cpu)).collect::<Option<_>>()?;
    faults.into_iter().max_by_key(|&fault| fault != Illegal::Opcode)
}

/// What the opcode or an operand that the rule spells out does wrong. Harmless operands stand in for the rest.
pub fn fault(template: &Template, opcode: Opcode, cpu: &Subtarget) -> Option<Illegal> {
    if !cpu.encodes(opcode) {
        return Some(Illegal::Opcode);
    }
    let known: Vec<_> = template.layout(opcode)?.iter().map(spelled_out).collect();
    let stand_in = |at: usize| match opcode.operands().get(at) {
        Some(info) if cpu.operand_class(opcode, at).is_none() && info.name().is_some() => Arg::Imm(0),
        _ => Arg::Virt { id: 0, class: None, sub: SubReg::NONE },
    };
    let args: Vec<_> =
        known.iter().enumerate().map(|(at, known)| known.unwrap_or_else(|| stand_in(at))).collect();
    let is_spelled_out =
        |fault: &Illegal| fault.operand().is_some_and(|at| known.get(at).is_some_and(Option::is_some));
    cpu.legal_operands(opcode, &args).err().filter(is_spelled_out)
}

fn spelled_out(given: &Given<Argument>) -> Option<Arg> {
    let Given::This(argument) = given else { return None };
    match &argument.value {
        Expr::Constant(Constant::Int(value)) => Some(Arg::Imm(*value)),
        Expr::Constant(Constant::Reg(Reg::Phys(register))) => Some(Arg::Phys(*register)),
        _ => None,
    }
}
