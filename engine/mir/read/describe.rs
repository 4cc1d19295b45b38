//! Holding an instruction as written against its opcode's description.

use crate::mir::{Function, Operand, Reg, RegFlags};
use crate::target::{Bank, Opcode, PhysReg, Property, SubReg, Subtarget};

/// Whether the cpu has the opcode, and the wave size that its implicit `$vcc` shows.
pub fn suits(opcode: Opcode, operands: &[Operand], subtarget: &Subtarget) -> bool {
    let shows_wave32 = |regs: &[PhysReg], is_def| {
        regs.contains(&PhysReg::VCC)
            && !has_implicit(operands, PhysReg::VCC, is_def)
            && has_implicit(operands, PhysReg::VCC_LO, is_def)
    };
    let wave32 = shows_wave32(opcode.implicit_uses(), false) || shows_wave32(opcode.implicit_defs(), true);
    subtarget.has_opcode(opcode) && (!wave32 || subtarget.wave_size() == 32)
}

/// For a function that names no target: allows only the instructions of every cpu that it may be for.
pub fn restrict_to_fitting_cpus(function: &mut Function) {
    let is_unaligned_tuple = |reg: Reg| match reg {
        Reg::Phys(reg) => reg.bank() == Bank::Vgpr && reg.bits() > 32 && reg.number() % 2 == 1,
        Reg::Virt(_, subreg) if subreg != SubReg::NONE => false,
        Reg::Virt(vreg, _) => function.vreg(vreg).class.is_some_and(|class| {
            class.bank() == Some(Bank::Vgpr)
                && class.bits() > 32
                && class.members().any(|reg| reg.number() % 2 == 1)
        }),
        Reg::None => false,
    };
    // Copies, moves and their kin may have unaligned tuples on every cpu.
    let instrs = || function.all_instrs().map(|id| &function[id]).filter(|instr| instr.opaque.is_none());
    let has_unaligned_tuple = instrs()
        .filter(|instr| !instr.opcode.has(Property::MoveImm))
        .flat_map(|instr| {
            instr.operands.iter().zip(0..).map(|(operand, index)| (instr.opcode, operand, index))
        })
        .filter(|&(opcode, _, index)| function.subtarget.operand_class(opcode, index).is_some())
        .filter_map(|(_, operand, _)| operand.as_reg())
        .any(|operand| is_unaligned_tuple(operand.reg));
    let mut subtarget = function.subtarget.clone();
    subtarget.restrict_to_fitting_cpus(instrs().map(|instr| instr.opcode), has_unaligned_tuple);
    function.subtarget = subtarget;
}

/// Adds what llc's parser takes from the description. Returns false, and leaves the meaning of the
/// operands as it is, if they are not the ones described.
pub fn complete(opcode: Opcode, operands: &mut [Operand], subtarget: &Subtarget) -> bool {
    // Its implicit operands stand among the explicit ones, and `$vcc` means all of it.
    if opcode == Opcode::INLINEASM {
        return true;
    }
    if !operands.is_sorted_by_key(Operand::is_implicit) {
        operands.sort_by_key(Operand::is_implicit);
    }
    let (explicit, implicit) =
        operands.split_at_mut(operands.partition_point(|operand| !operand.is_implicit()));
    let vcc = subtarget.vcc();
    let present = |regs: &[PhysReg], is_def| {
        regs.iter().all(|&reg| {
            has_implicit(implicit, reg, is_def) || reg == PhysReg::VCC && has_implicit(implicit, vcc, is_def)
        })
    };
    // llc asks no implicit operands of a call.
    let has_implicits = present(opcode.implicit_uses(), false) && present(opcode.implicit_defs(), true)
        || opcode.has(Property::Call);
    if !has_implicits || !explicit_operands_fit(opcode, explicit) {
        return false;
    }
    for operand in implicit.iter_mut().filter_map(Operand::as_reg_mut) {
        if operand.reg == Reg::Phys(PhysReg::VCC) {
            operand.reg = Reg::Phys(vcc);
        }
    }
    for (operand, info) in explicit.iter_mut().zip(opcode.operands()) {
        let Some(operand) = operand.as_reg_mut() else { continue };
        if info.is_early_clobber() {
            operand.flags |= RegFlags::EARLY_CLOBBER;
        }
        operand.tied_def.take_if(|def| info.tied_to() == Some(usize::from(*def)));
    }
    if opcode.has(Property::Debug) {
        let registers = operands.iter_mut().filter_map(Operand::as_reg_mut);
        registers
            .for_each(|operand| operand.flags.set(RegFlags::DEBUG, !operand.flags.contains(RegFlags::DEF)));
    }
    true
}

/// Whether [`complete`] would accept the operands and change nothing. The first `explicit` are the explicit ones.
#[inline(always)]
pub fn is_complete(opcode: Opcode, operands: &[Operand], explicit: usize, subtarget: &Subtarget) -> bool {
    let (explicit, implicit) = operands.split_at(explicit);
    let mut listed = implicit.iter().filter_map(Operand::as_reg);
    let mut follow = |regs: &[PhysReg], is_def| {
        regs.iter().all(|&reg| {
            listed
                .next()
                .is_some_and(|it| it.reg == Reg::Phys(reg) && it.flags.contains(RegFlags::DEF) == is_def)
        })
    };
    let is_vcc = |operand: &Operand| operand.as_reg().is_some_and(|it| it.reg == Reg::Phys(PhysReg::VCC));
    let mut results = explicit.iter().zip(&opcode.operands()[..opcode.def_count()]);
    follow(opcode.implicit_defs(), true)
        && follow(opcode.implicit_uses(), false)
        && explicit_operands_fit(opcode, explicit)
        && results.all(|(result, info)| !info.is_early_clobber() || result.is(RegFlags::EARLY_CLOBBER))
        && (subtarget.wave_size() == 64 || !implicit.iter().any(is_vcc))
}

fn has_implicit(operands: &[Operand], reg: PhysReg, is_def: bool) -> bool {
    operands.iter().filter_map(Operand::as_reg).any(|operand| {
        operand.reg == Reg::Phys(reg)
            && operand.flags.contains(RegFlags::IMPLICIT)
            && operand.flags.contains(RegFlags::DEF) == is_def
    })
}

#[inline(always)]
fn explicit_operands_fit(opcode: Opcode, operands: &[Operand]) -> bool {
    let (described, defs) = (opcode.operands().len(), opcode.def_count());
    let is_def = |operand: &Operand| operand.is(RegFlags::DEF);
    if operands.len() < described || !operands[..defs].iter().all(is_def) {
        return false;
    }
    let sources = &operands[defs..];
    if !opcode.has(Property::Variadic) && (operands.len() > described || sources.iter().any(is_def)) {
        return false;
    }
    // LLVM's own opcodes say nothing of their operands' kinds. A subregister index that is given as a
    // number means something else in each version.
    use Operand::{Block, Imm, Reg, SubRegIndex};
    match opcode {
        Opcode::COPY => matches!(sources, [Reg(_)]),
        Opcode::PHI => sources.chunks(2).all(|pair| matches!(pair, [Reg(_), Block(_)])),
        Opcode::REG_SEQUENCE => sources.chunks(2).all(|pair| matches!(pair, [Reg(_), SubRegIndex(_)])),
        Opcode::INSERT_SUBREG => matches!(sources, [Reg(_), Reg(_), SubRegIndex(_)]),
        Opcode::EXTRACT_SUBREG => matches!(sources, [Reg(_), SubRegIndex(_)]),
        Opcode::SUBREG_TO_REG => matches!(sources, [Imm(_), Reg(_), SubRegIndex(_)]),
        _ => true,
    }
}
