//! Every live result is still defined, and no other live register is overwritten.

use smallvec::SmallVec;

use super::checker::{Checker, MatchRole};
use crate::analysis::access;
use crate::analysis::liveness::union_masks;
use crate::mir::{Instr, InstrId, Operand, Reg, RegFlags, RegOperand};
use crate::target::Opcode;
use crate::transform::rewrite::{InsertPosition, Insertion, Rewrite};
use crate::transform::violation::{CheckResult, Violation};

pub(super) fn check_results(checker: Checker, rewrite: &mut Rewrite) -> CheckResult {
    let function = checker.function;
    let keeps_defs =
        |edit: &Insertion| access::writes(&edit.instr).eq(access::writes(&function[edit.anchor]));
    if rewrite.edited_sources.is_none() && !rewrite.as_single_edit().is_some_and(keeps_defs) {
        for index in 0..rewrite.insertions.len() {
            check_clobbers(checker, &rewrite.insertions[index], rewrite)?;
            inherit_dead_flags(checker, index, rewrite);
        }
        for index in 0..rewrite.removals.len() {
            let id = rewrite.removals[index];
            access::writes(&function[id]).try_for_each(|def| check_removed_def(checker, id, def, rewrite))?;
        }
    }
    for matched in checker.matched.iter().filter(|matched| matched.role == MatchRole::Def && !matched.is_kept)
    {
        if rewrite.replacements(matched.id).next().is_some()
            && let Some(reg) =
                matched.named_defs().find(|&reg| function.live_after(matched.id, reg, &rewrite.removals) != 0)
        {
            return Err(Violation::SharedDef(reg).at(matched.id));
        }
    }
    Ok(())
}

/// The lanes of `reg` that may be read after `id` once the rewrite is committed. An instruction outside the
/// sequence that is edited in place still reads the sources of its edit.
fn live_after_rewrite(checker: Checker, id: InstrId, reg: Reg, rewrite: &Rewrite) -> u64 {
    let live = checker.function.live_after(id, reg, &rewrite.removals);
    let still_reads = |other: InstrId| {
        let is_reading_edit = |insertion: &Insertion| {
            (insertion.anchor, insertion.based_on) == (other, Some(other))
                && access::may_read(checker.function, &insertion.instr, reg)
        };
        other != id && rewrite.insertions.iter().any(is_reading_edit) && !checker.is_in_sequence(other)
    };
    if !rewrite.removals.iter().any(|&other| still_reads(other)) {
        return live;
    }
    let ignored: Vec<_> = rewrite.removals.iter().copied().filter(|&other| !still_reads(other)).collect();
    live | checker.function.live_after(id, reg, &ignored)
}

/// The lanes of `old_def`, a result of `old_id`, that `insertion` redefines with the same meaning.
///
/// Two opcodes may both write `$scc` with different meanings. So an implicit result counts only if the
/// instruction is an edit of the old one or has its opcode, or if the rule names the result without `dead`.
fn redefined_lanes(checker: Checker, insertion: &Insertion, old_id: InstrId, old_def: &RegOperand) -> u64 {
    let (new, old, reg) = (&insertion.instr, &checker.function[old_id], old_def.reg);
    if access::writes(new).any(|def| def.reg == reg) && access::is_extra_write(old, old_def) {
        return u64::MAX;
    }
    let explicit_defs = || access::writes(new).filter(|def| !def.flags.contains(RegFlags::IMPLICIT));
    // An indirect write names its register only as an `implicit-def`.
    if insertion.names_implicit_defs && explicit_defs().next().is_none() {
        return union_masks(access::writes(new), reg);
    }
    let is_marked_dead =
        |def: &RegOperand| def.reg == reg && def.flags.contains(RegFlags::DEAD | RegFlags::IMPLICIT);
    let has_same_meaning = (insertion.names_implicit_defs && !access::writes(new).any(is_marked_dead))
        || insertion.based_on == Some(old_id)
        || new.opcode == old.opcode;
    union_masks(explicit_defs(), reg) | if has_same_meaning { access::overwritten(new, reg) } else { 0 }
}

fn check_removed_def(checker: Checker, id: InstrId, def: &RegOperand, rewrite: &mut Rewrite) -> CheckResult {
    let (function, reg) = (checker.function, def.reg);
    let old = &function[id];
    let redefined = rewrite
        .insertions
        .iter()
        .fold(0, |mask, insertion| mask | redefined_lanes(checker, insertion, id, def));
    let missing = access::lanes(function, reg) & !redefined & !rewrite.clobbered_lanes(reg);
    if missing == 0
        || matches!(reg, Reg::Phys(phys_reg) if def.flags.contains(RegFlags::DEAD) && !function.info().reserved(phys_reg))
        || rewrite.renames.iter().any(|&(vreg, _)| reg == vreg.into())
    {
        return Ok(());
    }
    let live = live_after_rewrite(checker, id, reg, rewrite);
    // If a later instruction of the sequence overwrites the lanes, its result is the live one, and has its own check.
    let is_later = |other| {
        function.precedes_in_block(id, other) && checker.is_in_sequence(other) && checker.is_in_sequence(id)
    };
    let later = rewrite.removals.iter().filter(|&&other| is_later(other));
    if missing & live == 0
        || missing & !later.fold(0, |mask, &other| mask | access::overwritten(&function[other], reg)) == 0
    {
        return Ok(());
    }
    // A rule that names the register asserts that it already holds the value, as a source or from a kept definition.
    let is_named = checker
        .matched
        .iter()
        .any(|matched| matched.id == id && matched.named_defs().any(|named| named == reg));
    let is_source =
        access::reads(old).any(|source| source.reg == reg && !source.flags.contains(RegFlags::IMPLICIT));
    let has_kept_def = checker.matched.iter().any(|matched| {
        !rewrite.removes(matched.id)
            && matched.named_defs().any(|named| access::covers(named, reg))
            && function.dominates(matched.id, id)
    });
    if is_named && !rewrite.may_write(reg) && (is_source || has_kept_def) {
        rewrite.extended_ranges.push((id, reg));
        return Ok(());
    }
    // An extra `implicit-def` only tells LLVM that the register is defined from here on. An `IMPLICIT_DEF` does
    // the same, but discards the earlier values of the other lanes.
    if !access::is_extra_write(old, def)
        || matches!(reg, Reg::Phys(_))
            && function.is_defined_before(id, reg, live & !access::overwritten(old, reg))
    {
        return Err(Violation::LiveResult(reg).at(id));
    }
    let implicit_def = Instr::new(Opcode::IMPLICIT_DEF, vec![Operand::with_flags(reg, RegFlags::DEF)]);
    rewrite.insert(Insertion::new(Instr { origin: old.origin, ..implicit_def }, id, InsertPosition::Replace));
    Ok(())
}

/// The results of the removed instructions.
fn removed_defs<'a>(
    checker: Checker<'a>,
    removals: &'a [InstrId],
) -> impl Iterator<Item = (InstrId, &'a RegOperand)> {
    removals.iter().flat_map(move |&id| access::writes(&checker.function[id]).map(move |def| (id, def)))
}

fn check_clobbers(checker: Checker, insertion: &Insertion, rewrite: &Rewrite) -> CheckResult {
    let (function, anchor) = (checker.function, insertion.anchor);
    for reg in access::writes(&insertion.instr).map(|def| def.reg) {
        // A dead implicit result, such as `$scc`, frees its register only at its own position.
        let freed = removed_defs(checker, &rewrite.removals)
            .filter(|&(id, def)| id == anchor || !def.flags.contains(RegFlags::DEAD | RegFlags::IMPLICIT));
        let clobbered = access::lanes(function, reg)
            & !union_masks(freed.map(|(_, def)| def), reg)
            & !rewrite.clobbered_lanes(reg);
        let live = match reg {
            _ if clobbered == 0 => 0,
            Reg::Virt(vreg, _) if function.defs(vreg).is_empty() => 0,
            Reg::Virt(..) if function.is_stable(reg) => clobbered,
            // Away from the root, a rule writes a virtual register only to restore its value.
            Reg::Virt(..) if anchor != rewrite.root => 0,
            _ if insertion.position == InsertPosition::Before => function.live_before(anchor, reg, &[]),
            _ => live_after_rewrite(checker, anchor, reg, rewrite),
        };
        if live & clobbered != 0 {
            return Err(Violation::ClobbersLiveReg(reg).at(anchor));
        }
    }
    Ok(())
}

/// An implicit result is dead if that of the replaced instruction was, unless it also takes over the live
/// result of a later removed instruction.
fn inherit_dead_flags(checker: Checker, index: usize, rewrite: &mut Rewrite) {
    let Insertion { instr, anchor, .. } = &mut rewrite.insertions[index];
    if instr.bundled || instr.opcode == Opcode::BUNDLE {
        return;
    }
    let implicit_defs = access::writes(instr).filter(|def| def.flags.contains(RegFlags::IMPLICIT));
    for reg in SmallVec::<Reg, 2>::from_iter(implicit_defs.map(|def| def.reg)) {
        let old_defs = || {
            let defs = removed_defs(checker, &rewrite.removals).filter(|(_, def)| def.reg == reg);
            defs.map(|(id, def)| (id, def.flags.contains(RegFlags::DEAD)))
        };
        if !old_defs().any(|(id, is_dead)| id == *anchor && is_dead) {
            continue;
        }
        let is_live =
            old_defs().any(|(id, is_dead)| !is_dead && checker.function.precedes_in_block(*anchor, id));
        let operands = instr.operands.iter_mut().filter_map(Operand::as_reg_mut);
        for def in operands.filter(|operand| operand.reg == reg && operand.flags.contains(RegFlags::DEF)) {
            def.flags.set(RegFlags::DEAD, !is_live);
        }
    }
}
