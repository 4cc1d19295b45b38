//! Whether one path of a rule is right for all values.

use std::iter::zip;

use super::constants::PathTrace;
use super::execute::{SymbolicState, Unknown};
use super::instance::Instance;
use super::paths::Path;
use super::smt::{Detail, Flat, SatResult, Solver, Variable, flatten};
use super::{Counterexample, InconclusiveReason, Subject};
use crate::matcher::Settings;
use crate::mir::{Function, Instr, Operand};
use crate::target::{Illegal, Opcode, PhysReg};

use crate::verify::simulate::Version;
use crate::verify::term::Op;
use crate::verify::validate::{Difference, Pair, replay};

/// How many random states are tried around each solution.
const TRIALS: usize = 10;

/// The lanes of registers that a solution dictates.
type Given = Vec<((PhysReg, u32), u32)>;

/// Checks one path of one instance.
pub struct Check<'a> {
    pub subject: &'a Subject<'a>,
    pub instance: &'a Instance,
    pub solver: &'a mut Solver,
    /// Whether to ask the questions that can take long.
    pub is_thorough: bool,
}

impl Check<'_> {
    /// `None` if the path is right.
    pub fn run(mut self, path: &mut Path) -> Result<Option<Counterexample>, InconclusiveReason> {
        let Path { trace, before, after, .. } = path;
        // What the engine does to real numbers must be what it did to the symbols.
        let real = trace.substitute(before);
        let real = self.subject.apply(Settings::default(), self.instance, &real).0.unwrap_or(real);
        if super::body(&real) != super::body(&trace.substitute(after.as_ref().unwrap_or(before))) {
            return match self.test(trace, before, &Given::new()) {
                Replay::Refuted(counterexample) => Ok(Some(counterexample)),
                _ => Err(InconclusiveReason::LostConstant),
            };
        }
        let Some(after) = after else { return Ok(None) };
        let pair = Pair::new(before, after, self.subject.semantics);
        let (wave, mut state) = (pair.old.wave, SymbolicState::new(trace));
        let runs = state.runs(&pair.old, Version::Before).zip(state.runs(&pair.new, Version::After));
        let Some((old, new)) = runs else {
            return match self.test(trace, before, &Given::new()) {
                Replay::Refuted(counterexample) => Ok(Some(counterexample)),
                _ => Err(InconclusiveReason::Loop),
            };
        };
        let differs = state.difference(&old, &new, wave);
        let [anywhere, wrong] = [trace.guards, trace.condition].map(|condition| {
            let reached = state.import(condition);
            state.terms.binary(Op::And, differs, reached)
        });
        let common: Vec<_> =
            zip(state.used_by(&old), state.used_by(&new)).map(|(old, new)| old && new).collect();
        let (SymbolicState { terms, unknowns, .. }, unknown) = (state, pair.find_inexact_opcode());

        // Few rules are right only for what can be encoded. Without that, most paths and cpus ask the same.
        if anywhere != wrong {
            let flat = flatten(&terms, anywhere, wave, Detail::Outline);
            if matches!(self.solver.solve(&flat.terms, flat.root)?, SatResult::Unsat) {
                return Ok(None);
            }
        }
        for detail in [Detail::Outline, Detail::Changes(&common), Detail::Lanes(&common), Detail::Everything]
        {
            let mut flat = flatten(&terms, wrong, wave, detail);
            if !matches!(detail, Detail::Outline)
                && let Some((constant, values)) = trace.narrow_constant()
                && let Some(input) =
                    unknowns.iter().position(|&unknown| unknown == Unknown::Constant(constant))
            {
                flat.split(input, &values);
            }
            let model = match self.solver.solve(&flat.terms, flat.root)? {
                SatResult::Unsat => return Ok(None),
                SatResult::Unknown => return Err(self.solver.get_limit_reason()),
                SatResult::Sat(model) => model,
            };
            // Even a loose solution has constants that take this path, and is worth a try.
            let given = read_model(&model, &flat, &unknowns, trace);
            let found = match self.test(trace, before, &given) {
                Replay::Same => self.test(trace, before, &Given::new()),
                found => found,
            };
            match (found, unknown) {
                (Replay::Refuted(counterexample), _) => return Ok(Some(counterexample)),
                (Replay::Inexact(opcode), _) => return Err(InconclusiveReason::Semantics(opcode)),
                (_, Some(opcode)) if !flat.is_loose => return Err(InconclusiveReason::Semantics(opcode)),
                _ if !flat.is_loose => break,
                _ if !self.is_thorough => return Err(self.solver.get_limit_reason()),
                _ => {}
            }
        }
        Err(InconclusiveReason::NoReplay)
    }

    /// Looks for a difference with the real engine and the simulator, so that no counterexample is spurious.
    fn test(&mut self, trace: &PathTrace, before: &Function, given: &Given) -> Replay {
        let run = |before: &Function| {
            let Some(after) = self.subject.apply(Settings::default(), self.instance, before).0 else {
                return Replay::Same;
            };
            match replay(&Pair::new(before, &after, self.subject.semantics), given, TRIALS) {
                None => Replay::Same,
                Some(Difference { missing_semantics: Some(opcode), .. }) => Replay::Inexact(opcode),
                Some(difference) => Replay::Refuted(Counterexample::new(
                    self.subject,
                    self.instance,
                    before,
                    &after,
                    &difference.to_string(),
                )),
            }
        };
        let before = trace.substitute(before);
        let found = run(&before);
        if !matches!(found, Replay::Refuted(_)) {
            return found;
        }
        with_one_literal(&before)
            .iter()
            .map(run)
            .find(|other| matches!(other, Replay::Refuted(_)))
            .unwrap_or(found)
    }
}

/// What the simulator makes of a solution.
enum Replay {
    Same,
    /// The versions differ only through the missing semantics of this opcode.
    Inexact(Opcode),
    Refuted(Counterexample),
}

/// If an instruction has a literal too many, which llc would refuse, the function with other constants there.
fn with_one_literal(function: &Function) -> Vec<Function> {
    let second_literal = |id| {
        let instr: &Instr = &function[id];
        let explicit = instr.operands[..instr.explicit_count()].iter();
        let args: Vec<_> = explicit.map(|operand| function.arg(operand)).collect();
        match function.subtarget().legal(instr.opcode, &args) {
            Err(Illegal::SecondLiteral(at)) => Some((id, usize::from(at))),
            _ => None,
        }
    };
    let Some((id, at)) = function.all_instrs().find_map(second_literal) else { return Vec::new() };
    let earlier = function[id].operands[..at].iter().copied().filter(|it| matches!(it, Operand::Imm(_)));
    let with = |constant| {
        let mut function = function.clone();
        function[id].operands[at] = constant;
        function
    };
    earlier.chain([-1, 1, 0, 7, 64, -16].map(Operand::Imm)).map(with).collect()
}

/// Gives the trail the constants of a solution, and returns its registers.
fn read_model(model: &[(usize, u64)], flat: &Flat, unknowns: &[Unknown], trace: &mut PathTrace) -> Given {
    let value_of =
        |expected| model.iter().find(|(variable, _)| *variable == expected).map_or(0, |it| it.1 as u32);
    let mut given = Given::new();
    for &(variable, value) in model {
        let Variable::Input(input, lane) = flat.variables[variable] else { continue };
        match unknowns[input] {
            Unknown::Constant(index) => trace.set(index, value),
            Unknown::Register(reg) => given.push(((reg, lane.map_or(0, value_of)), value as u32)),
            _ => {}
        }
    }
    given
}
