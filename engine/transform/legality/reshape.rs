//! The checks of a `reshape`: a rewrite that only changes where the value of a virtual register is stored.
//!
//! Such a rewrite spans blocks and loops, so it is checked against live intervals, not against the match.

use crate::analysis::access::{self, EXEC};
use crate::analysis::{FunctionAnalyses, IndexedFunction, LiveIntervals};
use crate::mir::{Operand, Reg, RegFlags, VReg};
use crate::transform::live_range_edit::find_live_def;
use crate::transform::rewrite::{InsertPosition, Insertion, Rewrite};
use crate::transform::violation::{CheckResult, Violation};

/// Checks `rewrite`, and completes its new instructions.
pub(super) fn check_reshape(function: &FunctionAnalyses, rewrite: &mut Rewrite) -> CheckResult {
    let intervals = function.live_intervals().ok_or(Violation::ScanLimit)?;
    intervals.consume_fuel(rewrite.insertions.len().pow(2));
    rewrite.reshaped.iter().try_for_each(|&vreg| check_reshaped_vreg(function, &intervals, vreg, rewrite))?;
    rewrite
        .insertions
        .iter()
        .try_for_each(|insertion| check_insertion(function, &intervals, insertion, rewrite))?;
    for &id in &rewrite.removals {
        let is_edit = |insertion: &Insertion| (insertion.anchor, insertion.based_on) == (id, Some(id));
        if access::is_ordered(function, &function[id]) && !rewrite.insertions.iter().any(is_edit) {
            return Err(Violation::OrderedAccess.at(id));
        }
        if let Some(vreg) = find_live_def(function, &intervals, id)
            && !rewrite
                .insertions
                .iter()
                .any(|insertion| insertion.based_on == Some(id) || insertion.replaces(id))
        {
            return Err(Violation::LiveResult(vreg.into()).at(id));
        }
    }
    for insertion in &mut rewrite.insertions {
        if let Some(original) = insertion.moved_from().map(|id| &function[id]) {
            (insertion.instr.origin, insertion.instr.memory) = (original.origin, original.memory);
        }
        for operand in insertion.instr.operands.iter_mut().filter_map(Operand::as_reg_mut) {
            operand.flags -= RegFlags::KILLED;
            // The lanes that an added instruction doesn't write keep their value.
            if insertion.position != InsertPosition::Replace && operand.flags.contains(RegFlags::DEF) {
                operand.flags -= RegFlags::UNDEF;
            }
        }
    }
    Ok(())
}

/// Checks that the interval of `vreg` is exact, and that every lane that reads it gets its value back.
fn check_reshaped_vreg(
    function: &IndexedFunction,
    intervals: &LiveIntervals,
    vreg: VReg,
    rewrite: &Rewrite,
) -> CheckResult {
    let (interval, indexes, reg) =
        (intervals.get_for_traversal(function, vreg), &intervals.indexes, Reg::from(vreg));
    let added =
        || rewrite.insertions.iter().filter(|insertion| insertion.position != InsertPosition::Replace);
    if interval.is_sparse {
        return Err(Violation::ScanLimit.into());
    }
    let copies_vector = !access::is_scalar(function, reg) && added().next().is_some();
    if !interval.is_exact(function, indexes, vreg)
        || copies_vector && !interval.is_copyable(function, indexes)
    {
        return Err(Violation::InactiveLanes(reg).into());
    }
    if !copies_vector || indexes.is_exec_structured {
        return Ok(());
    }
    // If `$exec` is not structured, a restored value serves only the uses in its own `$exec` region.
    let restores = || {
        added().filter(|insertion| access::may_write(&insertion.instr, reg)).map(|insertion| insertion.anchor)
    };
    let Some(first) = restores().map(|anchor| indexes.index_of(function, anchor)).min() else {
        return Ok(());
    };
    let regions: Vec<_> = restores().map(|anchor| indexes.info(anchor).exec_region).collect();
    let mut later = interval.accesses[interval.count_before(function, first)..].iter();
    match later.find(|access| access.read != 0 && !regions.contains(&indexes.info(access.instr).exec_region))
    {
        Some(access) => Err(Violation::InterveningWrite(EXEC).at(access.instr)),
        None => Ok(()),
    }
}

/// Checks that the position of `insertion` is valid, and that it overwrites only reshaped or dead registers.
fn check_insertion(
    function: &IndexedFunction,
    intervals: &LiveIntervals,
    insertion: &Insertion,
    rewrite: &Rewrite,
) -> CheckResult {
    let (indexes, anchor, is_after) =
        (&intervals.indexes, insertion.anchor, insertion.position == InsertPosition::After);
    let next = if is_after { function.following(anchor).next() } else { Some(anchor) };
    if !insertion.replaces(anchor) {
        // LLVM takes the first instruction that cannot be part of a block's prologue for its end.
        if next.is_some_and(|next| indexes.info(next).is_in_prologue) {
            return Err(Violation::Structure.at(anchor));
        }
        if !indexes.has_exact_exec(function, &insertion.instr, anchor, is_after) {
            return Err(Violation::InterveningWrite(EXEC).at(anchor));
        }
    }
    if let Some(original) = insertion.moved_from() {
        let destination = next.ok_or(Violation::ScanLimit)?;
        if indexes.index_of(function, destination) < indexes.index_of(function, original)
            && !rewrite.removes(original)
        {
            return Err(Violation::NotMovable.at(original));
        }
        intervals.check_motion(function, original, destination)?;
    }
    for reg in access::writes(&insertion.instr).map(|def| def.reg) {
        let is_free = match reg {
            Reg::Virt(vreg, _) => rewrite.reshaped.contains(&vreg) || function.use_count(vreg) == 0,
            _ => {
                insertion.moved_from().is_some()
                    || next.is_some_and(|next| function.live_before(next, reg, &[]) == 0)
            }
        };
        let was_defined =
            insertion.replaces(anchor) && access::writes(&function[anchor]).any(|old| old.reg == reg);
        if !is_free && !was_defined {
            return Err(Violation::ClobbersLiveReg(reg).at(anchor));
        }
    }
    Ok(())
}
