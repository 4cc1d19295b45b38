//! Alias analysis: whether two instructions may be reordered with respect to memory.
//!
//! Like LLVM's, it reasons about one thread. Accesses of different threads that overlap without
//! synchronisation are a data race, and every synchronising instruction is a barrier here.

use smallvec::SmallVec;

use super::access::{self, EXEC};
use super::indexed_function::IndexedFunction;
use crate::mir::{Function, Instr, InstrId, MemOperand, MemoryBase, MemoryFlags, Operand, RegFlags};
use crate::target::{
    AccessedBytes, Opcode, OperandName, Property, address_spaces_may_alias, has_exact_offsets,
};

/// Whether `instr` may change state that neither its operands nor its memory operands describe.
fn has_unmodeled_effects(instr: &Instr) -> bool {
    instr.opcode.has(Property::SideEffects)
        || instr.opcode.has(Property::Call)
        || instr.opcode == Opcode::INLINEASM
        || instr.opaque.is_some()
}

/// Whether `instr` only performs accesses that its memory operands describe, none volatile or atomic.
fn is_simple_access(function: &Function, instr: &Instr) -> bool {
    let operands = function.memory_operands(instr);
    let is_described = |property, flag| {
        !instr.opcode.has(property) || operands.iter().any(|operand| operand.flags.contains(flag))
    };
    !has_unmodeled_effects(instr)
        && !operands.is_empty()
        && !operands.iter().any(MemOperand::is_ordered)
        && is_described(Property::MayLoad, MemoryFlags::LOAD)
        && is_described(Property::MayStore, MemoryFlags::STORE)
}

/// Whether the order of `instr`, executed at `position`, and the instruction `other_id` may matter to memory.
///
/// If both are in one block, no instruction may execute twice between them: the analysis assumes that a
/// pointer has one value, which is false across loop iterations.
pub fn has_memory_dependence(
    function: &IndexedFunction,
    instr: &Instr,
    position: InstrId,
    other_id: InstrId,
) -> bool {
    let other = &function[other_id];
    let (has_effects, other_has_effects) =
        (access::has_effects(function, instr), access::has_effects(function, other));
    let (loads, other_loads) = (instr.opcode.has(Property::MayLoad), other.opcode.has(Property::MayLoad));
    if !(has_effects && (other_loads || other_has_effects) || loads && other_has_effects) {
        return false;
    }
    if has_unmodeled_effects(instr) || has_unmodeled_effects(other) {
        return true;
    }
    if !has_effects && access::is_invariant_load(function, instr)
        || !other_has_effects && access::is_invariant_load(function, other)
    {
        return false;
    }
    if !is_simple_access(function, instr) || !is_simple_access(function, other) {
        return true;
    }
    let is_same_block = function.block_of(position) == function.block_of(other_id);
    let other_operands = function.memory_operands(other);
    let may_overlap =
        |operand| other_operands.iter().any(|other| operands_may_overlap(operand, other, is_same_block));
    if !function.memory_operands(instr).iter().any(may_overlap)
        || are_addresses_disjoint(function, instr, position, other_id)
    {
        return false;
    }
    let is_described_by_position = is_same_block && instr.memory == function[position].memory;
    !is_described_by_position || function.query_alias_oracle(position, other_id) != Some(false)
}

/// `has_same_pointers` says that an IR value denotes the same address in both accesses.
fn operands_may_overlap(first: &MemOperand, second: &MemOperand, has_same_pointers: bool) -> bool {
    if !address_spaces_may_alias(first.address_space, second.address_space) {
        return false;
    }
    let has_same_base = match (&first.base, &second.base) {
        // Fixed objects may overlap each other, as the arguments of a tail call do.
        (&MemoryBase::FrameIndex(first), &MemoryBase::FrameIndex(second)) if first != second => {
            return first < 0 && second < 0;
        }
        (MemoryBase::FrameIndex(_), MemoryBase::FrameIndex(_)) => true,
        // Other spellings, such as `poison` and pseudo source values, stand for many addresses.
        (MemoryBase::Value(first), MemoryBase::Value(second)) => {
            first == second && (first.starts_with('@') || has_same_pointers && first.starts_with("%ir."))
        }
        _ => false,
    };
    let ends_before = |low: &MemOperand, high: &MemOperand| {
        low.size.is_some_and(|size| i128::from(low.offset) + i128::from(size) <= i128::from(high.offset))
    };
    let are_offsets_comparable =
        has_same_base && has_exact_offsets(first.address_space) && has_exact_offsets(second.address_space);
    !(are_offsets_comparable && (ends_before(first, second) || ends_before(second, first)))
}

/// The bytes that `instr` accesses relative to its address operands, if it is a plain load or store.
pub fn get_accessed_bytes(function: &Function, instr: &Instr) -> Option<AccessedBytes> {
    function.subtarget().get_accessed_bytes(instr.opcode, |index| instr.get_immediate(index))
}

/// The operands of `instr` that form its address, sorted by name, with no flag but `undef`.
pub fn get_address_operands(instr: &Instr) -> SmallVec<(OperandName, Operand), 4> {
    let mut address = SmallVec::new();
    for (info, &(mut operand)) in instr.opcode.operands().iter().zip(&instr.operands) {
        if let Some(name) = info.name().filter(|name| name.is_address()) {
            operand.as_reg_mut().into_iter().for_each(|source| source.flags &= RegFlags::UNDEF);
            address.push((name, operand));
        }
    }
    address.sort_unstable_by_key(|(name, _)| name.name());
    address
}

/// Whether the encodings show that the accesses are disjoint: they are to different memories, or have
/// equal address operands and disjoint immediate offsets.
fn are_addresses_disjoint(
    function: &IndexedFunction,
    instr: &Instr,
    position: InstrId,
    other_id: InstrId,
) -> bool {
    let other = &function[other_id];
    let (Some(bytes), Some(other_bytes)) =
        (get_accessed_bytes(function, instr), get_accessed_bytes(function, other))
    else {
        return false;
    };
    if bytes.is_in_other_memory(&other_bytes) {
        return true;
    }
    let overlaps = |range: &std::ops::Range<i64>| {
        other_bytes.ranges.iter().any(|other| range.start < other.end && other.start < range.end)
    };
    if bytes.addressing_mode != other_bytes.addressing_mode || bytes.ranges.iter().any(overlaps) {
        return false;
    }
    let address = get_address_operands(instr);
    if address != get_address_operands(other)
        || address.iter().any(|(_, operand)| operand.is(RegFlags::UNDEF))
    {
        return false;
    }
    let (earlier, later) =
        if function.precedes(position, other_id) { (position, other_id) } else { (other_id, position) };
    let Some(between) = function.between(earlier, later) else { return false };
    // Implicit sources, such as `$m0` and `$flat_scr`, may be part of the address.
    let implicit = access::reads(instr).filter(|source| source.flags.contains(RegFlags::IMPLICIT));
    let regs =
        address.iter().filter_map(|(_, operand)| operand.as_reg()).chain(implicit).map(|operand| operand.reg);
    regs.filter(|&reg| !access::overlaps(reg, EXEC) && !function.is_stable(reg))
        .all(|reg| !between.iter().chain([&earlier]).any(|&id| access::may_write(&function[id], reg)))
}
