//! Bundles stay whole, inline assembly keeps its operands, and blocks keep their terminators and edges.

use super::checker::Checker;
use crate::analysis::{IndexedFunction, access, bundle_members, bundle_start, is_in_bundle};
use crate::mir::{BlockId, Form, Instr, InstrId, Operand, Reg, RegFlags};
use crate::target::{Opcode, Property};
use crate::transform::cfg_edit::collect_terminators;
use crate::transform::rewrite::{EdgeEdit, InsertPosition, Insertion, Rewrite};
use crate::transform::violation::{CheckResult, Violation};

pub(super) fn check_structure(checker: Checker, rewrite: &Rewrite) -> CheckResult {
    let function = checker.function;
    if let Some(&id) = rewrite.removals.iter().find(|&&id| !can_remove(function, id, rewrite)) {
        return Err(Violation::Structure.at(id));
    }
    if let Some(insertion) =
        rewrite.insertions.iter().find(|insertion| !can_insert(function, insertion, rewrite))
    {
        return Err(Violation::Structure.at(insertion.anchor));
    }
    // A value that is defined in a bundle may have `internal` uses there, which a rule doesn't account for.
    for matched in checker.matched.iter().filter(|matched| matched.id != rewrite.root) {
        if is_in_bundle(function, matched.id)
            && access::writes(matched.instr).next().is_some()
            && !is_trimmed_from_bundle(function, matched.id, rewrite)
        {
            return Err(Violation::Structure.at(matched.id));
        }
    }
    rewrite.edge_edits.iter().try_for_each(|&edit| check_edge_edit(function, edit, rewrite))
}

fn branch_targets(instr: &Instr) -> impl Iterator<Item = BlockId> {
    instr
        .operands
        .iter()
        .filter_map(|operand| if let Operand::Block(block) = *operand { Some(block) } else { None })
}

fn can_remove(function: &IndexedFunction, id: InstrId, rewrite: &Rewrite) -> bool {
    let (old, mut replacements) = (&function[id], rewrite.replacements(id).map(|insertion| &insertion.instr));
    if matches!(old.opcode, Opcode::INLINEASM | Opcode::BUNDLE | Opcode::UNKNOWN) {
        return false;
    }
    if is_in_bundle(function, id) {
        let is_allowed = |operand: &Operand| {
            old.operands.contains(operand)
                || operand
                    .as_reg()
                    .is_none_or(|new| function.is_stable(new.reg) && !new.flags.contains(RegFlags::DEF))
        };
        let Some(new) = replacements.next() else { return is_trimmed_from_bundle(function, id, rewrite) };
        return new.operands.iter().all(is_allowed) && replacements.next().is_none();
    }
    if !old.opcode.has(Property::Branch) {
        return true;
    }
    if rewrite.edge_edits.iter().any(|edit| matches!(edit, EdgeEdit::Unlink(_))) {
        let successors = &function.block(function.block_of(id)).successors;
        return replacements.flat_map(branch_targets).all(|target| successors.contains(&target));
    }
    replacements.any(|new| {
        branch_targets(new).eq(branch_targets(old))
            && new.opcode.has(Property::Barrier) == old.opcode.has(Property::Barrier)
    })
}

/// Whether the rewrite deletes the first or last member `id` of a bundle that keeps another member. The rule
/// must declare with `clobber` that the state which the member sets doesn't matter.
fn is_trimmed_from_bundle(function: &IndexedFunction, id: InstrId, rewrite: &Rewrite) -> bool {
    let members = bundle_members(function, bundle_start(function, id));
    let mut members = members.filter(|&member| function[member].opcode != Opcode::BUNDLE);
    !rewrite.clobbered.is_empty()
        && rewrite.removes(id)
        && rewrite.replacements(id).next().is_none()
        && !function[id].opcode.has(Property::Terminator)
        && [members.clone().next(), members.clone().last()].contains(&Some(id))
        && members.any(|member| !rewrite.removes(member))
}

/// Whether `insertion` splits no bundle, and leaves the terminators at the end of the block.
fn can_insert(function: &IndexedFunction, insertion: &Insertion, rewrite: &Rewrite) -> bool {
    let is_terminator = |id: InstrId| function[id].opcode.has(Property::Terminator);
    let (anchor, inserts_terminator) = (insertion.anchor, insertion.instr.opcode.has(Property::Terminator));
    let (previous, next) = match insertion.position {
        InsertPosition::Before => (function.preceding(anchor).next(), Some(anchor)),
        InsertPosition::Replace if inserts_terminator == is_terminator(anchor) => return true,
        InsertPosition::Replace => (function.preceding(anchor).next(), function.following(anchor).next()),
        InsertPosition::After => (Some(anchor), function.following(anchor).next()),
    };
    if next.is_some_and(|next| function[next].bundled) {
        return false;
    }
    if inserts_terminator {
        return next.is_none_or(is_terminator);
    }
    previous.is_none_or(|previous| !is_terminator(previous) || rewrite.removes(previous))
}

/// The rule asserts which way the branches go. This checks that no other behaviour changes.
fn check_edge_edit(function: &IndexedFunction, edit: EdgeEdit, rewrite: &Rewrite) -> CheckResult {
    let block = function.block_of(rewrite.root);
    let has_edge = |from, to| function.block(from).successors.contains(&to);
    let is_analyzable = |block| {
        let is_direct =
            |id: InstrId| !function[id].opcode.has(Property::IndirectBranch) && !is_in_bundle(function, id);
        function.falls_through(block).is_some()
            && collect_terminators(function, block).into_iter().all(is_direct)
    };
    let is_valid = match edit {
        EdgeEdit::Unlink(to) => is_analyzable(block) && has_edge(block, to),
        EdgeEdit::Redirect { from, to } => {
            from != block
                && to != block
                && is_analyzable(from)
                && has_edge(from, block)
                && has_edge(block, to)
        }
    };
    if !is_valid || function.form() != Form::Allocated {
        return Err(Violation::Structure.into());
    }
    // Removing an edge only shortens live ranges, so `unlink` needs no live-in lists.
    let EdgeEdit::Redirect { to, .. } = edit else { return Ok(()) };
    if !function.tracks_liveness() {
        return Err(Violation::UntrackedLiveness.into());
    }
    function
        .instrs_from(function.first(block))
        .try_for_each(|id| check_bypassed_instr(function, id, to, rewrite))
}

/// An edge to `target` may bypass `id` if `target` needs none of its results, or if the rewrite recomputes them.
fn check_bypassed_instr(
    function: &IndexedFunction,
    id: InstrId,
    target: BlockId,
    rewrite: &Rewrite,
) -> CheckResult {
    let instr = &function[id];
    if !instr.opcode.has(Property::Branch) && !access::is_pure(function, instr) {
        return Err(Violation::MemoryDependence.at(id));
    }
    for def in access::writes(instr).filter(|def| !def.flags.contains(RegFlags::DEAD)) {
        let reg @ Reg::Phys(phys_reg) = def.reg else { continue };
        let is_live = function.info().reserved(phys_reg)
            || function.block(target).live_ins.iter().any(|(live_in, _)| live_in.overlaps(phys_reg));
        let recomputes = |insertion: &Insertion| {
            access::overwritten(&insertion.instr, reg) == access::lanes(function, reg)
        };
        if is_live && !rewrite.insertions.iter().any(recomputes) {
            return Err(Violation::LiveResult(reg).at(id));
        }
    }
    Ok(())
}
