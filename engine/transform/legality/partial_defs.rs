//! Legalising a replacement that defines, subregister by subregister, a virtual register that had a full definition.

use smallvec::SmallVec;

use super::checker::reads_reg;
use crate::analysis::liveness::union_masks;
use crate::analysis::{IndexedFunction, access};
use crate::mir::{Form, Instr, Operand, Reg, RegFlags, VReg};
use crate::target::{Opcode, SubReg};
use crate::transform::rewrite::{Insertion, Rewrite, inherit_location};
use crate::transform::violation::Violation;

/// The virtual registers of which `instr` defines a subregister.
fn partly_defined_vregs(instr: &Instr) -> impl Iterator<Item = VReg> {
    access::writes(instr).filter(|def| def.reg != access::whole(def.reg)).filter_map(|def| def.reg.as_vreg())
}

pub(super) fn legalize_partial_defs(
    function: &IndexedFunction,
    rewrite: &mut Rewrite,
) -> Result<(), Violation> {
    let (is_ssa, mut index) = (function.form() == Form::Ssa, 0);
    while let Some(Insertion { instr, anchor, .. }) = rewrite.insertions.get(index) {
        let replaces_full_def = |&vreg: &VReg| {
            rewrite.removes(*anchor) && access::writes(&function[*anchor]).any(|def| def.reg == vreg.into())
                || is_ssa && function.defs(vreg).iter().all(|&def| rewrite.removes(def))
        };
        for vreg in SmallVec::<_, 2>::from_iter(partly_defined_vregs(instr).filter(replaces_full_def)) {
            if is_ssa {
                build_reg_sequence(function, vreg, rewrite)?;
            } else {
                mark_first_def_undef(vreg.into(), &mut rewrite.insertions);
            }
        }
        index += 1;
    }
    Ok(())
}

/// In SSA each subregister gets a register of its own, and a `REG_SEQUENCE` combines them.
fn build_reg_sequence(
    function: &IndexedFunction,
    vreg: VReg,
    rewrite: &mut Rewrite,
) -> Result<(), Violation> {
    let defines_part =
        |insertion: &Insertion| partly_defined_vregs(&insertion.instr).any(|other| other == vreg);
    let Some(last_index) = rewrite.insertions.iter().rposition(defines_part) else { return Ok(()) };
    let mut substitutions: Vec<(Reg, Reg)> = Vec::new();
    let mut operands = vec![Operand::with_flags(vreg.into(), RegFlags::DEF)];
    for insertion in &mut rewrite.insertions[..=last_index] {
        // Definitions come first, so the reverse order visits the uses of an instruction before them.
        for operand in insertion.instr.operands.iter_mut().rev().filter_map(Operand::as_reg_mut) {
            let part @ Reg::Virt(operand_vreg, sub) = operand.reg else { continue };
            if operand_vreg != vreg {
                continue;
            }
            let earlier = substitutions.iter().find(|&&(other, _)| access::overlaps(other, part));
            operand.reg = match (earlier, operand.flags.contains(RegFlags::DEF)) {
                (None, true) => {
                    let new_vreg = access::class_of(function, part)
                        .and_then(|class| rewrite.placeholders.new_vreg(function, class));
                    let new_reg = Reg::Virt(new_vreg.ok_or(Violation::RegClass(part))?, SubReg::NONE);
                    substitutions.push((part, new_reg));
                    operands
                        .extend([Operand::with_flags(new_reg, RegFlags::empty()), Operand::SubRegIndex(sub)]);
                    new_reg
                }
                (Some(&(other, new_reg)), false) if other == part => new_reg,
                (_, true) => return Err(Violation::ClobbersLiveReg(part)),
                (_, false) => return Err(Violation::UndefinedSource(part)),
            };
            operand.flags -= RegFlags::UNDEF | RegFlags::DEAD | RegFlags::KILLED;
        }
    }
    let Insertion { anchor, position, .. } = rewrite.insertions[last_index];
    let mut instr = Instr::new(Opcode::REG_SEQUENCE, operands);
    inherit_location(&mut instr, &function[anchor]);
    rewrite.insertions.insert(last_index + 1, Insertion::new(instr, anchor, position));
    Ok(())
}

/// After SSA, a subregister definition without `undef` reads the other lanes of `whole`. The first definition
/// has none to read, unless the replacement later uses the old value.
fn mark_first_def_undef(whole: Reg, insertions: &mut [Insertion]) {
    let defines_reg = |insertion: &Insertion| union_masks(access::writes(&insertion.instr), whole) != 0;
    let Some(first_index) = insertions.iter().position(defines_reg) else { return };
    if insertions[first_index + 1..].iter().any(|later| reads_reg(&later.instr, whole)) {
        return;
    }
    for operand in insertions[first_index].instr.operands.iter_mut().filter_map(Operand::as_reg_mut) {
        if operand.flags.contains(RegFlags::DEF)
            && operand.reg != whole
            && access::overlaps(operand.reg, whole)
        {
            operand.flags |= RegFlags::UNDEF;
        }
    }
}
