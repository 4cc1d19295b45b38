//! After the rewrite, every definition still dominates its uses and means the same there.

use super::checker::{Checker, MatchRole, MatchedInstr, reads_reg};
use super::motion::check_move;
use crate::analysis::{IndexedFunction, access};
use crate::mir::{Instr, InstrId, Operand, Reg, RegFlags, RegOperand, VReg};
use crate::target::Opcode;
use crate::transform::rewrite::{InsertPosition, Insertion, Rewrite};
use crate::transform::violation::{CheckResult, Violation};

pub(super) fn check_dominance(checker: Checker, rewrite: &Rewrite) -> CheckResult {
    for insertion in &rewrite.insertions {
        if rewrite.edited_sources.is_none() {
            check_moved_defs(checker, insertion, rewrite)?;
        }
        for index in rewrite.changed_indexes(&insertion.instr) {
            if let Operand::Reg(source) = &insertion.instr.operands[index]
                && access::is_read(source)
            {
                check_source(checker, insertion, source.reg, rewrite)?;
            }
        }
    }
    rewrite.renames.iter().try_for_each(|&(old, new)| check_renamed_uses(checker, old, new, rewrite))
}

/// Whether a definition at `def` dominates the uses of `vreg` in `user`. A PHI reads at the end of a predecessor.
fn dominates_uses(function: &IndexedFunction, def: InstrId, user: InstrId, vreg: VReg) -> bool {
    match &function[user] {
        phi if phi.opcode == Opcode::PHI => dominates_incoming_blocks(function, def, phi, vreg),
        _ => function.dominates(def, user),
    }
}

fn dominates_incoming_blocks(function: &IndexedFunction, def: InstrId, phi: &Instr, vreg: VReg) -> bool {
    phi.operands[1..].as_chunks::<2>().0.iter().all(|pair| match *pair {
        [Operand::Reg(incoming), Operand::Block(block)] if incoming.reg.as_vreg() == Some(vreg) => {
            function.dominators().dominates(function.block_of(def), block)
        }
        _ => true,
    })
}

/// Checks each result that `insertion` takes over from an instruction that is removed at another position.
fn check_moved_defs(checker: Checker, insertion: &Insertion, rewrite: &Rewrite) -> CheckResult {
    let (function, anchor) = (checker.function, insertion.anchor);
    // `check_motion` has already moved the sequence to the root.
    if anchor == rewrite.root && rewrite.removals.iter().all(|&id| checker.is_in_sequence(id)) {
        return Ok(());
    }
    for &removed in rewrite.removals.iter().filter(|&&removed| removed != anchor) {
        let is_moved = |def: &&RegOperand| {
            !def.flags.contains(RegFlags::IMPLICIT) && access::overwritten(&function[removed], def.reg) != 0
        };
        for def in access::writes(&insertion.instr).filter(is_moved) {
            let (Reg::Virt(vreg, _), true) = (def.reg, function.is_stable(def.reg)) else {
                check_move(checker, &insertion.instr, removed, anchor)?;
                continue;
            };
            for user in function.non_debug_users(vreg).into_iter().filter(|&user| !rewrite.removes(user)) {
                let precedes_anchor = user == anchor
                    && insertion.position != InsertPosition::After
                    && function[user].opcode != Opcode::PHI;
                if !precedes_anchor && !dominates_uses(function, anchor, user, vreg) {
                    return Err(Violation::UndefinedSource(def.reg).at(user));
                }
            }
        }
    }
    Ok(())
}

/// Checks that the definition of `reg`, if it is an SSA value, dominates `insertion`.
fn check_source(checker: Checker, insertion: &Insertion, reg: Reg, rewrite: &Rewrite) -> CheckResult {
    let (function, anchor) = (checker.function, insertion.anchor);
    let (Reg::Virt(vreg, _), true) = (reg, matches!(reg, Reg::Virt(..)) && function.is_stable(reg)) else {
        return Ok(());
    };
    let Some(def) = function.unique_def(vreg) else { return Ok(()) };
    if rewrite.removes(def) {
        let redefines =
            |other: &Insertion| !std::ptr::eq(other, insertion) && access::may_write(&other.instr, reg);
        return if rewrite.insertions.iter().any(redefines) {
            Ok(())
        } else {
            Err(Violation::UndefinedSource(reg).into())
        };
    }
    let (is_phi, is_anchor_phi) =
        (insertion.instr.opcode == Opcode::PHI, function[anchor].opcode == Opcode::PHI);
    if is_phi == is_anchor_phi && reads_reg(&function[anchor], reg) {
        return Ok(());
    }
    // In a tree pattern, the operands of each matched definition dominate the root. That needs no dominator tree.
    let is_tree_root = anchor == rewrite.root
        && (is_phi || !is_anchor_phi)
        && checker.matched.iter().all(|matched| matched.role == MatchRole::Def || matched.id == anchor);
    let has_operand = |matched: &MatchedInstr| {
        matched.role == MatchRole::Def
            && matched.instr.opcode != Opcode::PHI
            && (matched.id == def || reads_reg(matched.instr, reg))
    };
    let is_dominated = (is_tree_root && checker.matched.iter().any(has_operand))
        || (def == anchor && insertion.position == InsertPosition::After)
        || if is_phi {
            dominates_incoming_blocks(function, def, &insertion.instr, vreg)
        } else {
            function.dominates(def, anchor)
        };
    if !is_dominated {
        return Err(Violation::UndefinedSource(reg).into());
    }
    check_temporal_divergence(checker, reg, anchor)
}

/// A vector instruction in a loop copies a scalar in each lane's last iteration. After a divergent exit, the
/// scalar `reg` itself has only the value of the wave's last iteration, so `user` must not read it instead.
fn check_temporal_divergence(checker: Checker, reg: Reg, user: InstrId) -> CheckResult {
    let (function, user_block) = (checker.function, checker.function.block_of(user));
    let Some(def) = reg.as_vreg().and_then(|vreg| function.unique_def(vreg)) else { return Ok(()) };
    if function.block_of(def) == user_block || !access::is_scalar(function, reg) {
        return Ok(());
    }
    for matched in checker.matched {
        let inside = [function.block_of(def), function.block_of(matched.id)];
        if inside[1] != user_block
            && access::depends_on_exec(function, matched.instr)
            && function.loop_info().exits_divergent_loop(function, inside, user_block)
        {
            return Err(Violation::DivergentLoop(reg).at(matched.id));
        }
    }
    Ok(())
}

fn check_renamed_uses(checker: Checker, old: VReg, new: Reg, rewrite: &Rewrite) -> CheckResult {
    let function = checker.function;
    let Reg::Virt(new_vreg, _) = new else { return Ok(()) };
    let (existing_def, inserted_def) = (
        function.unique_def(new_vreg),
        rewrite.insertions.iter().find(|insertion| access::may_write(&insertion.instr, new)),
    );
    if existing_def.is_some_and(|def| rewrite.removes(def)) && inserted_def.is_none() {
        return Err(Violation::UndefinedSource(new).into());
    }
    let new_def = existing_def.or(inserted_def.map(|insertion| insertion.anchor));
    // If `new_def` dominates the old definition, it dominates all the uses.
    let unproven_def = new_def.filter(|&new_def| {
        function
            .unique_def(old)
            .is_some_and(|old_def| new_def != old_def && !function.dominates(new_def, old_def))
    });
    if unproven_def.is_none() && !access::is_scalar(function, new) {
        return Ok(());
    }
    for user in function.non_debug_users(old).into_iter().filter(|&user| !rewrite.removes(user)) {
        if unproven_def.is_some_and(|def| !dominates_uses(function, def, user, old)) {
            return Err(Violation::UndefinedSource(new).at(user));
        }
        check_temporal_divergence(checker, new, user)?;
    }
    Ok(())
}
