//! Every new generic instruction is well-typed, and its new registers have a bank where they need one.

use super::checker::SymbolicConstants;
use crate::analysis::access;
use crate::mir::{Function, Instr, InstrFlags, Operand, Reg, RegFlags, VRegInfo};
use crate::target::{GenericImmediate, Property, RegisterBank};
use crate::transform::rewrite::Rewrite;
use crate::transform::violation::Violation;

/// Assertions about the values of the sources, which a changed instruction may break.
const POISON_FLAGS: InstrFlags = InstrFlags::NUW
    .union(InstrFlags::NSW)
    .union(InstrFlags::EXACT)
    .union(InstrFlags::NNEG)
    .union(InstrFlags::DISJOINT)
    .union(InstrFlags::NUSW)
    .union(InstrFlags::SAMESIGN)
    .union(InstrFlags::INBOUNDS);

/// Completes the new generic instructions of `rewrite`, and checks their types.
pub(super) fn check_types(
    function: &Function,
    symbols: Option<&dyn SymbolicConstants>,
    rewrite: &mut Rewrite,
) -> Result<(), Violation> {
    for index in 0..rewrite.insertions.len() {
        if !rewrite.placeholders.is_empty() {
            assign_banks(function, index, rewrite);
        }
        let (based_on, instr) = (rewrite.insertions[index].based_on, &mut rewrite.insertions[index].instr);
        let opcode = instr.opcode;
        if !opcode.has(Property::Generic) {
            continue;
        }
        let operands = instr.operands[..instr.explicit_count()].to_vec();
        if opcode.get_generic_immediate() == Some(GenericImmediate::Integer) {
            truncate_constant(function, symbols, instr);
        } else if let Some(symbols) = symbols {
            operands.iter().filter_map(Operand::as_int).for_each(|number| symbols.concretize(number));
        }
        if let Some(old) = based_on.map(|id| &function[id])
            && (old.opcode != opcode || old.operands != instr.operands)
        {
            instr.flags -= old.flags & POISON_FLAGS;
        }
        let result_count = operands.iter().take_while(|operand| operand.is(RegFlags::DEF)).count();
        let args = Vec::from_iter(operands.iter().map(|operand| function.get_generic_arg(operand)));
        opcode.check_types(result_count, &args).map_err(|error| Violation::IllTyped(opcode, error))?;
    }
    Ok(())
}

/// Whether `new` may replace the generic register `old`; `None` if their classes decide that.
pub(super) fn can_replace_generic(function: &Function, old: Reg, new: Reg) -> Option<bool> {
    let describe =
        |reg| (function.get_type(reg), function.get_register_bank(reg), access::class_of(function, reg));
    match (describe(old), describe(new)) {
        ((old_type, _, Some(_)), (new_type, _, Some(_))) if old_type == new_type => None,
        (expected, actual) => Some(actual == expected),
    }
}

/// After `regbankselect` every register needs a bank. A new result of the insertion at `index` is uniform if
/// the root's result and all its own sources are, and otherwise a lane mask or a VGPR.
fn assign_banks(function: &Function, index: usize, rewrite: &mut Rewrite) {
    let get_bank = |reg| function.get_register_bank(reg);
    let Some(root_bank) = function[rewrite.root].regs().find_map(|operand| get_bank(operand.reg)) else {
        return;
    };
    let instr = &rewrite.insertions[index].instr;
    let is_uniform = access::reads(instr)
        .filter_map(|source| get_bank(source.reg))
        .chain([root_bank])
        .all(|bank| bank == RegisterBank::Sgpr);
    for old in Vec::from_iter(access::writes(instr).filter_map(|def| def.reg.as_vreg())) {
        let (Some(serial), Some(ty), None) =
            (old.placeholder_serial(), function.get_type(old.into()), get_bank(old.into()))
        else {
            continue;
        };
        let bank = match ty.bits() {
            _ if is_uniform => RegisterBank::Sgpr,
            1 => RegisterBank::Vcc,
            _ => RegisterBank::Vgpr,
        };
        let new = function.get_placeholder_vreg(&VRegInfo::with_type(ty, Some(bank)), serial).unwrap_or(old);
        rewrite.for_each_vreg(|vreg| *vreg = if *vreg == old { new } else { *vreg });
    }
}

/// Wraps the value of a `G_CONSTANT` to the width of its result, so that equal constants are equal numbers.
fn truncate_constant(function: &Function, symbols: Option<&dyn SymbolicConstants>, instr: &mut Instr) {
    if let Some(bits @ 1..64) = function.get_result_type(instr).map(|ty| ty.bits())
        && let Some(number) = instr.operands.get(1).and_then(Operand::as_int)
    {
        let traced = symbols.and_then(|symbols| symbols.sign_extend(number, bits));
        instr.operands[1] = traced.unwrap_or((number.value << (64 - bits) >> (64 - bits)).into()).into();
    }
}
