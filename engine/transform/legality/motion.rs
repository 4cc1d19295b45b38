//! The matched instructions behave as if they were adjacent.

use smallvec::SmallVec;

use super::checker::{Checker, MatchRole, MatchedInstr, reads_reg};
use crate::analysis::access::{self, EXEC};
use crate::analysis::has_memory_dependence;
use crate::mir::{Instr, InstrId, Operand, Reg, RegFlags, RegOperand};
use crate::target::{Opcode, Property};
use crate::transform::rewrite::{InsertPosition, Insertion, Rewrite};
use crate::transform::violation::{CheckResult, Violation};

pub(super) fn check_motion(checker: Checker, rewrite: &Rewrite) -> CheckResult {
    let root = rewrite.root;
    let mut anchors = SmallVec::<InstrId, 4>::from([root]);
    if rewrite.insertions.iter().any(|insertion| insertion.anchor != root) {
        anchors.extend(rewrite.insertions.iter().map(|insertion| insertion.anchor));
        anchors.sort_unstable();
        anchors.dedup();
    }
    for matched in checker.matched {
        let replacements = rewrite.replacements(matched.id).map(|insertion| &insertion.instr);
        let moves_to_root = matched.id != root
            && match matched.role {
                MatchRole::Sequence => {
                    rewrite.removes(matched.id) || !checker.function.dominates(matched.id, root)
                }
                MatchRole::Use => rewrite.removes(matched.id) && replacements.clone().next().is_none(),
                MatchRole::Def => false,
            };
        if moves_to_root {
            replacements
                .chain([matched.instr])
                .try_for_each(|instr| check_move(checker, instr, matched.id, root))?;
        }
        for &anchor in
            anchors.iter().filter(|&&anchor| anchor != matched.id && !(moves_to_root && anchor == root))
        {
            if matched.role == MatchRole::Use && !checker.function.dominates(matched.id, anchor) {
                check_sources_of_later_user(checker, matched, anchor, rewrite)?;
            } else {
                check_unchanged_at(checker, matched, anchor, rewrite)?;
            }
        }
        if checker.matched.len() > 1 {
            check_scheduling_barriers(checker, matched, rewrite)?;
            check_converting_copy(checker, matched)?;
        }
    }
    Ok(())
}

/// Checks that `instr` can move between the positions `from` and `to` of one block.
pub(super) fn check_move(checker: Checker, instr: &Instr, from: InstrId, to: InstrId) -> CheckResult {
    let function = checker.function;
    let crossed =
        function.between(from, to).or_else(|| function.between(to, from)).ok_or(Violation::ScanLimit)?;
    if crossed.is_empty() {
        return Ok(());
    }
    let exec = access::depends_on_exec(function, instr).then_some(EXEC);
    let sources = || access::reads(instr).map(|source| source.reg).chain(exec);
    // A dead implicit result may cross another definition; the check of clobbers covers its destination.
    let is_dead_implicit = |reg| {
        let mut defs = access::writes(instr).filter(|def| access::overlaps(def.reg, reg));
        defs.all(|def| def.flags.contains(RegFlags::DEAD | RegFlags::IMPLICIT))
    };
    let results: SmallVec<Reg, 2> =
        access::writes(instr).map(|def| def.reg).filter(|&reg| !is_dead_implicit(reg)).collect();
    let accesses_memory = instr.opcode.has(Property::MayLoad) || access::has_effects(function, instr);
    for id in crossed.into_iter().filter(|&id| !checker.is_in_sequence(id)) {
        let other = &function[id];
        if other.opaque.is_some() {
            return Err(Violation::OpaqueInstr.at(id));
        }
        if let Some(reg) = sources().chain(results.iter().copied()).find(|&reg| access::may_write(other, reg))
        {
            return Err(Violation::InterveningWrite(reg).at(id));
        }
        if let Some(&reg) = results.iter().find(|&&reg| access::may_read(function, other, reg)) {
            return Err(Violation::InterveningRead(reg).at(id));
        }
        if accesses_memory && has_memory_dependence(function, instr, from, id) {
            return Err(Violation::MemoryDependence.at(id));
        }
    }
    Ok(())
}

/// A matched user that comes after `anchor` doesn't prove that its other sources are defined there.
fn check_sources_of_later_user(
    checker: Checker,
    user: &MatchedInstr,
    anchor: InstrId,
    rewrite: &Rewrite,
) -> CheckResult {
    let function = checker.function;
    for reg in access::reads(user.instr).map(|source| source.reg) {
        let is_new_source =
            |insertion: &Insertion| insertion.anchor == anchor && reads_reg(&insertion.instr, reg);
        if rewrite.insertions.iter().any(is_new_source)
            && !reads_reg(&function[anchor], reg)
            && reg != EXEC
            && !function.is_stable(reg)
            && !function
                .find_def(reg, user.id)
                .is_some_and(|def| def == anchor || function.dominates(def, anchor))
        {
            return Err(Violation::UndefinedSource(reg).into());
        }
    }
    Ok(())
}

fn may_access_memory(instr: &Instr) -> bool {
    instr.opcode.has(Property::MayLoad) || instr.opcode.has(Property::MayStore)
}

/// Checks that what the pattern assumes of `matched`, which doesn't move, still holds at `anchor`.
fn check_unchanged_at(
    checker: Checker,
    matched: &MatchedInstr,
    anchor: InstrId,
    rewrite: &Rewrite,
) -> CheckResult {
    let (function, instr) = (checker.function, matched.instr);
    let inserted = || {
        rewrite
            .insertions
            .iter()
            .filter(|insertion| insertion.anchor == anchor)
            .map(|insertion| &insertion.instr)
    };
    let others = || {
        checker
            .matched
            .iter()
            .filter(|other| other.id != matched.id && (anchor == rewrite.root || other.id == anchor))
    };
    let is_relevant = |reg| {
        inserted().any(|new| reads_reg(new, reg))
            || others().any(|other| {
                reads_reg(other.instr, reg) || other.named_defs().any(|def| access::overlaps(def, reg))
            })
    };
    let is_ssa_value = |reg| matches!(reg, Reg::Virt(..)) && function.is_stable(reg);
    let is_implicit_exec =
        |operand: &RegOperand| operand.flags.contains(RegFlags::IMPLICIT) && operand.reg == EXEC;
    let mut watched = SmallVec::<Reg, 4>::new();
    if !instr
        .regs()
        .all(|operand| is_ssa_value(operand.reg) || is_implicit_exec(operand) && access::is_read(operand))
    {
        let sources = access::reads(instr).filter(|source| !is_implicit_exec(source));
        let defs = access::writes(instr)
            .filter(|def| matched.names_implicit_operands || !access::is_extra_write(instr, def));
        let regs = sources.chain(defs).map(|operand| operand.reg);
        watched
            .extend(regs.filter(|&reg| !is_ssa_value(reg) && is_relevant(reg) && !function.is_stable(reg)));
    }
    // In SSA a vector value is undefined outside the lanes that computed it, so `$exec` may differ. That doesn't
    // hold for a lane mask, a cross-lane result, a reused register, or a value that only the replacement reads.
    let was_read =
        |reg| matched.role != MatchRole::Sequence || others().any(|other| reads_reg(other.instr, reg));
    let is_lanewise = |reg| is_ssa_value(reg) && !access::is_scalar(function, reg) && was_read(reg);
    if access::depends_on_exec(function, instr)
        && (instr.opcode.has(Property::CrossLane)
            || access::writes(instr).any(|def| !is_lanewise(def.reg) && is_relevant(def.reg)))
        && !function.is_stable(EXEC)
    {
        watched.push(EXEC);
    }
    // Memory must be unchanged if the load is repeated, or if the access substitutes for a removed one.
    let removed_accesses =
        || others().filter(|other| rewrite.removes(other.id) && may_access_memory(other.instr));
    let watches_memory = may_access_memory(instr)
        && (instr.opcode.has(Property::MayLoad) && inserted().any(|new| new.opcode.has(Property::MayLoad))
            || removed_accesses().next().is_some()
                && (matched.role == MatchRole::Sequence || !inserted().any(may_access_memory)));
    if watched.is_empty() && !watches_memory {
        return Ok(());
    }
    let crossed = function.on_paths(matched.id, anchor).or_else(|| function.on_paths(anchor, matched.id));
    let mut crossed = crossed.ok_or(Violation::ScanLimit)?;
    let is_after_anchor =
        |insertion: &Insertion| insertion.anchor == anchor && insertion.position == InsertPosition::After;
    if anchor != rewrite.root && rewrite.insertions.iter().any(is_after_anchor) {
        crossed.push(anchor);
    }
    // The rule may equate the addresses of all these accesses, so a write must be independent of each.
    let may_write_watched_memory = |id: InstrId| {
        let old = removed_accesses().chain([matched]).map(|access| (access.instr, access.id));
        let mut accesses =
            old.chain(inserted().filter(|new| may_access_memory(new)).map(|new| (new, anchor)));
        access::has_effects(function, &function[id])
            && accesses.any(|(access, position)| has_memory_dependence(function, access, position, id))
    };
    for id in
        crossed.into_iter().filter(|&id| matched.role != MatchRole::Sequence || !checker.is_in_sequence(id))
    {
        if function[id].opaque.is_some() {
            return Err(Violation::OpaqueInstr.at(id));
        }
        if let Some(&reg) = watched.iter().find(|&&reg| access::may_write(&function[id], reg)) {
            return Err(Violation::InterveningWrite(reg).at(id));
        }
        if watches_memory && may_write_watched_memory(id) {
            return Err(Violation::MemoryDependence.at(id));
        }
    }
    Ok(())
}

/// Checks that the computation of `matched` doesn't move into a new instruction across a scheduling barrier.
fn check_scheduling_barriers(checker: Checker, matched: &MatchedInstr, rewrite: &Rewrite) -> CheckResult {
    let may_be_removed = rewrite.removes(matched.id) || rewrite.dead_candidates.contains(&matched.id);
    if !may_be_removed || rewrite.replacements(matched.id).next().is_some() {
        return Ok(());
    }
    for insertion in
        rewrite.insertions.iter().filter(|insertion| !insertion.instr.opcode.may_cross_scheduling_barrier(0))
    {
        if let Some(barrier) =
            checker.function.find_scheduling_barrier(matched.instr.opcode, matched.id, insertion.anchor)
        {
            return Err(Violation::SchedulingBarrier.at(barrier));
        }
    }
    Ok(())
}

/// A pattern takes the two sides of a `COPY` for equal, unless it spells out a result that converts the source.
fn check_converting_copy(checker: Checker, matched: &MatchedInstr) -> CheckResult {
    if matched.instr.opcode == Opcode::COPY
        && let [Operand::Reg(result), Operand::Reg(source), ..] = matched.instr.operands[..]
        && let Reg::Phys(phys_reg) = result.reg
        && checker
            .function
            .subtarget()
            .is_converting_copy(phys_reg, access::bank(checker.function, source.reg))
        && !matched.has_constant_result
        && matched.role != MatchRole::Use
    {
        return Err(Violation::ConvertingCopy(result.reg).at(matched.id));
    }
    Ok(())
}
