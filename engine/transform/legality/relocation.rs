//! An instruction that `before` or `after` puts at another position has the same effects there, on the same lanes.

use super::checker::{Checker, MatchRole};
use crate::analysis::access::{self, EXEC};
use crate::analysis::{IndexedFunction, MAX_SCAN_INSTRS, has_memory_dependence};
use crate::mir::{Instr, InstrId, MemoryFlags};
use crate::target::Property;
use crate::transform::rewrite::{InsertPosition, Insertion, Rewrite};
use crate::transform::violation::{CheckResult, Violation};

pub(super) fn check_relocations(checker: Checker, rewrite: &Rewrite) -> CheckResult {
    let function = checker.function;
    for insertion in &rewrite.insertions {
        let copied = insertion.based_on.filter(|&original| !rewrite.removes(original));
        for original in rewrite.removals.iter().copied().chain(copied).filter(|&id| id != insertion.anchor) {
            let old = &function[original];
            // `check_motion` has moved these to the root.
            let has_moved = insertion.anchor == rewrite.root
                && copied != Some(original)
                && checker
                    .matched
                    .iter()
                    .any(|matched| matched.id == original && matched.role != MatchRole::Def);
            let is_edited_in_place = rewrite.replacements(original).any(|new| shares_effect(old, &new.instr));
            if has_moved || is_edited_in_place && insertion.based_on != Some(original) {
                continue;
            }
            if shares_effect(old, &insertion.instr) {
                check_moved_effect(checker, original, insertion)?;
            }
            let takes_over_def = access::writes(&insertion.instr)
                .any(|def| def.reg.as_vreg().is_some() && access::overwritten(old, def.reg) != 0);
            if takes_over_def && access::depends_on_exec(function, &insertion.instr) {
                check_active_lanes(function, original, insertion)?;
            }
        }
    }
    Ok(())
}

/// Whether both instructions load, both store, or both have side effects.
fn shares_effect(old: &Instr, new: &Instr) -> bool {
    let effects = [Property::MayLoad, Property::MayStore, Property::SideEffects, Property::Call];
    !old.opcode.has(Property::Terminator)
        && effects.into_iter().any(|effect| old.opcode.has(effect) && new.opcode.has(effect))
}

/// The instructions that an instruction passes on its way from `original` to the position of `insertion`.
fn collect_crossed(
    function: &IndexedFunction,
    original: InstrId,
    insertion: &Insertion,
) -> Result<impl Iterator<Item = InstrId>, Violation> {
    let (anchor, is_sinking) = (insertion.anchor, function.dominates(original, insertion.anchor));
    let between =
        if is_sinking { function.on_paths(original, anchor) } else { function.on_paths(anchor, original) };
    let passes_anchor =
        insertion.position == if is_sinking { InsertPosition::After } else { InsertPosition::Before };
    Ok(between.ok_or(Violation::ScanLimit)?.into_iter().chain(passes_anchor.then_some(anchor)))
}

/// Checks that the memory access or side effect of `original` can happen at `insertion` instead.
fn check_moved_effect(checker: Checker, original: InstrId, insertion: &Insertion) -> CheckResult {
    let (function, old) = (checker.function, &checker.function[original]);
    let has_effects = access::has_effects(function, old);
    // Another block executes under other conditions. Only a load may be skipped, and only a
    // dereferenceable one may be speculated.
    if function.block_of(original) != function.block_of(insertion.anchor) {
        let is_dereferenceable = function
            .memory_operands(old)
            .iter()
            .all(|operand| operand.flags.contains(MemoryFlags::DEREFERENCEABLE));
        if has_effects || !is_dereferenceable && !function.dominates(original, insertion.anchor) {
            return Err(Violation::ControlDependence.at(original));
        }
    }
    let needs_same_exec = has_effects && access::depends_on_exec(function, old);
    for id in collect_crossed(function, original, insertion)?.filter(|&id| !checker.is_in_sequence(id)) {
        if has_memory_dependence(function, old, original, id) {
            return Err(Violation::MemoryDependence.at(id));
        }
        if needs_same_exec && access::may_write(&function[id], EXEC) {
            return Err(Violation::InterveningWrite(EXEC).at(id));
        }
    }
    Ok(())
}

/// Checks that `insertion`, which takes over a vector result of `original`, defines every lane that its users read.
fn check_active_lanes(function: &IndexedFunction, original: InstrId, insertion: &Insertion) -> CheckResult {
    let (anchor, writes_exec) = (insertion.anchor, |&id: &InstrId| access::may_write(&function[id], EXEC));
    let (old_block, new_block) = (function.block_of(original), function.block_of(anchor));
    if function.is_stable(EXEC) {
        return Ok(());
    }
    let writer = if old_block == new_block {
        collect_crossed(function, original, insertion)?.find(writes_exec)
    } else if function.loop_info().exits_divergent_loop(function, [new_block; 2], old_block)
        && function.dominates(anchor, original)
    {
        return Err(Violation::InterveningWrite(EXEC).into());
    } else {
        // A terminator only disables lanes for the blocks that it dominates. Any other write may enable some.
        let next =
            if insertion.position == InsertPosition::Before { Some(anchor) } else { function.next(anchor) };
        let body =
            function.instrs_from(next).take_while(|&id| !function[id].opcode.has(Property::Terminator));
        body.take(MAX_SCAN_INSTRS).find(writes_exec)
    };
    writer.map_or(Ok(()), |id| Err(Violation::InterveningWrite(EXEC).at(id)))
}
