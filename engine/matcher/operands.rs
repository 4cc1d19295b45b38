//! What operand patterns mean, for both interpreters.

use super::value::Value;
use crate::analysis::{IndexedFunction, access, is_in_bundle};
use crate::dsl::{Key, Line, Rule, Shape, Slot};
use crate::mir::{InstrId, Reg, RegFlags};
use crate::target::{Opcode, OperandName, PhysReg, Property, SubReg};

/// Whether any pattern may match `opcode`: it is in the target description, and no bundle header or debug value.
pub fn is_matchable(opcode: Opcode) -> bool {
    !matches!(opcode, Opcode::UNKNOWN | Opcode::BUNDLE) && !opcode.has(Property::Debug)
}

/// Whether a search may start at `id`: it is present, and not debug, opaque or in a bundle.
#[inline]
pub fn can_start_match(function: &IndexedFunction, id: InstrId) -> bool {
    let instr = &function[id];
    function.is_present(id)
        && !access::is_debug(instr)
        && instr.opaque.is_none()
        && !is_in_bundle(function, id)
}

/// Whether `pattern` has a field for the operand called `name`.
pub fn has_field(pattern: &Line, name: Option<OperandName>) -> bool {
    pattern.fields.iter().any(|(key, _)| matches!(key, Key::Name(field) if Some(*field) == name))
}

/// The size of the narrowest tuple that has every part that `rule` names of a variable.
pub fn get_tuple_dwords(rule: &Rule, variable: Slot) -> u32 {
    let ends = rule.lines.iter().flat_map(Line::patterns).filter_map(|pattern| match pattern.shape {
        Shape::Part(slot, sub) if slot == variable => Some(u32::from(sub.first) + u32::from(sub.halves)),
        _ => None,
    });
    ends.max().unwrap_or(0).div_ceil(2)
}

/// The whole register that `operand` is a part of: any part, or the given part of a tuple of that many dwords.
pub fn get_enclosing_register(operand: Value, part: Option<(SubReg, u32)>) -> Option<Value> {
    let whole = match (operand.reg()?, part) {
        (Reg::Virt(_, actual), Some((expected, _))) if actual != expected => return None,
        (Reg::Virt(vreg, _), _) => Reg::Virt(vreg, SubReg::NONE),
        (_, None) => return Some(operand),
        (Reg::Phys(reg), Some((sub, dword_count))) if reg.is_general() => {
            let tuple = PhysReg::general(
                reg.bank(),
                reg.number().checked_sub(u32::from(sub.first) / 2)?,
                32 * dword_count,
            )?;
            Reg::Phys(Some(tuple).filter(|&tuple| tuple != reg && tuple.part(sub) == Some(reg))?)
        }
        _ => return None,
    };
    Some(operand.with_reg(whole, RegFlags::UNDEF))
}

/// The register, if `operand` is a read marked `undef` of the result `bound`. Outside SSA such a read does not see
/// the value.
#[inline]
pub fn find_undefined_read(bound: Value, operand: Value) -> Option<Reg> {
    let (Value::Reg(written, _), Value::Reg(read, _)) = (bound, operand) else { return None };
    let is_undefined = read.flags & (RegFlags::UNDEF | RegFlags::DEF) == RegFlags::UNDEF;
    (is_undefined && written.flags.contains(RegFlags::DEF)).then_some(read.reg)
}
