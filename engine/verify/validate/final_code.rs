//! Comparing a function with what LLVM's late passes make of it.
//!
//! Those passes change the blocks, so no branch is overridden. They reorder accesses by alias information that MIR
//! does not have, so stores and events are matched in any order.

use super::compare::{self, Mismatch, Run};
use super::{Difference, ValidationOptions, count_trials};
use crate::mir::Function;
use crate::target::{PhysReg, Property};
use crate::verify::Semantics;
use crate::verify::instr::{Item, hash_text};
use crate::verify::program::{BindOptions, Program, Purpose};
use crate::verify::simulate::{
    End, EventRecord, Limits, MemoryModel, NoOverride, Observation, Values, Version, Wave,
};
use crate::verify::term::mix;

/// Whether the event takes values from registers. The late passes insert and remove the others, such as fences.
fn has_register_operands(program: &Program, event: &EventRecord) -> bool {
    let instr = &program.function[event.instr];
    let has_explicit_register =
        instr.operands[..instr.explicit_count()].iter().any(|operand| operand.as_reg().is_some());
    !instr.opcode.has(Property::Meta)
        && !instr.opcode.has(Property::WaitOrPadding)
        && (has_explicit_register || instr.opcode.has(Property::Return))
}

fn is_pseudo_return(program: &Program, event: &EventRecord) -> bool {
    let opcode = program.function[event.instr].opcode;
    opcode.is_structured_pseudo() && opcode.has(Property::Return)
}

fn find_mismatch(runs @ [(old_program, old), (new_program, new)]: [Run; 2]) -> Option<Mismatch> {
    let mut unmatched: Vec<_> =
        new.events.iter().rev().filter(|event| has_register_operands(new_program, event)).collect();
    for before in old.events.iter().filter(|event| has_register_operands(old_program, event)) {
        let operands = &old_program.function[before.instr].operands;
        let is_compared = |observed: &Observation| {
            observed.item != Item::Fixed(PhysReg::MODE)
                && observed.operand.is_none_or(|index| operands[index].as_reg().is_some())
        };
        let is_candidate =
            |after: &&EventRecord| after.identity == before.identity && after.exec == before.exec;
        let compare = |after: &EventRecord| compare::compare_events(runs, [before, after], is_compared);
        if let Some(index) =
            unmatched.iter().rposition(|after| is_candidate(after) && compare(after).is_none())
        {
            unmatched.remove(index);
            continue;
        }
        // The late passes turn such a return into a branch to the end of the function, or into another return.
        if is_pseudo_return(old_program, before)
            && !unmatched.iter().any(|after| after.identity == before.identity)
        {
            unmatched.retain(|after| !is_pseudo_return(new_program, after));
            continue;
        }
        let sides =
            [compare::locate(old_program, before.instr), "it does not run in the same lanes".to_owned()];
        let missing = Mismatch(
            "an event or a store is missing".to_owned(),
            sides,
            before.exec.trailing_zeros() as usize % 64,
        );
        return unmatched.iter().copied().rfind(is_candidate).and_then(compare).or(Some(missing));
    }
    if let Some(extra) = unmatched.last().filter(|_| old.end == End::Finished) {
        let sides = ["it does not run".to_owned(), compare::locate(new_program, extra.instr)];
        return Some(Mismatch(
            "there is an additional event or store".to_owned(),
            sides,
            extra.exec.trailing_zeros() as usize % 64,
        ));
    }
    compare::compare_callee_saved_registers(runs)
}

/// Runs `rewritten`, which has its registers allocated and its frame laid out, and `final_code` from the same states.
pub fn validate_final_code(
    rewritten: &Function,
    final_code: &Function,
    semantics: &Semantics,
    options: ValidationOptions,
) -> Option<Difference> {
    let bind_options = BindOptions::new(semantics, Purpose::LatePasses);
    let (old, new) = (Program::new(rewritten, bind_options), Program::new(final_code, bind_options));
    let mut old_wave = Wave::new(&old, Version::Before, MemoryModel::Unordered);
    let mut new_wave = Wave::new(&new, Version::After, MemoryModel::Unordered);
    let constants = super::collect_constants(rewritten, &vec![true; rewritten.instr_capacity()]);
    let seed = mix(options.seed, hash_text(rewritten.name()));
    (0..count_trials(rewritten, options)).find_map(|trial| {
        let values = Values::new(seed, trial, old.wave, &constants);
        let old_trace =
            old_wave.run(&values, &mut NoOverride, Limits { blocks: 100 + 4 * old.blocks.len(), events: !0 });
        let limits = Limits { blocks: 4 * old_trace.blocks_run + new.blocks.len(), events: !0 };
        let new_trace = new_wave.run(&values, &mut NoOverride, limits);
        let mismatch = find_mismatch([(&old, &old_trace), (&new, &new_trace)])?;
        Some(compare::describe_mismatch(mismatch, &old, &values, trial, false))
    })
}
