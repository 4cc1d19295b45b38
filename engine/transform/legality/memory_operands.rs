//! Deriving the memory operands of new loads and stores from those of the matched ones.
//!
//! llc treats an access without a memory operand as volatile and atomic, and reorders one whose operand is too
//! small with stores that it overlaps.

use std::ops::Range;

use smallvec::SmallVec;

use super::checker::{Checker, MatchedInstr};
use crate::analysis::{IndexedFunction, access, get_accessed_bytes, get_address_operands};
use crate::mir::{Instr, MemOperand, MemoryBase, MemoryFlags, Reg, Text};
use crate::target::{AccessedBytes, CONSTANT_ADDRESS_SPACE, Property};
use crate::transform::rewrite::{Insertion, Rewrite};
use crate::transform::violation::{CheckResult, LegalityError, Violation};

/// Flags that hold only for the bytes that the original access covered.
const EXTENT_FLAGS: MemoryFlags = MemoryFlags::DEREFERENCEABLE
    .union(MemoryFlags::INVARIANT)
    .union(MemoryFlags::NO_CLOBBER)
    .union(MemoryFlags::LAST_USE);

enum Derivation {
    Existing(Option<Text>),
    New(Vec<MemOperand>),
}

/// A matched access at the same address registers as the new one, with the bytes that it covers.
type Overlap<'a> = (&'a Instr, AccessedBytes);

fn get_direction(instr: &Instr) -> [bool; 2] {
    [Property::MayLoad, Property::MayStore].map(|property| instr.opcode.has(property))
}

/// Gives each new access its memory operands, and checks that volatile and atomic accesses happen as before.
pub(super) fn derive_memory_operands(
    Checker { function, matched, .. }: Checker,
    rewrite: &mut Rewrite,
) -> CheckResult {
    let mut has_accesses = rewrite.removals.iter().any(|&id| function[id].memory.is_some());
    for new in rewrite.insertions.iter_mut().filter(|new| get_direction(&new.instr) != [false; 2]) {
        has_accesses = true;
        match derive(function, matched, new)? {
            Derivation::Existing(memory) => new.instr.memory = memory,
            Derivation::New(operands) => (new.instr.memory, new.memory_operands) = (None, operands),
        }
    }
    if has_accesses { check_ordered_accesses(function, rewrite) } else { Ok(()) }
}

fn check_ordered_accesses(function: &IndexedFunction, rewrite: &Rewrite) -> CheckResult {
    let mut old = Vec::from_iter(
        rewrite.removals.iter().copied().filter(|&id| access::is_ordered(function, &function[id])),
    );
    old.sort_unstable_by_key(|&id| (function.block_of(id), function.order(id)));
    let mut new =
        Vec::from_iter(rewrite.insertions.iter().filter(|new| access::is_ordered(function, &new.instr)));
    new.sort_by_key(|new| (function.block_of(new.anchor), function.order(new.anchor), new.position));
    if old.iter().map(|&id| function[id].memory).eq(new.iter().map(|new| new.instr.memory)) {
        return Ok(());
    }
    Err(Violation::OrderedAccess.at(old.first().copied().unwrap_or(rewrite.root)))
}

fn derive(
    function: &IndexedFunction,
    matched: &[MatchedInstr],
    new: &Insertion,
) -> Result<Derivation, LegalityError> {
    let instr = &new.instr;
    let is_alike = |old: &&Instr| get_direction(old) == get_direction(instr);
    let base = new.based_on.map(|id| &function[id]).filter(is_alike);
    let others =
        matched.iter().filter(|old| Some(old.id) != new.based_on).map(|old| old.instr).filter(is_alike);
    let sources: SmallVec<&Instr, 4> = base.into_iter().chain(others).collect();
    let Some(&first) = sources.first() else { return Ok(Derivation::Existing(None)) };
    let bytes = get_accessed_bytes(function, instr);
    let overlaps = bytes
        .as_ref()
        .map_or_else(Vec::new, |bytes| find_overlaps(function, matched, instr, bytes, &sources));
    if let Some(bytes) = &bytes
        && let Some((same, _)) = overlaps.iter().find(|(_, old)| old.ranges == bytes.ranges)
    {
        return Ok(Derivation::Existing(same.memory));
    }
    // With other address operands, the rule vouches that an access of the same size is the same access.
    if overlaps.is_empty()
        && (base.is_some() || sources.len() == 1)
        && is_same_access(function, first, instr, bytes.as_ref())
    {
        return Ok(Derivation::Existing(first.memory));
    }
    if sources.iter().all(|source| source.memory.is_none()) {
        return Ok(Derivation::Existing(None));
    }
    if sources.iter().any(|source| source.memory.is_none() || access::is_ordered(function, source)) {
        return Err(Violation::OrderedAccess.into());
    }
    let Some(bytes) = bytes else {
        return Ok(Derivation::New(
            [describe_components(function, instr, &sources).ok_or(Violation::UnknownMemoryOperand)?].into(),
        ));
    };
    // As above, the rule vouches for a pair of accesses at other address operands.
    let operands = sources.iter().flat_map(|source| function.memory_operands(source));
    let sizes = bytes.ranges.iter().map(|range| Some(range.end.abs_diff(range.start)));
    if overlaps.is_empty() && bytes.ranges.len() > 1 && sizes.eq(operands.clone().map(|operand| operand.size))
    {
        return Ok(Derivation::New(operands.cloned().collect()));
    }
    let describe = |range| describe_range(function, range, &sources, &overlaps);
    Ok(Derivation::New(bytes.ranges.iter().map(describe).collect()))
}

/// The `sources` that access some of `bytes` through the same address operands as `instr`.
fn find_overlaps<'a>(
    function: &IndexedFunction,
    matched: &[MatchedInstr],
    instr: &Instr,
    bytes: &AccessedBytes,
    sources: &[&'a Instr],
) -> Vec<Overlap<'a>> {
    let address = get_address_operands(instr);
    // A load may overwrite its own address, but after any other write the offsets are relative to another base.
    let is_rewritten = |reg: Reg| {
        let writes = |old: &&MatchedInstr| !function.is_stable(reg) && access::may_write(old.instr, reg);
        matched
            .iter()
            .filter(writes)
            .any(|writer| matched.iter().any(|old| function.dominates(writer.id, old.id)))
    };
    if address.iter().filter_map(|(_, operand)| operand.as_reg()).any(|operand| is_rewritten(operand.reg)) {
        return Vec::new();
    }
    let same_base = sources.iter().filter(|source| get_address_operands(source) == address);
    let described = same_base.filter_map(|&source| Some((source, get_accessed_bytes(function, source)?)));
    described.filter(|(_, old)| old.addressing_mode == bytes.addressing_mode).collect()
}

fn get_data_bits(function: &IndexedFunction, instr: &Instr) -> Option<u32> {
    let operands = instr.opcode.operands().iter().zip(&instr.operands);
    let data = operands.filter(|(info, _)| info.name().is_none_or(|name| name.is_data()));
    data.filter_map(|(_, operand)| function.bits(operand.as_reg()?.reg)).max()
}

/// The operand for a formatted or image access with exactly the components of `sources`. Its bytes are not known.
fn describe_components(function: &IndexedFunction, instr: &Instr, sources: &[&Instr]) -> Option<MemOperand> {
    let bits: Option<u32> = sources.iter().map(|source| get_data_bits(function, source)).sum();
    if bits.is_none() || bits != get_data_bits(function, instr) {
        return None;
    }
    let operands = sources.iter().flat_map(|source| function.memory_operands(source));
    let describe = |operand: &MemOperand| MemOperand {
        flags: operand.flags,
        address_space: operand.address_space,
        base_alignment: 1,
        ..MemOperand::default()
    };
    operands.map(describe).reduce(|a, b| MemOperand {
        flags: a.flags & b.flags,
        address_space: if a.address_space == b.address_space { a.address_space } else { 0 },
        ..a
    })
}

fn is_same_access(
    function: &IndexedFunction,
    old: &Instr,
    new: &Instr,
    bytes: Option<&AccessedBytes>,
) -> bool {
    let get_shape = |bytes: &AccessedBytes| (bytes.ranges.len(), bytes.get_extent().count());
    match (get_accessed_bytes(function, old), bytes) {
        (Some(old), Some(new)) => get_shape(&old) == get_shape(new),
        _ => get_data_bits(function, new) <= get_data_bits(function, old),
    }
}

/// The operand for `range`: it claims only what holds for every matched access that it may stand for.
fn describe_range(
    function: &IndexedFunction,
    range: &Range<i64>,
    sources: &[&Instr],
    overlaps: &[Overlap],
) -> MemOperand {
    let mut pieces: Vec<(Range<i64>, &MemOperand)> = Vec::new();
    for (source, bytes) in overlaps {
        let operands = function.memory_operands(source);
        let is_aligned = operands.len() == bytes.ranges.len();
        let pairs = bytes.ranges.iter().cloned().zip(operands).filter(|_| is_aligned);
        pieces.extend(pairs.filter(|(old, _)| old.start < range.end && range.start < old.end));
    }
    pieces.sort_by_key(|(old, _)| old.start);
    let covered_end = pieces
        .iter()
        .fold(range.start, |end, (old, _)| if old.start <= end { end.max(old.end) } else { end });
    let is_covered = covered_end >= range.end;
    let originals: Vec<&MemOperand> = match is_covered {
        true => pieces.iter().map(|&(_, operand)| operand).collect(),
        false => sources.iter().flat_map(|source| function.memory_operands(source)).collect(),
    };
    let mut result = MemOperand { size: Some(range.end.abs_diff(range.start)), ..originals[0].clone() };
    let mut has_one_base = is_covered;
    for other in &originals[1..] {
        result.flags &= other.flags;
        result.alias_metadata.retain(|metadata| other.alias_metadata.contains(metadata));
        has_one_base &= other.base == result.base;
        if other.address_space != result.address_space {
            result.address_space = 0;
        }
    }
    if !is_covered {
        // All of the constant address space is invariant.
        let is_constant = result.address_space == CONSTANT_ADDRESS_SPACE;
        result.flags -= if is_constant { EXTENT_FLAGS - MemoryFlags::INVARIANT } else { EXTENT_FLAGS };
        result.alias_metadata.clear();
    }
    (result.offset, result.base_alignment) = match pieces.first() {
        Some((old, operand)) => {
            (operand.offset.wrapping_add(range.start - old.start), operand.base_alignment)
        }
        None => (0, 1),
    };
    if !has_one_base {
        (result.base, result.base_alignment, result.offset) = (MemoryBase::Unknown, result.alignment(), 0);
    }
    result
}
