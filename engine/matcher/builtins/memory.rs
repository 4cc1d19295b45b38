//! Built-ins on memory operands.

use crate::dsl::builtins::Memory;
use crate::matcher::value::Value;
use crate::mir::{Function, Instr, MemoryFlags};

/// The queries on memory operands have no value for an instruction without any.
pub(super) fn query_memory(function: &Function, builtin: Memory, instr: &Instr) -> Option<Value> {
    let operands = function.memory_operands(instr).iter();
    Some(match builtin {
        Memory::Size => operands.map(|operand| operand.size).reduce(|a, b| a?.checked_add(b?))??.into(),
        Memory::Alignment => operands.map(|operand| operand.alignment()).min()?.into(),
        Memory::AddressSpace => operands
            .map(|operand| Some(operand.address_space))
            .reduce(|a, b| if a == b { a } else { None })??
            .into(),
        Memory::Ordering => {
            operands.map(|operand| operand.ordering.map_or(0, |ordering| ordering as u32 + 1)).max()?.into()
        }
        Memory::Flags => {
            let flags = operands
                .map(|operand| operand.flags)
                .reduce(|a, b| a & b | (a | b) & MemoryFlags::VOLATILE)?;
            u32::from(flags.bits()).into()
        }
    })
}
