//! A rewrite hands LLVM's later passes no shape on which they are wrong, and keeps their earlier work valid.

use rustc_hash::FxHashSet;

use super::checker::{Checker, MatchedInstr};
use crate::analysis::access::{self, EXEC};
use crate::analysis::{IndexedFunction, MAX_SCAN_INSTRS};
use crate::mir::{BlockId, Form, Instr, InstrId, Operand, Reg, RegFlags};
use crate::target::{
    Bitwise, EXEC_HAZARD_WAIT_STATES, MAX_INSTRS_WITHOUT_LONG_BRANCH, Opcode, PhysReg, Property,
};
use crate::transform::rewrite::{EdgeEdit, Insertion, Rewrite};
use crate::transform::violation::{CheckResult, Violation};

const SCC: Reg = Reg::Phys(PhysReg::SCC);

pub(super) fn check_late_passes(
    Checker { function, matched, .. }: Checker,
    rewrite: &Rewrite,
) -> CheckResult {
    for new in &rewrite.insertions {
        if let Some(pass) = find_misled_pass(function, matched, new) {
            return Err(Violation::LatePass(pass).into());
        }
    }
    if may_have_long_branch(function) && extends_scc_across_edge(function, rewrite) {
        return Err(Violation::LatePass("branch-relaxation").into());
    }
    match function.compiler_facts() {
        Some(facts) if facts.has_hazard_padding && !preserves_hazards(function, rewrite) => {
            Err(Violation::HazardPadding.into())
        }
        Some(facts) if facts.has_wait_counts && !preserves_wait_counts(function, rewrite) => {
            Err(Violation::WaitCounts.into())
        }
        _ => Ok(()),
    }
}

/// The LLVM pass that would miscompile `new`.
fn find_misled_pass(
    function: &IndexedFunction,
    matched: &[MatchedInstr],
    new: &Insertion,
) -> Option<&'static str> {
    let (instr, opcode) = (&new.instr, new.instr.opcode);
    if opcode.is_unpacked_wrongly(|index| instr.get_immediate(index))
        && function.list_opcodes().any(|opcode| opcode.has(Property::Mfma))
    {
        return Some("si-pre-emit-peephole");
    }
    let is_new_source = |reg| !matched.iter().any(|old| access::may_read(function, old.instr, reg));
    let is_unsupported = |reg| matches!(reg, Reg::Phys(physical) if physical.is_unsupported_source());
    if access::reads(instr).any(|source| is_unsupported(source.reg) && is_new_source(source.reg)) {
        return Some("post-RA-hazard-rec");
    }
    if opcode == function[new.anchor].opcode || !opcode.has(Property::Valu) {
        return None;
    }
    let has_unpadded_permute = opcode.is_unrecognized_exec_compare()
        && Opcode::lane_permutes().any(|permute| function.has_opcode(permute))
        || opcode.is_lane_permute()
            && Opcode::unrecognized_exec_compares().any(|compare| function.has_opcode(compare));
    if has_unpadded_permute && function.subtarget().has_permute_hazard()
        || access::may_write(instr, EXEC) && has_exec_hazard_at_join(function, function.block_of(new.anchor))
    {
        return Some("post-RA-hazard-rec");
    }
    // The pass resets the rounding mode before such an opcode, undoing the function's own setting.
    let resets_rounding = |opcode: Opcode| opcode.has(Property::FpDpRounding);
    let is_first_reset =
        resets_rounding(opcode) && !matched.iter().any(|old| resets_rounding(old.instr.opcode));
    (is_first_reset && !function.is_stable(Reg::Phys(PhysReg::MODE))).then_some("si-mode-register")
}

/// Whether a VALU write of `$exec` in `block` may be within hazard distance of an early reader after a join.
/// The hazard recognizer visits each block once, so it may measure the longer path and pad too little.
fn has_exec_hazard_at_join(function: &IndexedFunction, block: BlockId) -> bool {
    let mut worklist = Vec::from_iter(function.block(block).successors.iter().map(|&next| (next, false)));
    let mut visited = FxHashSet::default();
    while let Some((block, follows_join)) = worklist.pop() {
        let follows_join = follows_join || function.cfg().predecessors(block).len() > 1;
        if !visited.insert((block, follows_join)) {
            continue;
        }
        let opcodes = || {
            function.instrs(block).map(|id| function[id].opcode).filter(|opcode| !opcode.has(Property::Meta))
        };
        if follows_join
            && opcodes().take(MAX_SCAN_INSTRS).any(|opcode| function.subtarget().reads_exec_early(opcode))
        {
            return true;
        }
        if opcodes().nth(EXEC_HAZARD_WAIT_STATES).is_none() {
            worklist.extend(function.block(block).successors.iter().map(|&next| (next, follows_join)));
        }
    }
    false
}

/// The expansion of a long branch overwrites `$scc`.
fn may_have_long_branch(function: &IndexedFunction) -> bool {
    function.form() == Form::Allocated
        && (function.instr_capacity() > MAX_INSTRS_WITHOUT_LONG_BRANCH
            || function.has_opcode(Opcode::INLINEASM))
}

fn extends_scc_across_edge(function: &IndexedFunction, rewrite: &Rewrite) -> bool {
    let reads_scc = |new: &&Insertion| access::reads(&new.instr).any(|source| source.reg == SCC);
    let keeps_scc = |new: &&Insertion| access::may_write(&new.instr, SCC) && !reads_scc(new);
    let kept = rewrite.extended_ranges.iter().filter(|&&(_, reg)| reg == SCC).map(|&(id, _)| id);
    rewrite.insertions.iter().filter(reads_scc).map(|new| new.anchor).chain(kept).any(|reader| {
        let is_writer =
            |id: InstrId| !rewrite.removals.contains(&id) && access::may_write(&function[id], SCC);
        function.live_in(function.block_of(reader), SCC) == 0
            && !rewrite.insertions.iter().any(|new| keeps_scc(&new))
            && !function.preceding(reader).take(MAX_SCAN_INSTRS).any(is_writer)
    })
}

/// Within a span of ALU instructions no counter changes, so a register that the span accessed stays safe to access.
fn preserves_wait_counts(function: &IndexedFunction, rewrite: &Rewrite) -> bool {
    if rewrite.edge_edits.iter().any(|change| matches!(change, EdgeEdit::Redirect { .. })) {
        return false;
    }
    let mut span = Vec::from_iter(
        rewrite.removals.iter().copied().chain(rewrite.insertions.iter().map(|new| new.anchor)),
    );
    span.sort_unstable_by_key(|&id| (function.block_of(id), function.order(id)));
    if let [first, .., last] = span[..]
        && first != last
    {
        let Some(between) = function.between(first, last) else { return false };
        span.extend(between);
    }
    // `si-insert-waitcnts` repairs the zero flag of `$vcc` by moving the register to itself.
    let is_self_move = |instr: &Instr| {
        let mut regs = instr.regs().map(|operand| operand.reg);
        instr.opcode.bitwise() == Some(Bitwise::Move) && regs.next() == regs.next()
    };
    let old_operands = || {
        let instrs = span.iter().map(|&id| &function[id]).filter(|instr| !instr.opcode.has(Property::Meta));
        instrs.flat_map(|instr| instr.regs().filter(|operand| !access::is_extra_write(instr, operand)))
    };
    let was_accessed = |reg: Reg, is_write: bool| {
        let old = old_operands().filter(|old| !is_write || old.flags.contains(RegFlags::DEF));
        let is_never_loaded =
            reg == SCC || access::overlaps(reg, EXEC) && !is_write || reg == Reg::Phys(PhysReg::MODE);
        is_never_loaded
            || old.fold(0, |lanes, old| lanes | access::mask(old.reg, reg)) == access::lanes(function, reg)
    };
    span.iter().all(|&id| function[id].opcode.is_uncounted_alu())
        && !rewrite.removals.iter().any(|&id| is_self_move(&function[id]))
        && rewrite.insertions.iter().all(|new| {
            new.instr.opcode.is_uncounted_alu()
                && new
                    .instr
                    .regs()
                    .all(|operand| was_accessed(operand.reg, operand.flags.contains(RegFlags::DEF)))
        })
}

/// Every instruction counts as a wait state, and any may end a hazard. So only the sources of one plain VALU
/// instruction may change, keeping its size and its scalar reads and adding no register.
fn preserves_hazards(function: &IndexedFunction, rewrite: &Rewrite) -> bool {
    let ([new], Some(_)) = (&rewrite.insertions[..], rewrite.edited_sources) else { return false };
    let (old, new) = (&function[new.anchor], &new.instr);
    let reads = |instr: &Instr, reg| access::reads(instr).any(|source| source.reg == reg);
    let get_size = |instr: &Instr| {
        let explicit = &instr.operands[..instr.explicit_count()];
        function.subtarget().size(
            instr.opcode,
            &Vec::from_iter(explicit.iter().map(|operand: &Operand| function.arg(operand))),
        )
    };
    old.opcode.is_plain_valu()
        && !old.bundled
        && get_size(old) == get_size(new)
        && access::reads(new).all(|source| reads(old, source.reg))
        && access::reads(old).all(|source| !access::is_scalar(function, source.reg) || reads(new, source.reg))
}
