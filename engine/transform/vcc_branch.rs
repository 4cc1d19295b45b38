//! Hiding the branch masks that `si-pre-emit-peephole` would simplify wrongly.
//!
//! That pass folds `$vcc = $exec & mask` into a branch on `$vcc`. It ignores a live `$scc`, erases a move that
//! also defines other registers, and misreads conditional moves, symbols and `$exec` as the mask. Scheduling and
//! tail duplication come first, so distances and block boundaries prove nothing.

use super::editor::Editor;
use crate::analysis::{IndexedFunction, access};
use crate::mir::{Instr, InstrId, Operand, Reg, RegFlags};
use crate::target::{Bitwise, Opcode, PhysReg, Property};

/// The most instructions and blocks that the search for the definitions of one mask visits.
const MAX_SEARCH_STEPS: usize = 4000;

/// Adds `$vcc = KILL $vcc` after each misread branch mask. It emits no code, and hides the mask from the pass.
pub fn shield_branch_masks(editor: &mut Editor) {
    let vcc = Reg::Phys(editor.subtarget().vcc());
    for id in Vec::from_iter(editor.all_instrs().filter(|&id| is_misread_branch_mask(editor, id))) {
        if editor.live_after(id, vcc, &[]) != 0 {
            let operands = [RegFlags::DEF, RegFlags::empty()].map(|flags| Operand::with_flags(vcc, flags));
            editor.insert_after(
                id,
                Instr { origin: editor[id].origin, ..Instr::new(Opcode::KILL, operands.into()) },
            );
        }
    }
}

/// Whether `id` computes a branch mask that the pass would miscompile.
fn is_misread_branch_mask(function: &IndexedFunction, id: InstrId) -> bool {
    let (instr, subtarget) = (&function[id], function.subtarget());
    let is_reg =
        |operand: &Operand, reg| operand.as_reg().is_some_and(|operand| operand.reg == Reg::Phys(reg));
    let [result, first, second, ..] = &instr.operands[..] else { return false };
    if !is_reg(result, subtarget.vcc()) || !subtarget.is_branch_mask(instr.opcode) {
        return false;
    }
    let mask = match (is_reg(first, subtarget.exec()), is_reg(second, subtarget.exec())) {
        (true, _) => second,
        (false, true) => first,
        (false, false) => return false,
    };
    let is_branch = |&user: &InstrId| function[user].opcode.has(Property::Branch);
    let is_shielded = function.next(id).is_some_and(|next| {
        function[next].opcode == Opcode::KILL
            && access::may_write(&function[next], Reg::Phys(subtarget.vcc()))
    });
    if is_shielded
        || function.find_reached_uses(id, subtarget.vcc()).is_some_and(|users| !users.iter().any(is_branch))
    {
        return false;
    }
    let reg = match mask {
        Operand::Imm(_) | Operand::Symbolic(..) => return false,
        Operand::Reg(operand) => operand.reg,
        _ => return true,
    };
    let is_misread = |def: InstrId| {
        let def = &function[def];
        if def.opcode.has(Property::Vopc) {
            return function.live_after(id, Reg::Phys(PhysReg::SCC), &[]) != 0;
        }
        let is_constant = def.opcode.has(Property::MoveImm) && matches!(def.get_immediate(1), Some(0 | -1));
        let is_exact = def.opcode.bitwise() == Some(Bitwise::Move)
            && access::writes(def).all(|result| result.reg == reg);
        let defines_mask = access::writes(def).any(|result| access::covers(result.reg, reg));
        is_constant && defines_mask && (!is_exact || is_reg(mask, subtarget.exec()))
    };
    !function.all_reaching_defs(id, reg, MAX_SEARCH_STEPS, |def| !def.is_some_and(is_misread))
}
