//! No register is written under one name and read under another.
//!
//! An *unnamed* source is one that no pattern variable names: it is reached through `?i.src0`, `..?list` or
//! `sources(?i)`, or an edit carries it over. It stands for the value that it had at its instruction, its *owner*.

use super::checker::{Checker, MatchRole, RegBinding, VariableId, reads_reg};
use crate::analysis::{IndexedFunction, access};
use crate::mir::{InstrId, Reg, RegFlags, RegOperand};
use crate::transform::rewrite::{InsertPosition, Insertion, Rewrite};
use crate::transform::violation::{CheckResult, Violation};

pub(super) fn check_overlaps(checker: Checker, rewrite: &Rewrite) -> CheckResult {
    for (index, insertion) in rewrite.insertions.iter().enumerate() {
        for &(owner, operand) in &insertion.unnamed_sources {
            check_kept_defs(checker.function, rewrite, insertion, owner, operand)?;
            check_rewritten_defs(checker.function, rewrite, index, owner, operand)?;
        }
    }
    if checker.matched.len() < 2 {
        return Ok(());
    }
    for binding in
        checker.bindings.iter().filter(|binding| !binding.is_def && !checker.function.is_stable(binding.reg))
    {
        check_variable_use(checker, binding, rewrite)?;
    }
    check_unnamed_comparisons(checker, rewrite)
}

/// Checks that no matched instruction overwrites the register of `binding` under another name, while the
/// pattern or the replacement still needs its value.
fn check_variable_use(checker: Checker, binding: &RegBinding, rewrite: &Rewrite) -> CheckResult {
    let (function, reg, user) = (checker.function, binding.reg, checker.matched[binding.instr_index].id);
    let occurrences = |is_def| {
        let same_variable = checker
            .bindings
            .iter()
            .filter(move |other| (other.variable, other.is_def) == (binding.variable, is_def));
        same_variable.map(|other| other.instr_index)
    };
    for (index, writer) in checker.matched.iter().enumerate() {
        if !access::may_write(writer.instr, reg) || occurrences(true).any(|def_index| def_index == index) {
            continue;
        }
        let is_read_afterwards = || {
            let reads_afterwards = |insertion: &Insertion| {
                reads_reg(&insertion.instr, reg)
                    && (insertion.anchor != writer.id || insertion.position == InsertPosition::After)
            };
            rewrite.insertions.iter().any(reads_afterwards)
                || occurrences(false)
                    .any(|other| function.precedes_in_block(writer.id, checker.matched[other].id))
        };
        let is_conflict = if function.precedes_in_block(writer.id, user) {
            rewrite.removes(writer.id)
                || occurrences(true)
                    .any(|def_index| function.precedes_in_block(checker.matched[def_index].id, writer.id))
        } else {
            !rewrite.removes(writer.id)
                && function.block_of(writer.id) == function.block_of(user)
                && is_read_afterwards()
        };
        if is_conflict {
            return Err(Violation::OverlappingVariables(reg).at(writer.id));
        }
    }
    Ok(())
}

/// Checks that no remaining instruction writes the register of `operand` between `owner` and `insertion`.
fn check_kept_defs(
    function: &IndexedFunction,
    rewrite: &Rewrite,
    insertion: &Insertion,
    owner: InstrId,
    operand: RegOperand,
) -> CheckResult {
    let (anchor, is_after_anchor) = (insertion.anchor, insertion.position == InsertPosition::After);
    let follows_owner = if owner == anchor { is_after_anchor } else { function.dominates(owner, anchor) };
    let mut crossed = Default::default();
    if owner != anchor {
        let (first, last) = if follows_owner { (owner, anchor) } else { (anchor, owner) };
        crossed = function.on_paths(first, last).ok_or(Violation::ScanLimit)?;
        if follows_owner == is_after_anchor {
            crossed.push(anchor);
        }
    }
    if follows_owner != operand.flags.contains(RegFlags::DEF) {
        crossed.push(owner);
    }
    match crossed
        .into_iter()
        .find(|&id| !rewrite.removes(id) && access::may_write(&function[id], operand.reg))
    {
        Some(def) => Err(Violation::InterveningWrite(operand.reg).at(def)),
        None => Ok(()),
    }
}

/// Checks that the insertion at `index` is reached by a new definition exactly if `owner` was by a removed one.
fn check_rewritten_defs(
    function: &IndexedFunction,
    rewrite: &Rewrite,
    index: usize,
    owner: InstrId,
    operand: RegOperand,
) -> CheckResult {
    let (reg, insertions) = (operand.reg, &rewrite.insertions);
    let user = &insertions[index];
    let reaches_owner =
        |id: InstrId| function.dominates(id, owner) || id == owner && operand.flags.contains(RegFlags::DEF);
    let mut old_defs =
        rewrite.removals.iter().copied().filter(|&id| access::overwritten(&function[id], reg) != 0);
    let old_def = old_defs.clone().filter(|&id| reaches_owner(id)).max_by_key(|&id| function.order(id));
    let sort_key =
        |index: usize| (function.order(insertions[index].anchor), insertions[index].position, index);
    let precedes_user = |other: usize| match insertions[other].anchor {
        anchor if function.block_of(anchor) == function.block_of(user.anchor) => {
            sort_key(other) < sort_key(index)
        }
        anchor => function.dominates(anchor, user.anchor),
    };
    let mut new_defs = (0..insertions.len())
        .filter(|&other| other != index && access::overwritten(&insertions[other].instr, reg) != 0);
    let new_def = new_defs.clone().filter(|&other| precedes_user(other)).max_by_key(|&other| sort_key(other));
    let is_same_value = match (old_def, new_def.map(|other| &insertions[other])) {
        (None, None) => true,
        // A definition that is inserted before a remaining `owner` reaches that too.
        (None, Some(new)) => {
            new.anchor != user.anchor && function.dominates(new.anchor, owner) && !rewrite.removes(owner)
        }
        (Some(old), Some(new)) if new.based_on == Some(old) => true,
        // The last definition of a correct replacement leaves the value of the last removed one.
        (Some(old), Some(_)) => {
            new_defs.all(precedes_user)
                && old_defs.all(|id| reaches_owner(id) || user.based_on == Some(id))
                && access::overwritten(&function[old], reg) == access::lanes(function, reg)
        }
        (Some(_), None) => false,
    };
    if is_same_value {
        Ok(())
    } else {
        Err(Violation::OverlappingVariables(reg).at(old_def.unwrap_or(owner)))
    }
}

/// Checks that a guard cannot take two sources for equal although a matched instruction writes the register
/// between them.
fn check_unnamed_comparisons(checker: Checker, rewrite: &Rewrite) -> CheckResult {
    let (function, matched) = (checker.function, checker.matched);
    let explicit_sources = |index: usize| {
        access::reads(matched[index].instr)
            .filter(|source| !source.flags.contains(RegFlags::IMPLICIT))
            .map(|source| source.reg)
    };
    let find_variable = |index: usize, reg: Reg, is_def: bool| -> Option<VariableId> {
        let names_reg = |binding: &&RegBinding| {
            (binding.instr_index, binding.is_def) == (index, is_def) && access::covers(binding.reg, reg)
        };
        checker.bindings.iter().find(names_reg).map(|binding| binding.variable)
    };
    for (user_index, user) in
        matched.iter().enumerate().filter(|(_, user)| user.role != MatchRole::Use && rewrite.removes(user.id))
    {
        for reg in explicit_sources(user_index).filter(|&reg| !function.is_stable(reg)) {
            let variable = find_variable(user_index, reg, false);
            let separates_uses = |&index: &usize| {
                let writer = matched[index].id;
                let is_earlier_use = |earlier: usize| {
                    (matched[earlier].id == writer || function.dominates(matched[earlier].id, writer))
                        && explicit_sources(earlier).any(|source| source == reg)
                        && (variable.is_none() || find_variable(earlier, reg, false).is_none())
                };
                access::may_write(matched[index].instr, reg)
                    && function.dominates(writer, user.id)
                    && (variable.is_none() || find_variable(index, reg, true) != variable)
                    && (0..matched.len()).any(is_earlier_use)
            };
            let carries_source = |insertion: &Insertion| {
                let is_source =
                    |&(owner, source): &(InstrId, RegOperand)| owner == user.id && source.reg == reg;
                insertion.anchor == user.id && insertion.unnamed_sources.iter().any(is_source)
            };
            if let Some(index) = (0..matched.len()).find(separates_uses)
                && !rewrite.removes(matched[index].id)
                && !rewrite.insertions.iter().any(carries_source)
            {
                return Err(Violation::OverlappingVariables(reg).at(matched[index].id));
            }
        }
    }
    Ok(())
}
