//! The operations that need no function, which the evaluator and the partial evaluator share.

use super::ir::Predicate;
use super::value::Value;
use crate::dsl::Binary;
use crate::target::Opcode;

/// An arithmetic operator or an ordering; `None` for the other operators and where the result is undefined.
#[inline]
pub fn apply_integer_operator(operator: Binary, a: i64, b: i64) -> Option<Value> {
    let count = || u32::try_from(b).ok();
    Some(match operator {
        Binary::Less => (a < b).into(),
        Binary::LessOrEqual => (a <= b).into(),
        Binary::Greater => (a > b).into(),
        Binary::GreaterOrEqual => (a >= b).into(),
        Binary::BitOr => (a | b).into(),
        Binary::BitXor => (a ^ b).into(),
        Binary::BitAnd => (a & b).into(),
        Binary::ShiftLeft => a.unbounded_shl(count()?).into(),
        Binary::ShiftRight => a.unbounded_shr(count()?).into(),
        Binary::Add => a.wrapping_add(b).into(),
        Binary::Subtract => a.wrapping_sub(b).into(),
        Binary::Multiply => a.wrapping_mul(b).into(),
        Binary::Divide => a.checked_div(b)?.into(),
        Binary::Remainder => a.checked_rem(b)?.into(),
        _ => return None,
    })
}

/// The index that an operand name or a number stands for.
#[inline]
pub fn get_operand_index(opcode: Opcode, key: Value) -> Option<usize> {
    match key {
        Value::OperandName(name) => opcode.operand_index(name),
        _ => usize::try_from(key.int()?).ok(),
    }
}

/// An immediate means only as many bits as its operand has.
pub fn get_operand_bits(opcode: Opcode, index: usize) -> u32 {
    opcode.operands().get(index).and_then(|info| info.ty().bits()).unwrap_or(64)
}

/// Whether an instruction with `opcode` passes `predicate`, if the opcode decides that.
#[inline]
pub fn test_opcode(predicate: &Predicate, opcode: Opcode) -> Option<bool> {
    match predicate {
        Predicate::OpcodeIn(set) => Some(set.contains(opcode)),
        Predicate::Property(property) => Some(opcode.has(*property)),
        _ => None,
    }
}
