//! Repair of `killed` and `dead` flags and of live-in lists. A flag stays only where it is provably still true.

use smallvec::SmallVec;

use super::editor::Editor;
use super::rewrite::{InsertPosition, Insertion, Rewrite, is_identity_copy};
use crate::analysis::access;
use crate::analysis::liveness::{split_into_dwords, union_masks};
use crate::mir::{Function, InstrId, Operand, Reg, RegFlags, RegOperand};
use crate::target::Opcode;

/// Repairs the flags of the new instructions, and those of the function that they invalidate. It also drops
/// the identity copies. Call it before any instruction of `rewrite` is inserted or removed.
pub(super) fn repair_flags(editor: &mut Editor, rewrite: &mut Rewrite) {
    let Rewrite { insertions, extended_ranges, .. } = rewrite;
    if insertions.iter().any(|insertion| is_identity_copy(&insertion.instr)) {
        let copies = insertions.iter().filter(|insertion| is_identity_copy(&insertion.instr));
        extended_ranges.extend(copies.filter_map(|copy| Some((copy.anchor, copy.instr.regs().next()?.reg))));
        insertions.retain(|insertion| !is_identity_copy(&insertion.instr));
    }
    for index in 0..rewrite.insertions.len() {
        // A bundle header repeats the operands of its members.
        if rewrite.insertions[index].instr.opcode != Opcode::BUNDLE {
            for operand_index in rewrite.changed_indexes(&rewrite.insertions[index].instr) {
                repair_new_operand(editor, rewrite, index, operand_index);
            }
        }
    }
    for &(user, reg) in &rewrite.extended_ranges {
        // A removed definition would hide the earlier uses of the value from the backward scan.
        for &id in rewrite.removals.iter().filter(|_| matches!(reg, Reg::Phys(_))) {
            let is_redefined =
                |insertion: &Insertion| insertion.anchor == id && access::may_write(&insertion.instr, reg);
            if access::overwritten(&editor[id], reg) != 0
                && !rewrite.insertions.iter().any(is_redefined)
                && editor.dominates(id, user)
            {
                extend_live_range(editor, id, reg);
            }
        }
        extend_live_range(editor, user, reg);
        // The new instructions were copied earlier, and may still have the flags that this has cleared.
        for insertion in &mut rewrite.insertions {
            let is_at_root = insertion.anchor == rewrite.root;
            for operand in insertion.instr.operands.iter_mut().filter_map(Operand::as_reg_mut) {
                if access::overlaps(access::whole(operand.reg), access::whole(reg)) {
                    operand.flags -= match reg {
                        _ if !is_at_root => RegFlags::KILLED | RegFlags::DEAD,
                        Reg::Virt(..) => RegFlags::KILLED,
                        _ => RegFlags::empty(),
                    };
                }
            }
        }
    }
}

/// Clears a flag of one operand that may be false, and records the range extension that the operand needs.
fn repair_new_operand(function: &Function, rewrite: &mut Rewrite, index: usize, operand_index: usize) {
    let (earlier, rest) = rewrite.insertions.split_at_mut(index);
    let Some((insertion, later)) = rest.split_first_mut() else { return };
    let (anchor, position, opcode) = (insertion.anchor, insertion.position, insertion.instr.opcode);
    let is_single_edit = insertion.is_in_place_edit() && earlier.is_empty() && later.is_empty();
    let Operand::Reg(operand) = &mut insertion.instr.operands[operand_index] else { return };
    if is_single_edit && function[anchor].regs().any(|old| old == operand) {
        return;
    }
    let reg = operand.reg;
    let is_read_later = || later.iter().any(|other| union_masks(access::reads(&other.instr), reg) != 0);
    if operand.flags.contains(RegFlags::DEF) {
        if operand.flags.contains(RegFlags::DEAD) && is_read_later() {
            operand.flags -= RegFlags::DEAD;
        }
        return;
    }
    let is_defined_earlier = earlier
        .iter()
        .any(|other| other.instr.opcode != Opcode::BUNDLE && access::may_write(&other.instr, reg));
    let is_replaced_use =
        |old: &&RegOperand| position == InsertPosition::Replace && access::covers(old.reg, reg);
    let mut replaced_uses = access::reads(&function[anchor]).filter(is_replaced_use).peekable();
    if replaced_uses.peek().is_none() && !is_defined_earlier && !operand.flags.contains(RegFlags::UNDEF) {
        let next = function.next(anchor).filter(|_| position == InsertPosition::After);
        rewrite.extended_ranges.push((next.unwrap_or(anchor), reg));
    }
    if !operand.flags.contains(RegFlags::KILLED) {
        return;
    }
    // The rule's own `killed` holds for a declared temporary, unless its next access is a read.
    let next_access = later.iter().find(|other| union_masks(other.instr.regs(), reg) != 0);
    let ends_temporary = is_defined_earlier
        && rewrite.clobbered.contains(&reg)
        && next_access.is_none_or(|other| !access::may_read(function, &other.instr, reg));
    let was_killed = replaced_uses.any(|old| old.flags.contains(RegFlags::KILLED));
    let is_newly_tied = insertion.based_on != Some(anchor)
        && opcode.operands().get(operand_index).is_some_and(|info| info.tied_to().is_some());
    if !ends_temporary && (!was_killed || is_defined_earlier || is_read_later() || is_newly_tied) {
        operand.flags -= RegFlags::KILLED;
    }
}

/// Updates flags and live-in lists so that the value of `reg` stays live until just before `user`.
pub(super) fn extend_live_range(editor: &mut Editor, user: InstrId, reg: Reg) {
    let phys_reg = match reg {
        Reg::None => return,
        Reg::Virt(vreg, _) => return editor.clear_kill_flags(vreg),
        Reg::Phys(phys_reg) => phys_reg,
    };
    let is_reserved = editor.info().reserved(phys_reg);
    if is_reserved && !phys_reg.is_general() {
        return;
    }
    let mut worklist =
        SmallVec::<_, 2>::from([(editor.block_of(user), editor.prev(user), access::lanes(editor, reg))]);
    while let Some((block, mut current, mut mask)) = worklist.pop() {
        while mask != 0
            && let Some(id) = current
        {
            current = editor.prev(id);
            let instr = &editor[id];
            if !instr.regs().any(|operand| access::overlaps(operand.reg, reg)) || access::is_debug(instr) {
                continue;
            }
            let (written, is_bundled) = (union_masks(access::writes(instr), reg), instr.bundled);
            // A use of a wider tuple proves nothing: the verifier accepts one whose part was killed earlier.
            let read =
                union_masks(access::reads(instr).filter(|source| access::covers(reg, source.reg)), reg);
            if mask & written != 0 {
                editor.clear_flag(id, reg, RegFlags::DEAD);
            }
            if mask & !written != 0 {
                editor.clear_flag(id, reg, RegFlags::KILLED);
            }
            // The scan continues to the header of a bundle, which repeats the flags of the members.
            if !is_bundled {
                mask &= !(written | read);
            }
        }
        mask &= !editor.live_in(block, reg);
        if mask == 0 || !editor.tracks_liveness() || is_reserved {
            continue;
        }
        let missing = split_into_dwords(phys_reg, mask).map(|dword| (dword, u64::MAX));
        editor.unindexed_mut().block_mut(block).live_ins.extend(missing);
        worklist.extend(editor.cfg().predecessors(block).iter().map(|&from| (from, editor.last(from), mask)));
    }
}
