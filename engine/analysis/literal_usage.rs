//! The 32-bit literals of a function: the constants that have no inline encoding.

use rustc_hash::FxHashMap;

use super::scalar_values::materialized_constant;
use crate::mir::{Function, Instr, InstrId, Operand};
use crate::target::OperandType;

/// The operand index and the value of the first 32-bit source of `instr` that is a literal.
pub fn find_literal_operand(function: &Function, instr: &Instr) -> Option<(usize, i64)> {
    for (index, (operand, info)) in instr.operands.iter().zip(instr.opcode.operands()).enumerate() {
        if let Operand::Imm(value) | Operand::Symbolic(_, value) = *operand
            && value != 0
            && info.ty().is_source()
            && info.ty().bits() == Some(32)
            && !function.subtarget().is_inline((value as i32).into(), OperandType::I32)
        {
            return Some((index, (value as i32).into()));
        }
    }
    None
}

/// Each literal with the instructions that have it as a source or move it to a scalar register, by
/// descending number of instructions.
pub fn collect_literal_users(function: &Function) -> Vec<(i64, Vec<InstrId>)> {
    let mut users = FxHashMap::<i64, Vec<InstrId>>::default();
    for id in function.all_instrs() {
        let instr = &function[id];
        let moved = materialized_constant(instr)
            .filter(|&value| !function.subtarget().is_inline(value, OperandType::I32));
        if let Some(value) = moved.or_else(|| Some(find_literal_operand(function, instr)?.1)) {
            users.entry(value).or_default().push(id);
        }
    }
    let mut users = Vec::from_iter(users);
    users.sort_unstable_by_key(|(value, instrs)| (std::cmp::Reverse(instrs.len()), *value));
    users
}
